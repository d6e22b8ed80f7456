"""The overview as a page. Every entry is in one of its rows, so their credits add up to the total."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_bundle.status import wording
from coworld_bundle.status.next_step import next_step
from coworld_bundle.status.overview import Overview, Spent
from coworld_bundle.status.standing import Look, looks
from coworld_shared.best import ANY_LEAGUE
from coworld_shared.journal import Entry
from coworld_shared.pages import render
from coworld_shared.terminal import command_line
from coworld_shared.words import count, listing, plain

_MOST_ROWS = 60
_KINDS = {"ab": "A/B", "request": "paid order", "tune": "tuning"}


@dataclass(frozen=True)
class _Table:
    shown: Sequence[Entry]
    earlier: Sequence[Entry]
    """These share one row."""

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "_Table":
        return cls(entries[-_MOST_ROWS:], entries[:-_MOST_ROWS])

    @property
    def entries(self) -> list[Entry]:
        return [*self.earlier, *self.shown]


def page(found: Overview, league: str | None, words: Sequence[str]) -> str:
    """`league` and `words` are what the entries were filtered by."""

    def is_best(version: str, entry: Entry) -> bool:
        theirs = [name for name, best in found.best.items() if best.version == version]
        is_here = any(name == ANY_LEAGUE or entry.is_in(name, found.best[name].entry.game) for name in theirs)
        return is_here and not entry.rehearsal

    entries = found.entries
    notes = {e.versions[0]: e.question for e in entries if e.kind == "note" and not e.winner and e.versions}
    return render(
        Path(__file__).with_name("status.html.j2"),
        found=found,
        league=league,
        is_a_search=bool(words),
        on_the_filter=_on_the_filter(len(entries), league, words),
        steps=_Table.of([entry for entry in entries if _is_a_step(entry)]),
        others=_Table.of([entry for entry in entries if not _is_a_step(entry)]),
        notes=notes,
        history=_history(league),
        kinds=_KINDS,
        is_best=is_best,
        spent_on=Spent.of,
        credits=_credits,
        wording=wording,
        next_step=next_step(found),
    )


def _is_a_step(entry: Entry) -> bool:
    """It tested one version against another."""
    return bool(entry.baseline and entry.results)


def _credits(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").rstrip(".")


def _on_the_filter(entries: int, league: str | None, words: Sequence[str]) -> str | None:
    conditions = []
    if league:
        conditions.append(f"in {league}, or in no league")
    if words:
        conditions.append(f"with {listing(f'“{word}”' for word in words)}")
    if not conditions:
        return None
    return (
        f"This page is filtered. It shows and adds up only the {count(entries, 'entry', 'entries')} "
        f"{', and '.join(conditions)}. For all of them: {command_line('status', '--out', 'status.html')}"
    )


def _history(league: str | None) -> dict[str, list[Look]]:
    history: dict[str, list[Look]] = {}
    for look in looks():
        if league is None or plain(look.league) == plain(league):
            name = f"{look.league} on {look.server}" if look.server else look.league
            history.setdefault(name, []).append(look)
    return history
