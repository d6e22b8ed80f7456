"""The last command that the platform failed, kept without its secrets for `doctor --report`."""

import contextlib
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from coworld_shared.errors import CoworldError
from coworld_shared.files import data_dir
from coworld_shared.platform.auth import credentials_path
from coworld_shared.records import Format
from coworld_shared.secrets import HIDDEN, SECRET_NAME, SHORTEST_SECRET, SIGNS_OF_A_SECRET, without_secrets
from coworld_shared.text import read_text


@dataclass(frozen=True)
class Failure:
    at: str
    command: str
    error: str


_FORMAT = Format("failure", Failure)
_FILE = "last-failure.json"
_SECRET_NAME = re.compile(SECRET_NAME, re.IGNORECASE)


@lru_cache(1024)
def _names_a_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


class Redactor:
    """Takes saved tokens, anything that looks like a secret, and email addresses out of many texts."""

    def __init__(self) -> None:
        known = [value for name, value in os.environ.items() if _names_a_secret(name)]
        with contextlib.suppress(CoworldError):
            # Read as lines, so that a damaged file, and every server's token, are covered too.
            saved = re.findall(r": +[\"']?([^\s\"',}]+)", read_text(credentials_path()))
            known += [value for value in saved if "://" not in value]
        self._known = [value for value in known if len(value) >= SHORTEST_SECRET]
        spelled = (re.sub(r"[^A-Za-z0-9]", ".", value[:64]) for value in self._known)
        self.signs = "(?s)" + "|".join([SIGNS_OF_A_SECRET, *spelled])
        """A pattern, for RE2 or Python, ignoring case. A text without a match has nothing to take out."""

    def redact(self, text: str) -> str:
        return without_secrets(text, self._known)

    def redact_json(self, document: Any, name: str = "") -> Any:
        """Numbers and short words stay, whatever their field is called: `tokens` is often a count."""
        if isinstance(document, dict):
            return {key: self.redact_json(value, key) for key, value in document.items()}
        if isinstance(document, list):
            return [self.redact_json(value, name) for value in document]
        if not isinstance(document, str):
            return document
        is_named = _names_a_secret(name) or name.lower() in ("authorization", "cookie")
        return HIDDEN if is_named and len(document) >= SHORTEST_SECRET else self.redact(document)


def redact(text: str) -> str:
    """`text` without secrets, email addresses or the home folder."""
    text = Redactor().redact(text)
    return text.replace(str(Path.home()), "~") if len(Path.home().parts) > 1 else text


def remember_failure(command: str, error: str) -> None:
    with contextlib.suppress(OSError):
        at = datetime.now(UTC).isoformat(timespec="seconds")
        _FORMAT.save(data_dir(_FILE), Failure(at, redact(command), redact(error)))


def last_failure() -> Failure | None:
    return _FORMAT.load(data_dir(_FILE, create=False))
