"""A comparison's page."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from coworld_ab.comparison import AuthorsWords, Comparison
from coworld_ab.reporting import wording
from coworld_ab.reporting.advice import next_step, submission
from coworld_ab.reporting.stopping import Stopping
from coworld_shared.pages import render


def best_first(field: Iterable[Comparison]) -> list[Comparison]:
    return sorted(field, key=lambda result: result.rank, reverse=True)


def page(
    result: Comparison, words: AuthorsWords, field: Sequence[Comparison] = (), stopping: Stopping | None = None
) -> str:
    """With a `field` of several candidates, it leads with their race. Only a run has a `stopping`."""
    is_paused = bool(stopping and stopping.is_a_pause)
    return render(
        Path(__file__).with_name("report.html.j2"),
        result=result,
        field=best_first(field) if len(field) > 1 else [],
        wording=wording,
        stopping=stopping,
        is_paused=is_paused,
        next_step=next_step(result, is_paused=is_paused),
        submission=submission(result),
        finding=words.finding,
        conclusion=words.conclusion,
    )
