"""The `vendor` stage: the swap, the user's own commands after it, and the way back.

A journal entry is saved before each swap. Whether the swap then happened is read from the player's file itself, so
a kill between the two loses nothing.
"""

import glob
import shlex
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from coworld_refit.champion import Champion, fingerprint
from coworld_refit.config import Config
from coworld_refit.trial import run_step
from coworld_shared.command import shown
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.files import Format, write_file
from coworld_shared.progress import note

_JOURNAL, _JOURNAL_FILE = Format("vendored", 1), "vendored.json"
Entry = dict[str, Any]


@dataclass(frozen=True)
class Shipped:
    ran: list[str]
    failed_step: str | None = None
    fault: str | None = None
    restored: bool = False

    def failure(self, path: Path) -> str:
        then = f"{path.name} is back as it was" if self.restored else "the new weights stay, since they were uploaded"
        return f"The {self.failed_step} command failed; {then}."


def steps(config: Config) -> dict[str, str]:
    commands = {"build": config.build, "upload": config.upload, "submit": config.submit}
    return {name: command for name, command in commands.items() if command}


def ship(candidate: bytes, champion: Champion, config: Config) -> Shipped:
    """Swap `candidate` in, then run the steps."""
    assert champion.path
    if not champion.unchanged:
        raise CoworldError(f"{shown(champion.path)} changed while the gates ran, and is left as it is. Run again.")
    if champion.content is not None:
        write_file(_kept(config, fingerprint(champion.content)), champion.content, durable=True)
    entry: Entry = {"id": uuid.uuid4().hex[:12], "at": datetime.now(UTC).isoformat(timespec="seconds")}
    entry |= {"from": fingerprint(champion.content), "to": fingerprint(candidate), "to_run": list(steps(config))}
    journal = [*_load(config), entry]
    _save(config, journal)
    _put(champion.path, candidate)
    return _run_steps(entry, journal, champion.path, config)


def finish_earlier(config: Config) -> None:
    """Run the steps that a killed or failed refit left, before its weights are taken for the champion."""
    journal, path = _load(config), config.weights and config.weights.resolve()
    if path and journal and _entry(journal, path) is journal[-1] and _left(journal[-1], config):
        note(f"Finishing the refit of {journal[-1]['at']} first.")
        if (shipped := _run_steps(journal[-1], journal, path, config)).fault:
            raise CoworldError(f"{shipped.failure(path)} {shipped.fault}")


def roll_back(path: Path, config: Config, *, dry_run: bool = False) -> str:
    """Undo the swap that made the player's file what it is, and return when that was."""
    if not (entry := _entry(_load(config), path)):
        raise InputError(
            f"{shown(path)} is not as any refit in {shown(config.work)} left it, so there is nothing to roll back. "
            f"Weights that were replaced are in {shown(config.work / 'previous')}."
        )
    if not dry_run:
        _undo(entry, path, config)
    return str(entry["at"])


def _run_steps(entry: Entry, journal: list[Entry], path: Path, config: Config) -> Shipped:
    """The shell itself writes each step's receipt, so one that outlives us is waited for and never repeated."""
    ran: list[str] = []
    with _inherited_lock(config.work / ".step.lock") as held:
        for name, command in _left(entry, config).items():
            receipt = _receipt(entry, name, config)
            receipt.parent.mkdir(exist_ok=True)
            script = f"(\n{command}\n) && : > {shlex.quote(str(receipt))}" if held else command
            try:
                fault = run_step(name, script, config.home, path, config, inherit=held)
            except KeyboardInterrupt:
                if name == "build":
                    _undo(entry, path, config)
                raise
            if fault:
                # Until something is uploaded nobody has seen these weights, so the player can go back as it was.
                if restore := not _receipt(entry, "upload", config).exists():
                    _undo(entry, path, config)
                return Shipped(ran, name, fault, restore)
            receipt.touch()
            ran.append(name)
            if path.exists():  # a build may have reformatted it
                entry["to"] = fingerprint(path.read_bytes())
                _save(config, journal)
    return Shipped(ran)


@contextmanager
def _inherited_lock(path: Path) -> Iterator[tuple[int, ...]]:
    """A lock that our children hold too, so that it lasts as long as any of them."""
    if sys.platform == "win32":
        yield ()
        return
    import fcntl

    with path.open("w") as held:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"A command of that refit is still running; waiting for it. If none is, delete {shown(path)}.")
            fcntl.flock(held, fcntl.LOCK_EX)
        try:
            yield (held.fileno(),)
        finally:
            path.unlink(missing_ok=True)  # a daemon that a build started keeps only the old file


def _left(entry: Entry, config: Config) -> dict[str, str]:
    todo = (name for name in entry["to_run"] if not _receipt(entry, name, config).exists())
    return {name: steps(config)[name] for name in todo if name in steps(config)}


def _receipt(entry: Entry, step: str, config: Config) -> Path:
    return config.work / "ran" / f"{entry['id']}-{step}"


def _undo(entry: Entry, path: Path, config: Config) -> None:
    previous = _kept(config, entry["from"]).read_bytes() if entry["from"] else None
    if fingerprint(previous) != entry["from"]:
        raise InputError(f"{shown(_kept(config, entry['from']))} has been changed. Restore the weights from git.")
    if path.exists():
        write_file(_kept(config, fingerprint(path.read_bytes())), path.read_bytes(), durable=True)
    _put(path, previous)


def _entry(journal: list[Entry], path: Path) -> Entry | None:
    now = fingerprint(path.read_bytes()) if path.exists() else None
    return next((entry for entry in reversed(journal) if entry["to"] == now), None)


def _put(path: Path, content: bytes | None) -> None:
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
        leftover.unlink()
    if content is None:
        path.unlink(missing_ok=True)
    else:
        write_file(path, content, durable=True, keep_mode=True)


def _kept(config: Config, name: str | None) -> Path:
    return config.work / "previous" / f"{name}.json"


def _load(config: Config) -> list[Entry]:
    path = config.work / _JOURNAL_FILE
    return list(_JOURNAL.load(path)["swaps"]) if path.exists() else []


def _save(config: Config, journal: list[Entry]) -> None:
    _JOURNAL.save(config.work / _JOURNAL_FILE, {"swaps": journal}, durable=True)
