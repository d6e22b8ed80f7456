"""How a run ended, and what it leaves behind: its JSON and its page."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from coworld_ab.comparison import AUTHORS_WORDS, AuthorsWords, to_json
from coworld_ab.reporting.report import page
from coworld_ab.reporting.stopping import Stopping
from coworld_ab.runs.referee import Match
from coworld_ab.stored.record import COMPARISON_FILE, PAUSES, Reason
from coworld_requests.budget import Spending
from coworld_shared.errors import PlatformError
from coworld_shared.files import write_file, write_json
from coworld_shared.records import Document


@dataclass(frozen=True)
class Run:
    folder: Path
    matches: dict[str, Match]
    """By each candidate's arm."""
    request_ids: list[str]
    """Its own."""
    spending: Spending
    stopped: Reason
    detail: str = ""
    """What the platform refused, what is still running, or what the next look would cost."""
    is_local: bool = False
    budget: float | None = None

    @property
    def match(self) -> Match:
        """The winner's, or else that of the candidate which has done best."""
        return max(self.matches.values(), key=lambda match: match.comparison.rank)

    @property
    def exit_code(self) -> int:
        return {"deadline": 1, "no events": 1, "refused": 1, "credits": PlatformError.exit_code}.get(self.stopped, 0)


def why_it_stopped(run: Run) -> str:
    stopping = stopping_of(run)
    return stopping.why if run.is_local else f"{stopping.cost}\n{stopping.why}"


def stopping_of(run: Run) -> Stopping:
    cost = "These games were played on this machine, and cost no credits." if run.is_local else str(run.spending)
    if run.budget:
        cost += f" The budget is {run.budget:,g}."
    return Stopping(run.stopped, _why(run.stopped, run.detail), cost, run.stopped in PAUSES)


def stopping_in(saved: Document) -> Stopping | None:
    """From a stored comparison. None unless it is a run's. Earlier releases kept only the reason and the credits."""
    if "stopping" in saved:
        return msgspec.convert(saved["stopping"], Stopping)
    stopped = saved.get("stopped")
    if stopped is None:
        return None
    spending = Spending(saved.get("quote"), saved.get("charged"), 0)
    return Stopping(stopped, _why(stopped, "").strip(), str(spending), stopped in PAUSES)


def _why(stopped: Reason, detail: str) -> str:
    why = {
        "verdict": "The run stopped on its verdict.",
        "futility": "The run stopped, since more games were unlikely to show a gain.",
        "size": "The run reached its planned size.",
        "dead games": "The run stopped replacing games, since too many die or repeat. See the exclusions.",
        "cancelled": "The run ended, since its requests were cancelled. For new games, pass a new --out.",
        "budget": "The run stopped at its budget. Next: the same command with a higher --budget carries on.",
        "credits": "Out of credits. They refill at 00:00 UTC. Next: the same command carries on then.",
        "no events": "The run paused, since its games gave no events to measure behaviour from. "
        "Next: the same command with a working --expand-replay carries on.",
        "deadline": f"Not finished: nothing moved before the deadline. Next: the same command carries on. {detail}",
        "refused": f"The run can buy no more games, so this judges those that were paid for. {detail} "
        "Next: the same command asks again. If a rival has been withdrawn for good, a new --out with --fresh starts a "
        "new run against today's field.",
    }[stopped]
    return why if detail in why else f"{why} {detail}"


def run_document(run: Run) -> dict[str, Any]:
    """With any words that the author has added to the stored one."""
    folder = run.folder.absolute()
    best = run.match.comparison
    field = [match.comparison for match in run.matches.values()]
    words = AUTHORS_WORDS.load(folder / COMPARISON_FILE) or AuthorsWords()
    return to_json(best) | {
        "winner": best.candidate if best.has_won else None,
        "candidates": list(map(to_json, field)),
        "folder": str(folder),
        "report": str(folder / "report.html"),
        "requests": run.request_ids,
        "quote": run.spending.quoted,
        "charged": run.spending.charged,
        "stopped": run.stopped,
        "stopping": asdict(stopping_of(run)),
        **words.to_json(),
    }


def save_run(run: Run) -> None:
    saved = run_document(run)
    field = [match.comparison for match in run.matches.values()]
    words = AUTHORS_WORDS.decode(saved, run.folder)
    write_file(run.folder / "report.html", page(run.match.comparison, words, field, stopping_of(run)))
    write_json(run.folder / COMPARISON_FILE, saved)
