"""The one way from a question back to the `ab run` command that asks it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

from coworld_ab.guards import Promise
from coworld_ab.question import Question
from coworld_shared.errors import InputError
from coworld_shared.files import PREFERENCES_FILE, data_dir, digest, nearest, project_root
from coworld_shared.platform.auth import DEFAULT_SERVER
from coworld_shared.preferences import Preferences
from coworld_shared.terminal import command_line, shown
from coworld_warehouse.definitions.metrics import is_a_path

_SPELLED = {"opponents": "--opponent", "guards": "--guard", "num": "-n"}
_NOT_TERMS = ("baseline", "candidate", "more_candidates", "league", "late_guards")


def flags(question: Question, budget: float | None = None) -> list[str]:
    """A SQL file is named from the root of the repository, as in a question's `portable` form."""
    words = ["--baseline", question.baseline] if question.baseline else []
    for candidate in question.candidates:
        words += ["--candidate", candidate]
    if question.league:
        words += ["--league", question.league]
    return [*words, *terms(question, budget)]


def terms(question: Question, budget: float | None = None) -> list[str]:
    """All its flags but those that name the versions and the league. A new field of `Question` needs nothing here."""
    words: list[str] = []
    for field in fields(Question):
        value = getattr(question, field.name)
        flag = _SPELLED.get(field.name, f"--{field.name.replace('_', '-')}")
        if field.name in _NOT_TERMS or value == field.default:
            continue
        if field.name == "overrides":
            for key, setting in value.items():
                words += ["--set", f"{key}={json.dumps(setting)}"]
        elif field.name == "clip":
            words += [flag, *map(str, value)]
        elif value is True:
            words.append(flag)
        else:
            for each in value if isinstance(value, tuple) else [value]:
                words += [flag, str(each)]
    if budget:
        words += ["--budget", f"{budget:.15g}"]
    return words


def run_command(
    words: Sequence[str],
    folder: Path,
    server: str | None,
    expanders: Sequence[str] = (),
    program: Sequence[str] = ("ab", "run"),
) -> str:
    """`words` are the whole question, so the command tells the preferences to add nothing to it."""
    command: list[object] = [_from_here(word, flag) for flag, word in zip(["", *words], words, strict=False)]
    if nearest(PREFERENCES_FILE):
        command.append("--no-preferences")
        with suppress(InputError):
            expanders = Preferences().expanders(tuple(expanders))
    for expander in expanders:
        command += ["--expand-replay", expander]
    return command_line(program[0], *program[1:], *command, "--out", folder, server=server)


def new_run_command(pair: Question, how: Sequence[str], server: str | None, expanders: Sequence[str] = ()) -> str:
    """The dry run of `pair` on the terms `how`. It gets its own folder, since the pair's usual one may be taken."""
    words = [*flags(pair), *how]
    asked = words[: words.index("--budget")] if "--budget" in words else words
    name = f"confirming-{digest(asked, 6)}-{pair.folder_name(server or DEFAULT_SERVER)}"
    return f"{run_command(words, data_dir('ab', name, create=False), server, expanders)} --dry-run"


def _from_here(word: str, flag: str) -> str:
    """A SQL file as it is found from the working folder."""
    if flag == "--target" and is_a_path(word):
        return shown(project_root() / word)
    if flag == "--guard":
        promise = Promise.parse(word)
        return str(replace(promise, metric=_from_here(promise.metric, "--target")))
    return word
