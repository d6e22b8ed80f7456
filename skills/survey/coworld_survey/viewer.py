"""One episode as a page that plays offline. Each game says what to draw in its `scene/` SQL files."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from coworld_shared.accounting import explain
from coworld_shared.errors import InputError
from coworld_shared.files import slug, write_file
from coworld_shared.pages import render
from coworld_warehouse.decoder import decoder_for
from coworld_warehouse.output import plain
from coworld_warehouse.query import Warehouse
from coworld_warehouse.schema import sql_files

_NEEDS_SNAPSHOTS = "Pass the game's expander as --expand-replay, and do not use --events-only."


def scene(warehouse: Warehouse, episode_id: str) -> dict[str, Any]:
    about = "SELECT game, excluded, detail, ticks, cadence, has_events FROM episodes WHERE episode_id = $id"
    if not (found := warehouse.rows(about, id=episode_id)):
        raise InputError(f"{episode_id} is not in the warehouse {warehouse.store.folder}. Give the episode's folder.")
    game, excluded, detail, ticks, cadence, has_events = found[0]
    if excluded:
        raise InputError(f"{episode_id} cannot be drawn: {detail or explain(excluded)}.")
    if not (files := sql_files(game, "scene")):
        raise InputError(f"The viewer cannot draw {game}. Use the Observatory's, or `query` its events.")
    if not cadence:
        advice = _NEEDS_SNAPSHOTS if has_events else decoder_for(game).without_events
        raise InputError(f"{episode_id} has no positions to draw. {advice}")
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


def write_viewers(folder: Path, episode_ids: Iterable[str], page: Path) -> dict[str, str]:
    """A viewer for each of these games of a warehouse that can be drawn, and its link from `page`."""
    links = {}
    with Warehouse(folder) as warehouse:
        for episode_id in episode_ids:
            with contextlib.suppress(InputError):
                name = f"{page.stem}-games/{slug(episode_id)}.html"
                write_file(page.parent / name, viewer_page(warehouse, episode_id))
                links[episode_id] = quote(name)
    return links
