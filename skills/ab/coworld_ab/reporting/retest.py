"""The fresh test that a gain still needs: the same question, less whatever kept it from counting."""

import math
from dataclasses import dataclass, replace
from typing import Any

from coworld_ab.comparison import Comparison
from coworld_ab.question import Question
from coworld_ab.rules import looks
from coworld_requests.credits import cost_line
from coworld_shared.concerns import codes, in_the_way
from coworld_shared.games.metrics import OUTCOMES, SCORE, WIN_RATE
from coworld_shared.policy import PolicyRef

_USUAL_LIFT = 0.15
"""Of a win rate."""
_REMEDIES: dict[str, dict[str, Any]] = {
    "forced_role": {"role": None},
    "head_to_head": {"head_to_head": False},
    "self_play": {"seating": None, "seats": 1, "opponents": ()},
    "changed_config": {"overrides": {}},
    "other_variant": {"variant": None},
    "other_seating": {"seating": None, "seats": 1},
    "picked_opponents": {"opponents": (), "top": None},
    "excluded_opponents": {"exclude": ()},
    "local_games": {"overrides": {}, "opponents": (), "seating": None, "seats": 1, "variant": None, "paired": None},
    "saved_games": {},
    "old_build": {},
    "exploratory": {},
    "no_gain_in_outcome": {},
    "no_gain_in_score": {"target": SCORE.name, "better": None, "clip": None, "lift": None},
}
"""The concerns that fresh games can answer, by code, each with the change that it asks of the question."""
_CHANGE_THE_GAIN = {"forced_role", "head_to_head", "no_gain_in_outcome"}
"""With one of these, the gain that was found is not the one that the league would see."""


@dataclass(frozen=True)
class Origin:
    """What is known of where a comparison came from."""

    question: Question
    """In its `portable` form. It names the league as the platform does."""
    is_a_run: bool = True
    """Otherwise nobody chose a size."""
    budget: float | None = None
    price: float | None = None
    """Of an episode."""
    in_league: str | None = None
    """Our version that plays in the league now."""
    upload: str | None = None
    """For a player of `play.toml`: the official command that uploads it."""


@dataclass(frozen=True)
class FreshTest:
    question: Question
    budget: float | None
    cost: str
    """In words."""


def would_settle_it(result: Comparison) -> bool:
    """Whether other games are all that this gain lacks."""
    return codes(in_the_way("submission", result.concerns)) <= {*_REMEDIES, "rehearsal"}


def fresh_test(result: Comparison, origin: Origin) -> FreshTest | None:
    """None unless this is a gain that such a test would take further."""
    blocked = codes(in_the_way("submission", result.concerns)) & _REMEDIES.keys()
    asked = origin.question
    if result.verdict != "improved" or not blocked or not (asked.league or asked.division):
        return None
    if "unnamed_version" in codes(result.concerns):
        return None
    question = same_question(result, asked)
    for code in blocked:
        question = replace(question, **_REMEDIES[code])
    if "saved_games" in blocked and origin.in_league not in (None, result.candidate):
        question = replace(question, baseline=str(origin.in_league))
    if "local_games" in blocked:
        question = _of_uploaded_versions(question)
    if "no_gain_in_score" in blocked:  # the gain that was found is in other units, so it gives no lift
        question = replace(question, until_decided=False, fresh=False, margin=None, num=_games_for_the_score(result))
    elif blocked & _CHANGE_THE_GAIN or not origin.is_a_run or "local_games" in blocked:
        question = _sized_anew(question, result, blocked)
    if not question.until_decided:
        episodes = 2 * question.num
        return FreshTest(question, origin.budget, _cost(f"It plays up to {episodes:,} episodes.", episodes, origin))
    episodes = 2 * looks.expected_games(_variance(question, result), question.lift or 1)["gain"]
    budget = math.ceil(episodes * (origin.price or 1) / 10) * 10
    cost = _cost(f"If the gain is real, expect about {episodes:,} episodes.", episodes, origin)
    return FreshTest(replace(question, fresh=True), budget, cost)


def _games_for_the_score(result: Comparison) -> int:
    """For each arm: twice as many as showed no gain in it."""
    return max(Question.num, 2 * result.episodes["candidate"].usable)


def same_question(result: Comparison, asked: Question) -> Question:
    """Of this one candidate."""
    alone = replace(asked, baseline=result.baseline, candidate=result.candidate, more_candidates=())
    return replace(alone, accept_mismatch=False, late_guards=0)


def _of_uploaded_versions(question: Question) -> Question:
    """A local player's name is no version. The upload will print the candidate's, and the baseline is the best."""
    candidate = PolicyRef.parse(question.candidate)
    baseline = question.baseline if PolicyRef.parse(question.baseline).version else ""
    return replace(question, baseline=baseline, candidate=str(candidate) if candidate.version else f"{candidate}:vN")


def _sized_anew(question: Question, result: Comparison, blocked: set[str]) -> Question:
    """An open run, whose lift is the gain as the league's own games would show it."""
    if blocked & _CHANGE_THE_GAIN and result.target not in OUTCOMES:
        question = replace(question, target="", better=None, clip=None, lift=None)
    question = replace(question, margin=None, paired=None, num=Question.num)
    lift = question.lift or _likely_lift(question, result)
    if not lift:
        return replace(question, until_decided=False, fresh=False)
    if "forced_role" in blocked:
        lift *= result.role_share
    if "head_to_head" in blocked:  # there, one's gain is the other's loss
        lift /= 2
    return replace(question, until_decided=True, lift=float(f"{lift:.4g}"))


def _likely_lift(question: Question, result: Comparison) -> float | None:
    """None where nothing is known of the metric that will decide."""
    if _is_judged_by_wins(question, result):
        return _USUAL_LIFT
    has_the_target = question.target or result.target in OUTCOMES
    return abs(result.deltas[0].diff) if has_the_target else None


def _is_judged_by_wins(question: Question, result: Comparison) -> bool:
    has_the_target = question.target or result.target in OUTCOMES
    return result.target == WIN_RATE.name if has_the_target else result.names_winner


def _variance(question: Question, result: Comparison) -> float:
    """Of one episode of each arm, summed."""
    if _is_judged_by_wins(question, result):
        return looks.WIDEST_VARIANCE
    main = result.deltas[0]
    return (result.se or 0) ** 2 * 2 * main.n_base * main.n_cand / (main.n_base + main.n_cand)


def _cost(size: str, episodes: int, origin: Origin) -> str:
    return f"{size} {cost_line(episodes, origin.price)}"
