"""Which games a user asks for, as they typed it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from coworld_shared.errors import InputError
from coworld_shared.preferences import Preferences

_TOP = re.compile(r"\s*top[\s_-]*(?:n\s*=?\s*)?([0-9]{1,99})\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Brief:
    """None is a choice that was left open."""

    num: int | None = None
    league: str | None = None
    division: str | None = None
    variant: str | None = None
    role: str | None = None
    seats: int = 1
    seating: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    private: bool | None = None
    opponents: tuple[str, ...] = ()
    top: int | None = None
    random: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def preferring(self, preferences: Preferences, kind: str, *, sized: bool = True) -> Self:
        """With what was left open taken from the preferences, as far as they suit this `kind` of question."""
        brief = self
        if not (self.league or self.division):
            brief = replace(brief, league=preferences.fill("league"), division=preferences.fill("division"))
        if not (self.opponents or self.top or self.random or kind == "self-play"):
            brief = brief._against_the_preferred(preferences, may_draw=kind in ("field", "role"))
        return replace(
            brief,
            num=preferences.fill("episodes", self.num) if sized else self.num,
            overrides=preferences.overrides(self.overrides),
            private=preferences.fill("private", self.private),
        )

    def _against_the_preferred(self, preferences: Preferences, *, may_draw: bool) -> Self:
        preferred = preferences.values.get("opponents")
        is_random = str(preferred).strip().lower() == "random"
        if preferred is None or (is_random and not may_draw):
            return self
        preferences.fill("opponents")
        if is_random:
            return replace(self, random=True)
        if isinstance(preferred, list):
            return replace(self, opponents=tuple(preferred))
        top = _TOP.fullmatch(preferred)
        if top is None:
            return replace(self, opponents=(preferred,))
        if not 1 <= int(top[1]) <= 100:
            raise InputError("Opponents can come from the top 1 to 100.")
        return replace(self, top=int(top[1]))
