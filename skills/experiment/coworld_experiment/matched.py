"""A design whose instrument is a matched run: the ab skill does the playing."""

from collections.abc import Callable

from coworld_ab.analysis import compare_arms
from coworld_ab.arms import make_arms
from coworld_ab.compare import Terms
from coworld_ab.plan import Question
from coworld_ab.run import ARMS, Run
from coworld_experiment.design import Design
from coworld_experiment.outcome import Reading
from coworld_shared.episodes.model import one_game
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.estimator import ALL


def question_of(design: Design) -> Question:
    """The named role is forced, so that every game is evidence."""
    given = design.instrument
    terms = Terms(design.metric, "higher" if design.sign > 0 else "lower", lift=design.separation)
    return Question(
        given["baseline"],
        given["policy"],
        terms,
        given["num"],
        given["league"],
        role=None if design.role == ALL else design.role,
        seats=given.get("seats", 1),
        opponents=tuple(given.get("opponents", ())),
        overrides=given.get("overrides", {}),
        private=given.get("private", False),
    )


def reader_of(design: Design, run: Run) -> Callable[[str], Reading | None]:
    base, cand = (read_episodes(run.folder / arm) for arm in ARMS)
    arms = make_arms(base, cand, run.comparison.baseline, run.comparison.candidate)

    def read(typed: str) -> Reading | None:
        result = compare_arms(
            *arms, one_game(base, cand), Terms(design.resolve_metric(typed)), run.folder / "warehouse"
        )
        if (main := result.main) is None:
            return None
        return Reading(
            result.metrics[result.target], main.cand, main.base, main.low, main.high, (main.n_cand, main.n_base)
        )

    return read
