"""The result of an A/B. It is also what `--json` prints, and a report can be made again from that alone."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from coworld_ab.guards import Guard
from coworld_ab.rules.open_rule import State
from coworld_ab.rules.planned import Look
from coworld_shared.accounting import Accounting
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.estimator import Estimate
from coworld_shared.metric import Metric
from coworld_shared.records import Document, Format
from coworld_survey.errors import Errors

Verdict = Literal["improved", "regressed", "equivalent", "inconclusive"]
REHEARSED = "the games are the sandbox's recordings"
HEAD_TO_HEAD = "the two met head to head, which is only a screen"
"""Reasons in `unconfirmed`."""
ONE_LOOK = (
    "No size was planned for these games, so the verdict holds for this one look only. "
    "Adding games and looking again until it turns raises the odds of a false verdict."
)
UNKNOWN_WINNERS = "Some games name no winner. Say who wins in a game.toml (`game --init`), or judge by score."
"""One of the reasons for a verdict to be `withheld`."""


@dataclass(frozen=True)
class Delta:
    """One metric in one group. Outside the target, `p` is Holm-adjusted; the interval is not."""

    metric: str
    group: str
    base: float
    cand: float
    diff: float
    low: float | None
    high: float | None
    n_base: int
    n_cand: int
    p: float | None
    verdict: Verdict


@dataclass(frozen=True)
class Needed:
    """What would settle a difference of the size seen, four times in five."""

    per_arm: int
    more_per_arm: int


@dataclass(frozen=True)
class Spread:
    mean: float
    median: float
    disaster_rate: float
    tail: list[tuple[str, float]]


@dataclass(frozen=True)
class Opponent:
    policy: str
    base: Estimate
    cand: Estimate


@dataclass(frozen=True)
class Firing:
    """For each arm: the games in which the event fired, the games with a log, and the times that it fired."""

    event: str
    base: tuple[int, int, int]
    cand: tuple[int, int, int]


@dataclass(frozen=True)
class Mismatch:
    what: str
    detail: str
    could_explain: bool
    cuts_both_ways: bool = False
    """It says that the policy was not what decided these games, so no verdict stands."""


@dataclass(frozen=True)
class Reused:
    """The saved baseline games that a run began with."""

    games: int
    age_days: float
    """Of the oldest, when the run began."""
    credits: float
    """What they cost."""
    tries: int
    """The candidates that they had faced."""
    left: list[str] = field(default_factory=list)
    joined: list[str] = field(default_factory=list)
    """How the league's field had changed since their roster was frozen."""


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    target: str
    baseline: str
    candidate: str
    episodes: dict[str, Accounting]
    deltas: list[Delta]
    """The target's overall delta comes first, if the arms could give one."""
    metrics: dict[str, Metric]
    complete: bool
    """No episode is still to come."""
    planned: int | None
    method: str | None = None
    paired: bool = False
    margin: float | None = None
    reached_at: int | None = None
    futile_at: int | None = None
    lift: float | None = None
    """The gain that the run was planned to find."""
    needed: Needed | None = None
    withheld: str | None = None
    """Why a crossing is not called a verdict."""
    cautions: list[str] = field(default_factory=list)
    unconfirmed: list[str] = field(default_factory=list)
    """The ways in which these games are not the league's."""
    mismatches: list[Mismatch] = field(default_factory=list)
    failures: dict[str, list[str]] = field(default_factory=dict)
    spread: dict[str, Spread] = field(default_factory=dict)
    opponents: list[Opponent] = field(default_factory=list)
    fired: list[Firing] = field(default_factory=list)
    path: list[Look] = field(default_factory=list)
    results: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each arm, the games that it won, drew and lost. Empty where the game names no winner."""
    collapses: list[Delta] = field(default_factory=list)
    """The rivals against whom, and the sides on which, the target got worse beyond chance."""
    assumed: list[str] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)
    state: State | None = None
    """Under the open rule."""
    reused: Reused | None = None
    confirm_with: str | None = None
    """The command that tests an unconfirmed gain in the league's own games."""
    submit_with: str | None = None
    """The official command that would enter the candidate. Only the human runs it."""
    errors: dict[str, Errors] = field(default_factory=dict)
    """For each arm, what its subject's logs hold."""

    @property
    def is_confounded(self) -> bool:
        """The games support no verdict, either way."""
        are_unlike = any(each.could_explain and each.cuts_both_ways for each in self.mismatches)
        return self.withheld == UNKNOWN_WINNERS or (bool(self.withheld) and are_unlike)

    @property
    def main(self) -> Delta | None:
        return self.deltas[0] if self.deltas and self.deltas[0].metric == self.target else None

    @property
    def rank(self) -> tuple[bool, bool, bool, float]:
        """Among the candidates of a race: the winner, then those still in it, then by their gain."""
        gain = self.metrics[self.target].sign * self.main.diff if self.main else -math.inf
        return (
            self.verdict == "improved",
            self.state in ("won", "playing", "distrusted"),
            self.verdict != "regressed",
            gain,
        )

    @property
    def by_role(self) -> list[Delta]:
        """The target in each role, where there is more than one."""
        own = [delta for delta in self.deltas[1:] if delta.metric == self.target]
        return own if len(own) > 1 else []

    @property
    def scan(self) -> list[Delta]:
        """The other deltas, less any that only repeats an overall one because a single role was played."""
        groups: dict[str, list[Delta]] = {}
        for delta in (
            delta for delta in self.deltas if delta.metric != self.target and not self._is_only_the_top_score(delta)
        ):
            groups.setdefault(delta.metric, []).append(delta)
        distinct = (own[1:] if len(own) == 2 and own[0].group == "all" else own for own in groups.values())
        return [*self.by_role, *(delta for own in distinct for delta in own)]

    def _is_only_the_top_score(self, delta: Delta) -> bool:
        return delta.metric == "win_rate" and self.metrics[delta.metric].better == "neither"


@dataclass(frozen=True)
class AuthorsWords:
    """What `ab report` adds to a stored comparison."""

    finding: str | None = None
    conclusion: str | None = None

    def to_json(self) -> Document:
        return {key: text for key, text in asdict(self).items() if text is not None}


COMPARISON = Format("comparison", Comparison)
AUTHORS_WORDS = Format("comparison", AuthorsWords)


def from_json(saved: Document, source: Path) -> tuple[Comparison, AuthorsWords]:
    """From what `--json` printed, in this release, an earlier one, or the older tool."""
    try:
        if "format" not in saved:
            saved = _from_older_tool(saved)
        named = {name: {**facts, "name": name} for name, facts in saved["metrics"].items()}
    except MALFORMED as error:
        raise InputError(
            f"{source} is not what `ab compare --json FILE` writes ({error!r}). Run that first."
        ) from error
    return COMPARISON.decode(saved | {"metrics": named}, source), AUTHORS_WORDS.decode(saved, source)


def _from_older_tool(saved: dict[str, Any]) -> dict[str, Any]:
    """Its figures are shown, but not its verdicts: it took seats as independent and corrected for nothing."""
    deltas = [
        {key: delta[key] for key in ("metric", "group", "base", "cand", "n_base", "n_cand")}
        | {"diff": delta["cand"] - delta["base"], "low": None, "high": None, "p": None, "verdict": "inconclusive"}
        for delta in sorted(saved["deltas"], key=lambda delta: delta["metric"] != saved["target"])
        if delta["base"] is not None and delta["cand"] is not None
    ]
    names = list(map(str, [saved["target"] or deltas[0]["metric"], *(delta["metric"] for delta in deltas)]))
    metrics = {name: {"meaning": "", "kind": "rate" if name.endswith("_rate") else "bounded"} for name in names}
    caution = "The older compare.py wrote these figures, counting seats as games. Run `ab compare` for a verdict."
    return (
        saved
        | {"verdict": "inconclusive", "target": names[0], "episodes": {}, "deltas": deltas, "metrics": metrics}
        | {"complete": True, "planned": 0, "cautions": [caution], "format": "coworld-skills/comparison", "version": 1}
    )
