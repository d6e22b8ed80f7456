"""The `vendor` stage: the swap, the user's own commands after it, and the way back.

Each swap is recorded before it is made. Whether it then happened is read from the player's file itself, so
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

import msgspec

from coworld_refit.champion import Champion, fingerprint
from coworld_refit.config import Config
from coworld_refit.trial import run_step
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.files import write_file
from coworld_shared.progress import note
from coworld_shared.records import Format
from coworld_shared.terminal import shown


class Swap(msgspec.Struct):
    """The player's weights before and after are given as digests, with None for no file."""

    id: str
    at: str
    before: str | None = msgspec.field(name="from")
    after: str | None = msgspec.field(name="to")
    to_run: list[str]


@dataclass(frozen=True)
class SwapRecord:
    swaps: list[Swap]


_FORMAT = Format("vendored", SwapRecord)
_FILE = "vendored.json"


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
    at = datetime.now(UTC).isoformat(timespec="seconds")
    swap = Swap(uuid.uuid4().hex[:12], at, fingerprint(champion.content), fingerprint(candidate), list(steps(config)))
    swaps = [*_load(config), swap]
    _save(config, swaps)
    _put(champion.path, candidate)
    return _run_steps(swap, swaps, champion.path, config)


def finish_earlier(config: Config) -> None:
    """Run the steps that a killed or failed refit left, before its weights are taken for the champion."""
    swaps, path = _load(config), config.weights and config.weights.resolve()
    if path and swaps and _swap_behind(swaps, path) is swaps[-1] and _left(swaps[-1], config):
        note(f"Finishing the refit of {swaps[-1].at} first.")
        if (shipped := _run_steps(swaps[-1], swaps, path, config)).fault:
            raise CoworldError(f"{shipped.failure(path)} {shipped.fault}")


def roll_back(path: Path, config: Config, *, dry_run: bool = False) -> str:
    """Undo the swap that made the player's file what it is, and return when that was."""
    if not (swap := _swap_behind(_load(config), path)):
        raise InputError(
            f"{shown(path)} is not as any refit in {shown(config.work)} left it, so there is nothing to roll back. "
            f"Weights that were replaced are in {shown(config.work / 'previous')}."
        )
    if not dry_run:
        _undo(swap, path, config)
    return swap.at


def _run_steps(swap: Swap, swaps: list[Swap], path: Path, config: Config) -> Shipped:
    """The shell itself writes each step's receipt, so one that outlives us is waited for and never repeated."""
    ran: list[str] = []
    with _inherited_lock(config.work / ".step.lock") as held:
        for name, command in _left(swap, config).items():
            receipt = _receipt(swap, name, config)
            receipt.parent.mkdir(exist_ok=True)
            script = f"(\n{command}\n) && : > {shlex.quote(str(receipt))}" if held else command
            try:
                fault = run_step(name, script, config.home, path, config, inherit=held)
            except KeyboardInterrupt:
                if name == "build":
                    _undo(swap, path, config)
                raise
            if fault:
                # Until something is uploaded nobody has seen these weights, so the player can go back as it was.
                if restore := not _receipt(swap, "upload", config).exists():
                    _undo(swap, path, config)
                return Shipped(ran, name, fault, restore)
            receipt.touch()
            ran.append(name)
            if path.exists():  # a build may have reformatted it
                swap.after = fingerprint(path.read_bytes())
                _save(config, swaps)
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


def _left(swap: Swap, config: Config) -> dict[str, str]:
    todo = (name for name in swap.to_run if not _receipt(swap, name, config).exists())
    return {name: steps(config)[name] for name in todo if name in steps(config)}


def _receipt(swap: Swap, step: str, config: Config) -> Path:
    return config.work / "ran" / f"{swap.id}-{step}"


def _undo(swap: Swap, path: Path, config: Config) -> None:
    previous = _kept(config, swap.before).read_bytes() if swap.before else None
    if fingerprint(previous) != swap.before:
        raise InputError(f"{shown(_kept(config, swap.before))} has been changed. Restore the weights from git.")
    if path.exists():
        write_file(_kept(config, fingerprint(path.read_bytes())), path.read_bytes(), durable=True)
    _put(path, previous)


def _swap_behind(swaps: list[Swap], path: Path) -> Swap | None:
    now = fingerprint(path.read_bytes()) if path.exists() else None
    return next((swap for swap in reversed(swaps) if swap.after == now), None)


def _put(path: Path, content: bytes | None) -> None:
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
        leftover.unlink()
    if content is None:
        path.unlink(missing_ok=True)
    else:
        write_file(path, content, durable=True, keep_mode=True)


def _kept(config: Config, name: str | None) -> Path:
    return config.work / "previous" / f"{name}.json"


def _load(config: Config) -> list[Swap]:
    saved = _FORMAT.load(config.work / _FILE)
    return saved.swaps if saved else []


def _save(config: Config, swaps: list[Swap]) -> None:
    _FORMAT.save(config.work / _FILE, SwapRecord(swaps), durable=True)
