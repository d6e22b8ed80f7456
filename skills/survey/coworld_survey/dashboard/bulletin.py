"""What a run posts in its folder for the dashboard: what it asks, how it stands, and what it has decided so far.

The dashboard can count games and credits by itself, but only the run can judge them. Nothing else reads this record.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from coworld_shared.progress import note
from coworld_shared.records import Format
from coworld_shared.terminal import command_line

BULLETIN_FILE = "bulletin.json"

State = Literal["running", "paused", "over"]


@dataclass(frozen=True)
class Figure:
    """One version's value of the metric that decides."""

    label: str
    value: str
    remark: str


@dataclass(frozen=True)
class Bulletin:
    question: str
    headline: str = "Nothing is decided yet."
    state: State = "running"
    """A run that is killed leaves `running` behind."""
    why: str = ""
    """Why it paused or ended."""
    details: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    """Whose games each of the run's subfolders has."""
    highlight: str | None = None
    is_local: bool = False
    budget: float | None = None
    test: str | None = None
    """The subfolder of a tuning's final A/B, which posts a bulletin of its own."""


_FORMAT = Format("bulletin", Bulletin)


def post(folder: Path, bulletin: Bulletin) -> None:
    """Hold the folder's lock."""
    _FORMAT.save(folder / BULLETIN_FILE, bulletin)


def posted_in(folder: Path) -> Bulletin | None:
    return _FORMAT.load(folder / BULLETIN_FILE)


def invite(folder: Path) -> None:
    """Tell the user how to watch the run that is starting."""
    note(f"To watch it live, in another terminal: {command_line('dashboard', folder)}")
