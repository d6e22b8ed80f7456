"""The result of an A/B. It is also what `--json` prints, and a report can be made again from that alone.

`status` reads it, so this module loads none of the statistics.
"""

import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from coworld_ab.comparison_upgrade import from_older_tool, with_concerns
from coworld_ab.guards import Guard
from coworld_shared.accounting import Accounting
from coworld_shared.concerns import Concern, allows, codes, in_the_way, texts
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.games.metrics import OUTCOMES, WIN_RATE
from coworld_shared.metric import Estimate, Metric
from coworld_shared.records import Document, Format
from coworld_survey.errors import Errors

Verdict = Literal["improved", "regressed", "equivalent", "inconclusive"]
State = Literal["playing", "won", "dropped", "outrun", "distrusted", "dying", "disqualified"]
"""Of a candidate under the open rule. `outrun`: another candidate of its race did better. `distrusted`: its own dead
games could explain its gain. `dying`: too few of its games were usable. `disqualified`: it gained, but failed a guard.
"""

OF_THE_RESULT = frozenset(
    {"no_gain", "regressed", "no_gain_in_outcome", "failed_guard", "other_metric_regressed", "collapse"}
    | {"unproven_guard", "not_confirmed", "predicts_a_loss"}
)
"""The codes of the concerns about how the candidate did. All the others are about the games."""
_CONFOUNDING = frozenset({"unlike_games", "unknown_winners"})
"""With these, the figures themselves may not be the policy's doing."""
_OF_THE_FIGURES = OF_THE_RESULT | {"mismatch", "unlike_games", "unfinished"}
"""The key `unconfirmed` has never listed these."""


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

    @property
    def label(self) -> str:
        return self.metric if self.group == "all" else f"{self.metric} as {self.group}"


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
class Look:
    n: int
    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True, kw_only=True)
class Mismatch(Concern):
    """The arms differ in something other than the subject."""

    what: str
    detail: str
    cuts_both_ways: bool = False
    """The policy may not be what decided these games at all."""


@dataclass(frozen=True, kw_only=True)
class Collapse(Concern):
    """Against one rival or on one side, the target got worse beyond chance."""

    delta: Delta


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
    ruled: Verdict = "inconclusive"
    """What the rule made of the figures. It is the `verdict`, unless a concern blocks that."""
    concerns: list[Concern] = field(default_factory=list)
    se: float | None = None
    """The standard error of the target's difference."""
    role_share: float = 1
    """Where a role was forced: the share of a game's seats that have it."""
    failures: dict[str, list[str]] = field(default_factory=dict)
    spread: dict[str, Spread] = field(default_factory=dict)
    opponents: list[Opponent] = field(default_factory=list)
    fired: list[Firing] = field(default_factory=list)
    path: list[Look] = field(default_factory=list)
    results: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each arm, the games that it won, drew and lost. Empty where the game names no winner."""
    assumed: list[str] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)
    state: State | None = None
    """Under the open rule."""
    reused: Reused | None = None
    confirm_with: str | None = None
    """The command of the fresh test that a gain still needs."""
    confirm_cost: str | None = None
    """What that test is likely to cost, in words."""
    upload_with: str | None = None
    """After a gain in local games: the official command that must come before that test."""
    submit_with: str | None = None
    """The official command that would enter the candidate. Only the human runs it."""
    errors: dict[str, Errors] = field(default_factory=dict)
    """For each arm, what its subject's logs hold."""

    def with_concerns(self, *concerns: Concern) -> "Comparison":
        """Every concern comes in through here, so that one which blocks the verdict always takes it away."""
        result = replace(self, concerns=[*self.concerns, *concerns])
        if allows("verdict", concerns):
            return result
        is_all_in_doubt = "unlike_games" in codes(in_the_way("verdict", concerns))
        deltas = [
            replace(delta, verdict="inconclusive") if is_all_in_doubt or delta.metric == self.target else delta
            for delta in self.deltas
        ]
        needed = None if result.is_confounded or result.is_flat else self.needed
        return replace(result, verdict="inconclusive", deltas=deltas, needed=needed)

    @property
    def is_confounded(self) -> bool:
        """The games support no verdict, whatever their figures."""
        return bool(_CONFOUNDING & codes(in_the_way("verdict", self.concerns)))

    @property
    def is_flat(self) -> bool:
        """The target had one value in every game of both arms."""
        return "flat_target" in codes(in_the_way("verdict", self.concerns))

    @property
    def doubts(self) -> list[str]:
        """The open questions about how the games are read."""
        return texts(each for each in self.concerns if each.code == "unread")

    @property
    def withheld(self) -> str | None:
        """Why the figures are not called a verdict. None where they would not have been one anyway."""
        blockers = in_the_way("verdict", self.concerns)
        if self.is_confounded:
            return " ".join(texts(each for each in blockers if each.code in _CONFOUNDING))
        would_have_decided = self.ruled != "inconclusive" or self.state == "distrusted" or self.is_flat
        return " ".join(texts(blockers)) if blockers and would_have_decided else None

    @property
    def cautions(self) -> list[str]:
        """What there is to say of the games."""
        return texts(each for each in self.concerns if each.code not in OF_THE_RESULT)

    @property
    def has_won(self) -> bool:
        return self.verdict == "improved" and self.state != "disqualified"

    @property
    def is_head_to_head(self) -> bool:
        return "head_to_head" in codes(self.concerns)

    @property
    def is_local(self) -> bool:
        return "local_games" in codes(self.concerns)

    @property
    def names_winner(self) -> bool:
        return WIN_RATE.name in self.metrics and self.metrics[WIN_RATE.name].better != "neither"

    @property
    def outcomes(self) -> list[Delta]:
        """The deltas of what a league can rank by."""
        counted = OUTCOMES if self.names_winner else OUTCOMES[1:]
        return [delta for delta in self.deltas if delta.metric in counted]

    @property
    def main(self) -> Delta | None:
        return self.deltas[0] if self.deltas and self.deltas[0].metric == self.target else None

    @property
    def rank(self) -> tuple[bool, bool, bool, float]:
        """Among the candidates of a race: the winner, then those still in it, then by their gain."""
        gain = self.metrics[self.target].sign * self.main.diff if self.main else -math.inf
        is_in_it = self.state in ("won", "playing", "distrusted")
        return self.has_won, is_in_it, self.verdict != "regressed", gain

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


def to_json(result: Comparison) -> Document:
    """With the keys that programs read before there were `concerns`. Each is derived from them."""
    concerns = result.concerns
    mismatches = [
        {"what": each.what, "detail": each.detail, "could_explain": bool(each.blocks)}
        | {"cuts_both_ways": each.cuts_both_ways}
        for each in concerns
        if isinstance(each, Mismatch)
    ]
    unconfirmed = [each for each in concerns if each.blocks in ("best", "submission")]
    return COMPARISON.encode(replace(result, concerns=[each.plain() for each in concerns])) | {
        "withheld": result.withheld,
        "cautions": result.cautions,
        "unconfirmed": [each.reason for each in unconfirmed if each.code not in _OF_THE_FIGURES],
        "mismatches": mismatches,
        "collapses": [asdict(each.delta) for each in concerns if isinstance(each, Collapse)],
        "supports_submission": allows("submission", concerns),
    }


def from_json(saved: Document, source: Path) -> tuple[Comparison, AuthorsWords]:
    """From what `--json` printed, in this release, an earlier one, or the older tool."""
    try:
        if "format" not in saved:
            saved = from_older_tool(saved)
        if COMPARISON.matches(saved) and saved["version"] == 1 and "concerns" not in saved:
            saved = with_concerns(saved)
        named = {name: {**facts, "name": name} for name, facts in saved["metrics"].items()}
    except MALFORMED as error:
        raise InputError(
            f"{source} is not what `ab compare --json FILE` writes ({error!r}). Run that first."
        ) from error
    return COMPARISON.decode(saved | {"metrics": named}, source), AUTHORS_WORDS.decode(saved, source)


def field_from_json(saved: Document, source: Path) -> list[Comparison]:
    """Of each candidate of a run."""
    return [from_json(each, source)[0] for each in saved.get("candidates", [])]
