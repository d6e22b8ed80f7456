"""The `survey`, `view` and `dashboard` commands."""

import contextlib
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import click

from coworld_shared.command import (
    FILE,
    PATH,
    Command,
    answer,
    command_line,
    json_file_option,
    json_option,
    page_path,
    server_option,
    shown,
)
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, name_after, slug, write_file
from coworld_shared.words import listing
from coworld_warehouse.cli.building import expander_option, refuse_expanders

if TYPE_CHECKING:
    from coworld_survey.survey import Survey

_highlight_option = click.option(
    "--highlight", metavar="NAME[:vN]", help="Your policy. Default: the one in the most episodes."
)


@click.command(cls=Command)
@click.argument("paths", nargs=-1, type=PATH, metavar="PATH...")
@click.option("--episodes", multiple=True, type=PATH, metavar="DIR", help="The same as a PATH.")
@_highlight_option
@click.option(
    "--warehouse", type=PATH, help="Adds behaviour. Default: the one that `build` made of these folders, if any."
)
@click.option(
    "--metric", "metrics", multiple=True, metavar="FILE.sql|fired:EVENT", help="One more metric, from the warehouse."
)
@click.option("--game-version", metavar="VERSION", help="Only the episodes of this version of the game.")
@click.option("--reasons", type=FILE, help="JSON from an episode's id or folder name to why it is worth watching.")
@click.option("--title", help="The page's title.")
@click.option("--mint-replays", is_flag=True, hidden=True, expose_value=False)  # replay links are always written
@click.option("-o", "--out", type=PATH, help="The page. Default: one under .coworld-skills/.")
@json_file_option
def survey(
    paths: tuple[Path, ...],
    episodes: tuple[Path, ...],
    highlight: str | None,
    warehouse: Path | None,
    metrics: tuple[str, ...],
    game_version: str | None,
    reasons: Path | None,
    title: str | None,
    out: Path | None,
    json_file: str | None,
) -> None:
    """Show where a policy stands, what is weak, and which games to watch.

    \b
    Example:
      coworld-skills survey episodes/ --highlight rookie:v1
    """
    from coworld_shared.episodes.reader import read_episodes
    from coworld_survey import wording
    from coworld_survey.shortlist import read_reasons
    from coworld_survey.survey import survey as take_survey
    from coworld_warehouse.store import usual_warehouse

    if not (sources := [*paths, *episodes]):
        raise InputError("Say what to survey: give a folder of episodes.")
    found = read_episodes(*sources)
    if game_version:
        if game_version not in (versions := {episode.game_version for episode in found.episodes}):
            raise InputError(
                f"No episode is of game version {game_version}. There are {listing(filter(None, versions))}."
            )
        kept = (e if e.game_version == game_version else e.excluding("other_game_version") for e in found.episodes)
        found = replace(found, episodes=tuple(kept))
    warehouse, own_reasons = warehouse or usual_warehouse(sources), reasons and read_reasons(reasons, found.episodes)
    result = take_survey(
        found, highlight=highlight, warehouse=warehouse, extra_metrics=metrics, reasons=own_reasons or {}
    )
    page = page_path(out, "survey", f"{name_after(sources)}-{slug(result.highlight)}")
    write_file(page, wording.page(result, title, _write_viewers(result, page)))
    lines = [*wording.text(result), "", f"Page: {shown(page)}"]
    if warehouse is None:
        lines.append(
            f"Next, for behaviour and a viewer, build and then survey again: {command_line('build', *sources)}"
        )
    elif result.leads:
        lines.append(
            f"Next, the experiment skill, or to look into a lead: {command_line('query', warehouse, '--recipes')}"
        )
    else:
        lines.append(f"Next: {command_line('query', warehouse, '--recipes')}")
    places = {"page": str(page.absolute()), "warehouse": warehouse and str(warehouse.absolute())}
    answer(lines, result.to_json() | {"leads": wording.all_leads(result)} | places, json_file)


def _write_viewers(result: "Survey", page: Path) -> dict[str, str]:
    """A viewer for each game on the short list that can be drawn, and its link from `page`."""
    if result.warehouse is None:
        return {}
    from coworld_survey.viewer import viewer_page
    from coworld_warehouse.query import Warehouse

    links = {}
    with Warehouse(result.warehouse) as warehouse:
        for pick in result.shortlist:
            with contextlib.suppress(InputError):
                name = f"{page.stem}-games/{slug(pick.episode_id)}.html"
                write_file(page.parent / name, viewer_page(warehouse, pick.episode_id))
                links[pick.episode_id] = quote(name)
    return links


@click.command(cls=Command, preferences=("expander",))
@click.argument("episode")
@click.option("--warehouse", type=PATH, help="Take EPISODE as an id in this warehouse.")
@click.option("--tick", type=click.IntRange(min=0), help="Give the link that opens at this tick.")
@expander_option
@click.option("-o", "--out", type=PATH, help="The page. Default: one under .coworld-skills/.")
@json_option
def view(
    episode: str, warehouse: Path | None, tick: int | None, expanders: tuple[str, ...], out: Path | None, as_json: bool
) -> None:
    """Draw one episode as a page that plays offline.

    EPISODE is its folder, zip or replay. A link that ends in #tick=N opens at that tick.

    \b
    Example:
      coworld-skills view episodes/ereq_... --tick 1115
    """
    from coworld_survey.viewer import already_drawn, viewer_page
    from coworld_warehouse.build import build
    from coworld_warehouse.query import Warehouse
    from coworld_warehouse.recipes import only_episode
    from coworld_warehouse.settings import Settings

    if warehouse:
        refuse_expanders(expanders)
    if Path(episode).exists() or warehouse is None:
        found, folder = only_episode(episode), Path(episode).resolve().parent
        episode = found.episodes[0].id
        if (warehouse := warehouse or already_drawn(episode, folder)) is None:
            settings = Settings.finding(expanders)
            warehouse = build(found, data_dir("warehouses", "viewed"), settings).folder
    page = page_path(out, "view", slug(episode))
    with Warehouse(warehouse) as opened:
        write_file(page, viewer_page(opened, episode))
    link = page.absolute().as_uri() + ("" if tick is None else f"#tick={tick}")
    answer([f"Page: {shown(page)}", f"Open: {link}"], {"page": str(page.absolute()), "link": link}, as_json)


@click.command(cls=Command)
@click.argument("requests", nargs=-1, required=True, metavar="XREQ...")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
@_highlight_option
@click.option(
    "--interval", type=click.FloatRange(0.05, 3600), default=10, show_default=True, help="Seconds between polls."
)
@server_option
@json_option
def dashboard(
    requests: tuple[str, ...], port: int, highlight: str | None, interval: float, server: str | None, as_json: bool
) -> None:
    """Serve a live survey of running requests, on this machine, until it is stopped.

    \b
    Example:
      coworld-skills dashboard xreq_... batch_... --port 8800
    """
    from coworld_artifacts.download import Options, downloading
    from coworld_artifacts.selection import Selection
    from coworld_requests.cli.following import request_names
    from coworld_shared.platform.client import Client
    from coworld_survey.dashboard import Dashboard

    names, stop = request_names(requests), threading.Event()
    folder = data_dir("dashboards", Selection(tuple(names)).folder_name)
    with Client.connect(server) as client, downloading(client, folder, Options(("results",))) as download:
        live = Dashboard(client, download, names, highlight, interval)
        live.refresh()
        with live.serve(port) as url, contextlib.suppress(KeyboardInterrupt):
            answer([f"Dashboard at {url}", "It fetches results only. Ctrl-C stops it."], {"url": url}, as_json)
            live.follow(stop)
            stop.wait()
