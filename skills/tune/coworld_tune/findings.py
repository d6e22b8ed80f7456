"""What the rounds showed of each knob. This describes the search, and is no verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from coworld_shared.concerns import Concern
from coworld_shared.words import listing
from coworld_tune.knobs import Choice, Number, Value, spelled
from coworld_tune.rounds import Course, Round
from coworld_tune.rule import CENTRE, DROP, HIGH, LOW, Ballot, Floats, Pooled, versus, z_of

Evidence = Literal["helps", "harms", "crashes", "no sign"]

_A_SIGN = 2.5
"""The `z` from which a value is said to help, harm or crash. The rule itself keeps and drops values on less."""
_NORMAL_95 = 1.96


@dataclass(frozen=True)
class Effect:
    """Of one value of a choice against today's, in the target's units."""

    value: Value
    evidence: Evidence
    z: float
    """The rule's own figure, on ranks."""
    change: float
    low: float
    high: float
    games: int
    is_dropped: bool
    z_of_means: float
    """The same on the target's own values, signed so that more is better."""


@dataclass(frozen=True)
class Step:
    """A number's list after `n` rounds."""

    n: int
    low: Value
    value: Value
    high: Value


@dataclass(frozen=True)
class Finding:
    name: str
    old: Value
    new: Value
    evidence: Evidence
    words: str
    effects: list[Effect] = field(default_factory=list)
    path: list[Step] = field(default_factory=list)

    @property
    def has_changed(self) -> bool:
        return spelled(self.old) != spelled(self.new)


def findings(course: Course) -> list[Finding]:
    return [
        _of_a_choice(knob, column, course) if isinstance(knob, Choice) else _of_a_number(knob, column, course)
        for column, knob in enumerate(course.knobs)
    ]


def jackpots(found: list[Finding], target: str) -> Iterator[Concern]:
    """Ranks do not see how large a rare result is."""
    for finding in found:
        if any(effect.value == finding.new and effect.z_of_means <= DROP for effect in finding.effects):
            text = (
                f"{finding.name} = {spelled(finding.new)} did better in most games, but worse in the mean of {target}. "
                "It may give up a rare, large result."
            )
            yield Concern("worse_on_average", text)


def _of_a_choice(knob: Choice, column: int, course: Course) -> Finding:
    new = course.now.best[knob.name]
    effects = [_effect(index, column, course) for index in range(1, len(knob.values))]
    kept = next((effect for effect in effects if spelled(effect.value) == spelled(new)), None)
    said = [f"{_named(effect.value)} {effect.evidence}" for effect in effects if effect.evidence != "no sign"]
    if kept and kept.evidence == "no sign":
        said.insert(0, f"no clear sign, but {_named(new)} led by enough to be kept")
    dropped = [_named(effect.value) for effect in effects if effect.is_dropped and effect.evidence == "no sign"]
    if dropped:
        said.append(f"{'' if said else 'no clear sign, but '}{listing(dropped)} trailed by enough to be dropped")
    gravest = min(effects, key=lambda effect: ["crashes", "harms", "helps", "no sign"].index(effect.evidence))
    words = "; ".join(said) or "no sign either way"
    return Finding(knob.name, knob.today, new, (kept or gravest).evidence, words, effects)


def _named(value: Value) -> str:
    if isinstance(value, bool):
        return f"turning it {'on' if value else 'off'}"
    return spelled(value)


def _effect(index: int, column: int, course: Course) -> Effect:
    sides = [np.zeros(0)]
    values = [np.zeros(0)]
    crashes = [np.zeros(0)]
    for each in course.rounds:
        ballot = each.before.searches[column]
        assert isinstance(ballot, Ballot)
        if index in ballot.live and each.sample.logged:
            draws = each.draws[column]
            sides.append(draws[:, ballot.live.index(index)] - draws[:, 0])
            values.append(each.centred(each.values))
            crashes.append(each.crashed - each.crashed.mean())
    side = np.concatenate(sides)
    terms = side * np.concatenate(values)
    scale = 2 / (float(side @ side) or 1)  # a least-squares slope, over the two units from one value to the other
    change = scale * float(terms.sum())
    half = _NORMAL_95 * scale * math.sqrt(float(terms @ terms))
    last = course.now.searches[column]
    assert isinstance(last, Ballot)
    score = last.scores[index]
    evidence: Evidence = "helps" if score.z >= _A_SIGN else "harms" if score.z <= -_A_SIGN else "no sign"
    if z_of(side * np.concatenate(crashes)) >= _A_SIGN:
        evidence = "crashes"
    sign = course.rounds[0].sample.target.sign if course.rounds else 1
    return Effect(
        last.knob.values[index],
        evidence,
        score.z,
        change,
        change - half,
        change + half,
        games=round(score.games),
        is_dropped=index not in last.live,
        z_of_means=sign * z_of(terms),
    )


def _of_a_number(knob: Number, column: int, course: Course) -> Finding:
    states = [*(each.before for each in course.rounds), course.now]
    path = [Step(number, *state.lists[knob.name]) for number, state in enumerate(states)]
    new = course.now.best[knob.name]
    move = np.sign(float(new) - knob.today)
    rounds = [each for each in course.rounds if each.sample.logged]
    crashes = _strongest(rounds, [each.crashed - each.crashed.mean() for each in rounds], column, HIGH, LOW)
    ranks = [each.ranks for each in rounds]
    slope = _strongest(rounds, ranks, column, HIGH, LOW)
    bend = min(_strongest(rounds, ranks, column, CENTRE, end) for end in (LOW, HIGH))
    evidence: Evidence = "no sign"
    words = "no sign either way"
    if abs(crashes) >= _A_SIGN:
        evidence = "crashes"
        words = f"a {'higher' if crashes > 0 else 'lower'} value crashes"
    elif move * slope >= _A_SIGN:
        evidence = "helps"
        words = f"{'raising' if move > 0 else 'lowering'} it helps"
    elif bend >= _A_SIGN:
        evidence = "harms"
        words = "a step either way harms"
    elif abs(slope) >= _A_SIGN:
        evidence = "harms"
        words = f"a {'lower' if slope > 0 else 'higher'} value harms"
    return Finding(knob.name, knob.today, new, evidence, words, path=path)


def _strongest(rounds: list[Round], residuals: list[Floats], column: int, first: int, second: int) -> float:
    """Of the pooled `z` after each round, the one that is furthest from 0. A slope fades near the peak."""
    pooled = [Pooled()]
    for each, own in zip(rounds, residuals, strict=True):
        pooled.append(pooled[-1].adding(versus(each.draws[column], own, first, second), len(own)))
    return max((total.z for total in pooled), key=abs)
