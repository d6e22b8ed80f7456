"""An A/B as its author put it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from coworld_ab.guards import Promise, require_direction
from coworld_requests.brief import Brief
from coworld_shared.errors import InputError
from coworld_shared.files import digest, portable, project_root, slug
from coworld_shared.metric import Metric
from coworld_shared.platform.auth import DEFAULT_SERVER
from coworld_shared.policy import PolicyRef
from coworld_shared.preferences import Preferences
from coworld_warehouse.definitions.metrics import is_a_path

FEWEST_GAMES = 2
MOST_GAMES = 5000


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What decides an A/B. All but `accept_mismatch` and `guards` is fixed before any game is seen."""

    target: str = ""
    """Default: the game's."""
    better: Literal["higher", "lower"] | None = None
    """For a target whose own direction is not the one meant."""
    margin: float | None = None
    """The largest difference that would still count as `equivalent`."""
    lift: float | None = None
    """The smallest gain worth finding. Default: the one that the planned size can find."""
    clip: tuple[float, float] | None = None
    accept_mismatch: bool = False
    guards: tuple[str, ...] = ()
    """Each is `METRIC` or `METRIC=MARGIN`."""
    late_guards: int = 0
    """How many of them, at the end, a rerun added."""

    def __post_init__(self) -> None:
        if self.clip and not self.clip[0] < self.clip[1]:
            raise InputError("--clip takes the low bound, then the high one.")

    @property
    def promises(self) -> list[Promise]:
        first_late = len(self.guards) - self.late_guards
        return [replace(Promise.parse(typed), is_late=place >= first_late) for place, typed in enumerate(self.guards)]

    def with_more_guards(self, more: Sequence[str]) -> Self:
        """Of a stored run's terms, and the `portable` guards of a rerun. A guard is never taken back."""
        added = [guard for guard in dict.fromkeys(more) if guard not in self.guards]
        return replace(self, guards=(*self.guards, *added), late_guards=self.late_guards + len(added))

    @property
    def metrics(self) -> list[str]:
        """The target's and the guards', as typed."""
        return [self.target, *(promise.metric for promise in self.promises)]

    def portable(self) -> Self:
        """With each SQL file named from the root of the repository, as a run stores it."""
        return self._with_paths(lambda typed: portable(Path(typed.strip())))

    def from_the_root(self) -> Self:
        """Of a `portable` one: with its SQL files found from any working folder."""
        return self._with_paths(lambda stored: str(project_root() / stored))

    def shareable(self) -> Self:
        """Of a `portable` one: with only the name of a SQL file that is outside the repository."""
        return self._with_paths(lambda stored: Path(stored).name if Path(stored).is_absolute() else stored)

    def _with_paths(self, change: Callable[[str], str]) -> Self:
        def changed(metric: str) -> str:
            return change(metric) if is_a_path(metric) else metric

        guards = (replace(promise, metric=changed(promise.metric)) for promise in self.promises)
        return replace(self, target=changed(self.target), guards=tuple(map(str, guards)))

    def preferring(self, preferences: Preferences) -> Self:
        """Typed guards take the place of the preferred ones."""
        guards = preferences.fill("guards", self.guards or None) or ()
        return replace(self, guards=(guards,) if isinstance(guards, str) else tuple(guards))

    def as_the_target(self, metric: Metric) -> Metric:
        """Bounds fixed beforehand keep one freak game from breaking the normal approximation."""
        metric = replace(metric, better=self.better or metric.better)
        if self.clip:
            low, high = self.clip
            metric = replace(metric, clip=self.clip, meaning=f"{metric.meaning} Clipped to {low:g} to {high:g}.")
        return metric

    def as_a_guard(self, guard: Metric, target: Metric) -> Metric:
        """`better` also holds for a guard on the target itself."""
        return replace(guard, better=self.better) if self.better and guard.name == target.name else guard

    def require_to_suit(self, metrics: Mapping[str, Metric], *, any_guards: bool = False) -> None:
        """`metrics` are these terms' own, by what was typed. `any_guards` allows one that has no better end."""
        target = metrics[self.target]
        for promise in self.promises:
            guard = self.as_a_guard(metrics[promise.metric], target)
            if not any_guards:
                require_direction(guard)
            require_units("a margin of", promise.margin, guard)
        if target.name.startswith("event:") and target.better == "neither" and not self.better:
            raise InputError(f"Say which way {target.name} is good: --better higher, or --better lower.")
        for flag, amount in (("--lift", self.lift), ("--margin", self.margin)):
            require_units(flag, amount, target)


def require_units(flag: str, amount: float | None, target: Metric) -> None:
    if target.kind == "rate" and amount and amount >= 1:
        fix = f"For {amount:g} points, write {amount:g}%." if amount < 100 else "Write ten points as 10%."
        raise InputError(f"{target.name} is a rate, so {flag} {amount:g} means {100 * amount:g} points. {fix}")


@dataclass(frozen=True)
class Question(Terms):
    """A run belongs to one question, and resumes only under that one.

    The run stores it, so a new field needs a default that means what earlier runs did.
    """

    baseline: str
    candidate: str
    num: int = 50
    league: str | None = None
    division: str | None = None
    variant: str | None = None
    role: str | None = None
    seats: int = 1
    opponents: tuple[str, ...] = ()
    top: int | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    private: bool = False
    paired: int | None = None
    """The first seed, when both arms are to play the same ones."""
    seating: str | None = None
    exclude: tuple[str, ...] = ()
    more_candidates: tuple[str, ...] = ()
    """With any, it is a race."""
    until_decided: bool = False
    """The open rule. Then `num` means nothing."""
    fresh: bool = False
    """Saved baseline games were declined."""
    head_to_head: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not FEWEST_GAMES <= self.num <= MOST_GAMES:
            raise InputError(f"An arm takes {FEWEST_GAMES} to {MOST_GAMES:,} episodes, not {self.num:,}. Pass -n.")

    @classmethod
    def of(cls, baseline: str, candidates: Sequence[str], terms: Terms, brief: Brief, **how: Any) -> Self:
        chosen = {key: value for key, value in vars(brief).items() if value and key in cls.__dataclass_fields__}
        return cls(baseline, candidates[0], more_candidates=tuple(candidates[1:]), **how, **vars(terms), **chosen)

    @property
    def candidates(self) -> tuple[str, ...]:
        return self.candidate, *self.more_candidates

    @property
    def brief(self) -> Brief:
        brief = Brief(**{key: getattr(self, key) for key in Brief.__dataclass_fields__ if hasattr(self, key)})
        return replace(brief, num=None) if self.until_decided else brief

    def folder_name(self, server: str) -> str:
        """A rehearsal on a sandbox never shares a folder with the real run."""
        where = "" if server == DEFAULT_SERVER else f"@{slug(urlsplit(server).netloc)}"
        baseline, *candidates = (
            slug(str(PolicyRef.parse(typed)).lower()) for typed in (self.baseline, *self.candidates)
        )
        others = min(candidates)
        if self.more_candidates:
            others += f"-and-{len(self.more_candidates)}-more-{digest(sorted(candidates), 6)}"
        return f"{baseline}_vs_{others}{'_head-to-head' * self.head_to_head}{where}"
