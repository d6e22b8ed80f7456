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
from coworld_shared.secrets import SECRET_NAME, without_secrets
from coworld_shared.text import read_text


@dataclass(frozen=True)
class Failure:
    at: str
    command: str
    error: str


_FORMAT = Format("failure", Failure)
_FILE = "last-failure.json"


def redact(text: str) -> str:
    """`text` without saved tokens, anything that looks like a secret, email addresses or the home folder."""
    known = [value for name, value in os.environ.items() if re.search(SECRET_NAME, name, re.IGNORECASE)]
    with contextlib.suppress(CoworldError):
        # Read as lines, so that a damaged file, and every server's token, are covered too.
        saved = re.findall(r": +[\"']?([^\s\"',}]+)", read_text(credentials_path()))
        known += [value for value in saved if "://" not in value]
    text = without_secrets(text, known)
    return text.replace(str(Path.home()), "~") if len(Path.home().parts) > 1 else text


def remember_failure(command: str, error: str) -> None:
    with contextlib.suppress(OSError):
        at = datetime.now(UTC).isoformat(timespec="seconds")
        _FORMAT.save(data_dir(_FILE), Failure(at, redact(command), redact(error)))


def last_failure() -> Failure | None:
    return _FORMAT.load(data_dir(_FILE, create=False))
