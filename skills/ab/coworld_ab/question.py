"""An A/B as its author put it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from coworld_requests.brief import Brief
from coworld_shared.errors import InputError
from coworld_shared.files import slug
from coworld_shared.platform.auth import DEFAULT_SERVER
from coworld_shared.policy import PolicyRef

FEWEST_GAMES = 2
MOST_GAMES = 5000


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What decides an A/B, all of it fixed before any game is seen."""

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

    def __post_init__(self) -> None:
        if self.clip and not self.clip[0] < self.clip[1]:
            raise InputError("--clip takes the low bound, then the high one.")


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

    @classmethod
    def of(cls, baseline: str, candidate: str, terms: Terms, brief: Brief, paired: int | None) -> Self:
        if brief.num and not FEWEST_GAMES <= brief.num <= MOST_GAMES:
            raise InputError(f"An arm takes {FEWEST_GAMES} to {MOST_GAMES:,} episodes, not {brief.num:,}. Pass -n.")
        chosen = {key: value for key, value in vars(brief).items() if value and key in cls.__dataclass_fields__}
        return cls(baseline, candidate, paired=paired, **vars(terms), **chosen)

    @property
    def brief(self) -> Brief:
        return Brief(**{key: getattr(self, key) for key in Brief.__dataclass_fields__ if hasattr(self, key)})

    def folder_name(self, server: str) -> str:
        """A rehearsal on a sandbox never shares a folder with the real run."""
        where = "" if server == DEFAULT_SERVER else f"@{slug(urlsplit(server).netloc)}"
        pair = (slug(str(PolicyRef.parse(typed)).lower()) for typed in (self.baseline, self.candidate))
        return "_vs_".join(pair) + where
