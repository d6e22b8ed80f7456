"""The games in which a survey found a lead. They cannot test it, since it was picked for looking large there."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, digest
from coworld_shared.progress import note
from coworld_shared.records import Format
from coworld_survey.leads import Lead

_FOLDER = "leads"


@dataclass(frozen=True)
class Sighting:
    at: float
    """In seconds since 1970."""
    leads: list[tuple[str, str]]
    """Each one's policy and metric."""
    episodes: list[str]


_FORMAT = Format("leads", Sighting, compact=True)


def remember_leads(leads: Iterable[Lead], episodes: Iterable[Episode]) -> None:
    found = sorted({(lead.policy, lead.gap.metric) for lead in leads})
    if not found:
        return
    ids = sorted(episode.id for episode in episodes)
    file = data_dir(_FOLDER, f"{digest([found, ids])}.json")
    if not file.exists():
        _FORMAT.save(file, Sighting(time.time(), found, ids))


def games_that_showed(policy: str, metric: str, until: float | None = None) -> set[str]:
    """The ids of the episodes of every survey that had this lead."""
    seen: set[str] = set()
    for file in data_dir(_FOLDER, create=False).glob("*.json"):
        try:
            sighting = _FORMAT.load(file)
        except InputError as error:
            note(f"Passing over an earlier survey: {error}")
            continue
        if sighting and (policy, metric) in sighting.leads and (until is None or sighting.at <= until):
            seen.update(sighting.episodes)
    return seen
