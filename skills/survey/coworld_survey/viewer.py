"""One episode as a page that plays offline. Each game says what to draw in its `scene/` SQL files."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from coworld_shared.accounting import explain
from coworld_shared.errors import InputError
from coworld_shared.files import slug, write_file
from coworld_shared.pages import render
from coworld_survey.survey import Survey
from coworld_warehouse.decoder import decoder_for
from coworld_warehouse.output import plain
from coworld_warehouse.query import Warehouse
from coworld_warehouse.schema import sql_files

_NEEDS_SNAPSHOTS = "Pass the game's expander as --expand-replay, and do not use --events-only."


class NothingToShowError(InputError):
    def __init__(self, episode_id: str, why: str, advice: str) -> None:
        super().__init__(f"{episode_id} cannot be shown. {why} {advice}".strip())
        self.why = why
        """One short sentence."""


def scene(warehouse: Warehouse, episode_id: str) -> dict[str, Any]:
    about = "SELECT game, excluded, detail, ticks, cadence, has_events FROM episodes WHERE episode_id = $id"
    if not (found := warehouse.rows(about, id=episode_id)):
        raise NothingToShowError(episode_id, "It is not in the warehouse.", "Give the episode's folder.")
    game, excluded, detail, ticks, cadence, has_events = found[0]
    if excluded:
        raise NothingToShowError(episode_id, f"It has no events to show: {explain(excluded)}.", detail or "")
    if not has_events:
        raise NothingToShowError(episode_id, "Its files gave no events.", decoder_for(game).without_events)
    if not (files := sql_files(game, "scene")):
        raise NothingToShowError(episode_id, f"The viewer cannot draw {game}.", "`query` its events.")
    if not cadence:
        raise NothingToShowError(episode_id, "It has no positions to draw.", _NEEDS_SNAPSHOTS)
    parts: dict[str, Any] = defaultdict(list)
    for file in files:
        parts[file.stem] = [plain(row) for row in warehouse.rows(file.read_text(encoding="utf-8"), id=episode_id)]
    columns = "slot, policy, nullif(role, 'unknown'), score, result = 'win'"
    seats = f"SELECT {columns} FROM episode_players WHERE episode_id = $id"
    parts["seats"] = sorted(plain(row) for row in warehouse.rows(seats, id=episode_id))
    return {"id": episode_id, "game": game, "ticks": ticks} | {name: parts[name] for name in _PARTS}


_PARTS = ("seats", "board", "areas", "blocks", "cells", "tracks", "actors", "marks", "events", "pauses")


def viewer_page(warehouse: Warehouse, episode_id: str) -> str:
    return render(Path(__file__).parent / "pages" / "viewer.html.j2", scene=scene(warehouse, episode_id))


@dataclass(frozen=True)
class Viewers:
    """Each game that a survey names is in one of these, by episode id."""

    links: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why it has no viewer, in one short sentence."""


def write_viewers(survey: Survey, page: Path) -> Viewers:
    """A viewer for each game that the survey's `page` names, in a folder beside it."""
    named = [pick.episode_id for pick in survey.shortlist]
    if survey.benchmark:
        named += [id_ for id_, _ in survey.benchmark.worst + survey.benchmark.tail]
    if not survey.warehouse:
        return Viewers(missing=dict.fromkeys(named, "The viewer needs a warehouse: run build, then survey again."))
    viewers = Viewers()
    with Warehouse(survey.warehouse) as warehouse:
        for episode_id in dict.fromkeys(named):
            name = f"{page.stem}-games/{slug(episode_id)}.html"
            try:
                write_file(page.parent / name, viewer_page(warehouse, episode_id))
                viewers.links[episode_id] = quote(name)
            except NothingToShowError as error:
                viewers.missing[episode_id] = error.why
    return viewers
