"""Which episodes a command line means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from coworld_shared.errors import InputError
from coworld_shared.files import digest, slug
from coworld_shared.period import Period
from coworld_shared.platform.links import ids_in
from coworld_shared.policy import UUID, PolicyRef

Typed = tuple[str, ...]
_KINDS = {"ereq": "episodes", "xreq": "requests", "batch": "requests", "round": "rounds", "div": "divisions"}


@dataclass(frozen=True)
class Selection:
    """The union of everything named. `limit` keeps the newest of each policy or division; 0 keeps all."""

    requests: tuple[str, ...] = ()
    episodes: tuple[str, ...] = ()
    rounds: tuple[str, ...] = ()
    divisions: tuple[str, ...] = ()
    policies: tuple[str, ...] = ()
    league: str | None = None
    limit: int | None = None
    period: Period = Period()  # noqa: RUF009

    @classmethod
    def from_flags(
        cls,
        xreq: Typed,
        ereq: Typed,
        rounds: Typed,
        division: Typed,
        policy: Typed,
        league: str | None,
        version: int | None,
        num: int | None,
        since: str | None,
        until: str | None,
        pool: str | None,
    ) -> "Selection":
        if pool:
            raise InputError("The platform no longer has pools. Select with --round, --division or --policy instead.")
        if version is not None and not policy:
            raise InputError("--version goes with --policy NAME.")
        refs = map(PolicyRef.parse, policy)
        policies = tuple(str(PolicyRef(ref.name, version) if ref.version is None else ref) for ref in refs)
        period = Period.from_flags(since, until)
        selection = cls(policies=policies, league=league, limit=num, period=period).including([*xreq, *rounds])
        return selection.including(ereq, "episodes").including(division, "divisions")

    def including(self, typed: Iterable[str], kind: str | None = None) -> "Selection":
        """Add ids, or Observatory URLs that hold them. An id's prefix says what it is, whichever flag it came by."""
        added: dict[str, Any] = {name: getattr(self, name) for name in _KINDS.values()}
        for text in typed:
            plain = text.strip()
            ids = ids_in(text)
            if kind == "episodes" and re.fullmatch(UUID, plain):
                ids = [f"ereq_{plain}"]
            additions = [(_KINDS[id_.partition("_")[0]], id_) for id_ in ids]
            if not ids and kind == "divisions":
                additions = [(kind, plain)]
            elif not ids:
                raise InputError(
                    f"{plain.partition('?')[0]!r} is not an id or an Observatory link. Ids start with xreq_ (request), "
                    "ereq_ (episode), round_ or div_, and end in a whole UUID."
                )
            for name, value in additions:
                added[name] = tuple(dict.fromkeys([*added[name], value]))
        return replace(self, **added)

    @property
    def names(self) -> list[str]:
        return [*self.requests, *self.episodes, *self.rounds, *self.divisions, *self.policies]

    @property
    def folder_name(self) -> str:
        """The same for the same selection, so that a rerun resumes."""
        first, *others = sorted(self.names)
        name = f"{slug(first)}-and-{len(others)}-more-{digest(others, 6)}" if others else slug(first)
        if self.league and not all(division.startswith("div_") for division in self.divisions):
            name = f"{slug(self.league)}-{name}"  # leagues name their divisions alike
        return f"{name}-{slug(self.period.typed)}" if self.period.typed else name
