#!/usr/bin/env -S uv run --script
# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "chardet>=7.4.1,<8",
#     "click>=8.2,<9",
#     "duckdb>=1.4.1,<3",
#     "filelock>=3.16,<5",
#     "httpx>=0.28,<1",
#     "jinja2>=3.1,<4",
#     "jsonschema>=4.23,<5",
#     "markdown-it-py>=3,<5",
#     "msgspec>=0.19,<1",
#     "numpy>=2,<3",
#     "pyarrow>=21,<28",
#     "pyyaml>=6,<7",
#     "rich>=14,<16",
#     "scipy>=1.13,<2",
#     "tenacity>=9,<10",
# ]
# ///
"""Serve a live page about a run or some requests."""

import sys
from pathlib import Path

BUNDLE = Path(__file__).resolve().parents[3]
sys.path[:0] = map(str, [BUNDLE / "shared", *BUNDLE.glob("skills/*/")])

from coworld_survey.cli import dashboard

if __name__ == "__main__":
    dashboard()
