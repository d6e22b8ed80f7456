"""A draft of an issue for the Coworld repository. Nothing is sent: a person reads it and files it."""

import platform
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from coworld_bundle.doctor.checks import Check
from coworld_bundle.runtime import Runtime
from coworld_shared.failures import last_failure, redact
from coworld_shared.platform.links import episode_link, request_link
from coworld_shared.policy import UUID

TRACKER = "https://github.com/Metta-AI/coworld/issues"


def draft(
    server: str,
    checks: Sequence[Check],
    runtime: Runtime | None,
    *,
    command: str | None,
    expected: str | None,
    observed: str | None,
    ids: Sequence[str],
) -> str:
    """With no `command`, it is about the last one that the platform failed in this repository."""
    when = datetime.now(UTC).isoformat(timespec="seconds")
    failure = last_failure() if command is None else None
    if failure:
        command = failure.command
        when = failure.at
        observed = "\n".join(filter(None, [observed, failure.error]))
    said = " ".join(filter(None, [command, expected, observed, *ids]))
    named = dict.fromkeys(re.findall(rf"(?:xreq|ereq|cow|league|div|round)_{UUID}", said))
    pages = {"xreq": request_link, "ereq": episode_link}
    links = {id_: pages[id_[:4]](id_, server) if id_[:4] in pages else None for id_ in named}
    facts = [
        f"When: {when}",
        f"Server: {server}",
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}",
    ]
    facts += [f"League: {runtime.league}, playing {runtime.coworld} ({runtime.kind})"] if runtime else []
    facts += ["Checks: " + ", ".join(f"{check.name} {check.state}" for check in checks)]
    sections = {
        "Command": _block(command or "FILL IN: the exact command"),
        "What the docs say": _block(expected or "FILL IN: what should happen, with a link to where the docs say so"),
        "What happened": _block(observed or "FILL IN: the output"),
        "Ids and links": "\n".join(f"- `{id_}`" + f": {link}" * bool(link) for id_, link in links.items()) or "None.",
        "Environment": "\n".join(f"- {fact}" for fact in facts),
    }
    return (
        redact(
            "\n\n".join(["# Docs and behaviour disagree", *(f"## {name}\n\n{text}" for name, text in sections.items())])
        )
        + "\n"
    )


def _block(text: str) -> str:
    """Fenced so that it stays text, whatever backticks it holds."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}"
