"""Keeping tokens and signatures out of what is stored or shown."""

import re
from collections.abc import Callable, Iterable
from typing import Any

HIDDEN = "<hidden>"
SHORTEST_SECRET = 8
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|\[[^\]\n]*\]|[^\s,;&}]+)"""
SECRET_NAME = (
    r"[\w-]{0,40}(?:token|secret|password|passwd|credential|signature|api[_-]?key|access[_-]?key|_key\b)[\w-]{0,40}"
)
_SECRETS = [
    r"(\b(?:Authorization|Cookie)[\"']?\s*:\s*[\"']?)[^\"'\n]+",
    r"(\bBearer\s+)(?=\S*[\d_])[\w.~+/=-]{8,}",
    rf"(--{SECRET_NAME}[= ]\s*)(?:\w+=)?{_VALUE}",
    rf"""((?<![\w-])(?!idempotency_key){SECRET_NAME}["']?\s*[=:]\s*)(?!v\d{{1,9}}\b){_VALUE}""",
    r"(\w://)[^/\s@]+(?=@)",
    r"(\w://[^\s?]+\?)(?!tab=)[^\s'\"]+",  # a signed URL; the Observatory's own pages start with `tab`
    r"()\bply_(?![0-9a-f]{8}-[0-9a-f]{4}-)[\w.~+/=-]{8,}",  # a player's token, and not its id
    r"()\b(?:eyJ[\w-]{8,}\.[\w.-]+|sk-[\w-]{16,}|gh[pousr]_\w{16,}|AKIA\w{16})",
    r"()(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b",
]
SIGNS_OF_A_SECRET = (
    r"authorization|cookie|bearer|token|secret|passw|credential|signature|(?:api|access)-?key|_key"
    r"|://|ply_|eyJ|\bsk-|gh[pousr]_|AKIA|@"
)
"""Quick to look for, and part of whatever `_SECRETS` matches."""


def without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """`text` without the `known` secrets, anything that looks like one, or email addresses."""
    for secret in sorted((value for value in known if len(value) >= SHORTEST_SECRET), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    for pattern in _SECRETS:
        text = re.sub(pattern, rf"\1{HIDDEN}", text, flags=re.IGNORECASE)
    return text


def without_tokens(document: Any, each_text: Callable[[str], str] = str) -> Any:
    """A JSON document without the seats' tokens."""
    if isinstance(document, dict):
        kept = (key for key in document if key not in ("token", "tokens"))
        return {key: without_tokens(document[key], each_text) for key in kept}
    if isinstance(document, list):
        return [without_tokens(item, each_text) for item in document]
    return each_text(document) if isinstance(document, str) else document


def scrubbed(document: Any) -> Any:
    """The same, and without a secret in any of its texts."""
    return without_tokens(document, without_secrets)
