#!/usr/bin/env -S uv run --script
# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "chardet>=7.4.1,<8",
#     "click>=8.2,<9",
#     "filelock>=3.16,<5",
#     "httpx>=0.28,<1",
#     "jsonschema>=4.23,<5",
#     "msgspec>=0.19,<1",
#     "pyarrow>=21,<28",
#     "pyyaml>=6,<7",
#     "rich>=14,<16",
#     "tenacity>=9,<10",
# ]
# ///
"""Say what a replay is, and print what can be read without simulating it."""

import sys
from pathlib import Path

BUNDLE = Path(__file__).resolve().parents[3]
sys.path[:0] = map(str, [BUNDLE / "shared", *BUNDLE.glob("skills/*/")])

from coworld_artifacts.cli import inspect

if __name__ == "__main__":
    inspect()
