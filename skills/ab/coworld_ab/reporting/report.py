"""What an A/B leaves behind: its JSON, its page, and why a run stopped."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from coworld_ab.comparison import AUTHORS_WORDS, COMPARISON, AuthorsWords, Comparison
from coworld_ab.reporting import wording
from coworld_ab.reporting.advice import next_step, submission
from coworld_ab.runs.matches import Run
from coworld_ab.stored.journaling import COMPARISON_FILE
from coworld_shared.files import write_file, write_json
from coworld_shared.pages import render


def why_it_stopped(run: Run) -> str:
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
        "deadline": f"Not finished: nothing moved before the deadline. Next: the same command carries on. {run.detail}",
        "refused": f"The run can buy no more games, so this judges those that were paid for. {run.detail} "
        "Next: the same command asks again. If a rival has been withdrawn for good, a new --out with --fresh starts a "
        "new run against today's field.",
    }[run.stopped]
    if run.detail and run.detail not in why:
        why += f" {run.detail}"
    return f"{run.spending}\n{why}"


def document(result: Comparison) -> dict[str, Any]:
    return COMPARISON.encode(result) | {"supports_submission": submission(result)[0]}


def run_document(run: Run) -> dict[str, Any]:
    """With any words that the author has added to the stored one."""
    folder = run.folder.absolute()
    best = run.match.comparison
    field = [match.comparison for match in run.matches.values()]
    words = AUTHORS_WORDS.load(folder / COMPARISON_FILE) or AuthorsWords()
    return document(best) | {
        "winner": best.candidate if best.verdict == "improved" else None,
        "candidates": list(map(document, field)),
        "folder": str(folder),
        "report": str(folder / "report.html"),
        "requests": run.request_ids,
        "quote": run.spending.quoted,
        "charged": run.spending.charged,
        "stopped": run.stopped,
        **words.to_json(),
    }


def save_run(run: Run) -> None:
    saved = run_document(run)
    field = [match.comparison for match in run.matches.values()]
    words = AUTHORS_WORDS.decode(saved, run.folder)
    write_file(run.folder / "report.html", page(run.match.comparison, words, field))
    write_json(run.folder / COMPARISON_FILE, saved)


def best_first(field: Iterable[Comparison]) -> list[Comparison]:
    return sorted(field, key=lambda result: result.rank, reverse=True)


def page(result: Comparison, words: AuthorsWords, field: Sequence[Comparison] = ()) -> str:
    """With a `field` of several candidates, it leads with their race."""
    return render(
        Path(__file__).with_name("report.html.j2"),
        result=result,
        field=best_first(field) if len(field) > 1 else [],
        wording=wording,
        next_step=next_step(result),
        submission=submission(result)[1],
        finding=words.finding,
        conclusion=words.conclusion,
    )
