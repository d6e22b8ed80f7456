"""The last command that the platform failed, kept without its secrets for `doctor --report`."""

import contextlib
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from coworld_shared.errors import CoworldError
from coworld_shared.files import data_dir
from coworld_shared.platform.auth import credentials_path
from coworld_shared.records import Format
from coworld_shared.text import read_text


@dataclass(frozen=True)
class Failure:
    at: str
    command: str
    error: str


_FORMAT = Format("failure", Failure)
_FILE = "last-failure.json"
_HIDDEN = "<hidden>"
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|\[[^\]\n]*\]|[^\s,;&}]+)"""
_SECRET_NAME = (
    r"[\w-]{0,40}(?:token|secret|password|passwd|credential|signature|api[_-]?key|access[_-]?key|_key\b)[\w-]{0,40}"
)
_SECRETS = [
    r"(\b(?:Authorization|Cookie)[\"']?\s*:\s*[\"']?)[^\"'\n]+",
    r"(\bBearer\s+)(?=\S*[\d_])[\w.~+/=-]{8,}",
    rf"(--{_SECRET_NAME}[= ]\s*)(?:\w+=)?{_VALUE}",
    rf"""((?<![\w-])(?!idempotency_key){_SECRET_NAME}["']?\s*[=:]\s*){_VALUE}""",
    r"(\w://)[^/\s@]+(?=@)",
    r"(\w://[^\s?]+\?)(?!tab=)[^\s'\"]+",  # a signed URL; the Observatory's own pages start with `tab`
    r"()\bply_(?![0-9a-f]{8}-[0-9a-f]{4}-)[\w.~+/=-]{8,}",  # a player's token, and not its id
    r"()\b(?:eyJ[\w-]{8,}\.[\w.-]+|sk-[\w-]{16,}|gh[pousr]_\w{16,}|AKIA\w{16})",
    r"()(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b",
]


def redact(text: str) -> str:
    """`text` without saved tokens, anything that looks like a secret, email addresses or the home folder."""
    known = [value for name, value in os.environ.items() if re.search(_SECRET_NAME, name, re.IGNORECASE)]
    with contextlib.suppress(CoworldError):
        # Read as lines, so that a damaged file, and every server's token, are covered too.
        saved = re.findall(r": +[\"']?([^\s\"',}]+)", read_text(credentials_path()))
        known += [value for value in saved if "://" not in value]
    for secret in sorted((value for value in known if len(value) >= 8), key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    for pattern in _SECRETS:
        text = re.sub(pattern, rf"\1{_HIDDEN}", text, flags=re.IGNORECASE)
    return text.replace(str(Path.home()), "~") if len(Path.home().parts) > 1 else text


def remember_failure(command: str, error: str) -> None:
    with contextlib.suppress(OSError):
        at = datetime.now(UTC).isoformat(timespec="seconds")
        _FORMAT.save(data_dir(_FILE), Failure(at, redact(command), redact(error)))


def last_failure() -> Failure | None:
    return _FORMAT.load(data_dir(_FILE, create=False))
