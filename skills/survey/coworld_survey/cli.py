"""The `survey`, `view` and `dashboard` commands."""

import contextlib
import threading
from pathlib import Path

import click

from coworld_shared.cli.command import Command, answer, page_path
from coworld_shared.cli.options import (
    FILE,
    PATH,
    PERIOD_OPTIONS,
    expander_option,
    gathered,
    json_file_option,
    json_option,
    page_option,
    preferences_option,
    server_option,
)
from coworld_shared.errors import InputError
from coworld_shared.files import name_after, slug, write_file
from coworld_shared.period import Period
from coworld_shared.preferences import Preferences
from coworld_shared.terminal import command_line, shown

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
    "--metric", "metrics", multiple=True, metavar="FILE.sql|fired:EVENT", help="One more metric, from events."
)
@expander_option
@click.option("--game-version", metavar="VERSION", help="Only the episodes of this version of the game.")
@gathered("period", Period.from_flags, *PERIOD_OPTIONS)
@click.option("--reasons", type=FILE, help="JSON from an episode's id or folder name to why it is worth watching.")
@click.option("--title", help="The page's title.")
@click.option("--mint-replays", is_flag=True, hidden=True, expose_value=False)  # replay links are always written
@page_option
@json_file_option
@preferences_option
def survey(
    paths: tuple[Path, ...],
    episodes: tuple[Path, ...],
    highlight: str | None,
    warehouse: Path | None,
    metrics: tuple[str, ...],
    expanders: tuple[str, ...],
    game_version: str | None,
    period: Period,
    reasons: Path | None,
    title: str | None,
    out: Path | None,
    json_file: str | None,
    preferences: Preferences,
) -> None:
    """Show where a policy stands, what is weak, and which games to watch.

    \b
    Example:
      coworld-skills survey episodes/ --highlight rookie:v1
    """
    from coworld_shared.episodes.reader import read_episodes
    from coworld_survey import wording
    from coworld_survey.seen import remember_leads
    from coworld_survey.shortlist import read_reasons
    from coworld_survey.survey import of_game_version
    from coworld_survey.survey import survey as take_survey
    from coworld_survey.viewer import write_viewers
    from coworld_warehouse.measurements import EventSource

    sources = [*paths, *episodes]
    if not sources:
        raise InputError("Say what to survey: give a folder of episodes.")
    found = read_episodes(*sources).within(period)
    if game_version:
        found = of_game_version(found, game_version)
    # Without a metric that asks for events, a survey builds nothing, and has no use for a preferred expander.
    source = EventSource.from_flags(warehouse, expanders, preferences if metrics else Preferences(ignored=True))
    own_reasons = read_reasons(reasons, found.episodes) if reasons else {}
    result = take_survey(found, highlight=highlight, source=source, extra_metrics=metrics, reasons=own_reasons)
    remember_leads(result.leads, found.usable)
    warehouse = result.warehouse
    page = page_path(out, "survey", f"{name_after(sources)}-{slug(f'{result.highlight} {period.typed}')}")
    viewers = write_viewers(result, page)
    then = f"Next, for behaviour and a viewer, build and then survey again: {command_line('build', *sources)}"
    if warehouse:
        then = "Next, the experiment skill, or to look into a lead" if result.leads else "Next"
        then += f": {command_line('query', warehouse, '--recipes')}"
    write_file(page, wording.page(result, title, viewers.links, viewers.missing))
    lines = [*wording.text(result), "", f"Page: {shown(page)}", then]
    places = {"page": str(page.absolute()), "warehouse": warehouse and str(warehouse.absolute())}
    answer(lines, result.to_json() | {"leads": wording.all_leads(result)} | places, json_file, preferences)


@click.command(cls=Command)
@click.argument("episode")
@click.option("--warehouse", type=PATH, help="Take EPISODE as an id in this warehouse.")
@click.option("--tick", type=click.IntRange(min=0), help="Give the link that opens at this tick.")
@expander_option
@page_option
@json_option
@preferences_option
def view(
    episode: str,
    warehouse: Path | None,
    tick: int | None,
    expanders: tuple[str, ...],
    out: Path | None,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Draw one episode as a page that plays offline.

    EPISODE is its folder, zip or replay. A link that ends in #tick=N opens at that tick.

    \b
    Example:
      coworld-skills view episodes/ereq_... --tick 1115
    """
    from coworld_survey.scene import Scenes
    from coworld_survey.viewer import Framing, viewer_page
    from coworld_warehouse.answers.recipes import only_episode
    from coworld_warehouse.measurements import EventSource, warehouse_for
    from coworld_warehouse.query import Warehouse

    source = EventSource.from_flags(warehouse, expanders, preferences)
    name = None
    if Path(episode).exists() or warehouse is None:
        found = only_episode(episode)
        episode = found.episodes[0].id
        name = found.episodes[0].path.name
        warehouse, _ = warehouse_for(found, source)
    assert warehouse
    page = page_path(out, "view", slug(episode))
    with Warehouse(warehouse) as opened:
        opened.narrow_to([episode])
        write_file(page, viewer_page(Scenes(opened).of(episode), Framing(name)))
    link = page.absolute().as_uri() + ("" if tick is None else f"#tick={tick}")
    answer(
        [f"Page: {shown(page)}", f"Open: {link}"], {"page": str(page.absolute()), "link": link}, as_json, preferences
    )


@click.command(cls=Command)
@click.argument("requests", nargs=-1, required=True, metavar="FOLDER | XREQ...")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
@click.option("--highlight", metavar="NAME[:vN]", help="Your policy. Default: your newest version in these games.")
@click.option(
    "--interval", type=click.FloatRange(0.05, 3600), default=10, show_default=True, help="Seconds between polls."
)
@server_option
@json_option
def dashboard(
    requests: tuple[str, ...], port: int, highlight: str | None, interval: float, server: str | None, as_json: bool
) -> None:
    """Serve a live page about a run or some requests, on this machine, until it is stopped.

    FOLDER is that of an A/B, a tuning, an experiment's run or a `play`, hosted or local. The page then shows each
    version's games, the spending, and what the run has decided so far.

    \b
    Example:
      coworld-skills dashboard runs/v2-against-v1
      coworld-skills dashboard xreq_... batch_... --port 8800
    """
    from coworld_survey.dashboard.feeds import feed_for
    from coworld_survey.dashboard.server import Dashboard

    stop = threading.Event()
    with feed_for(requests, server, highlight, interval) as feed:
        live = Dashboard(feed, interval)
        with live.serve(port) as url, contextlib.suppress(KeyboardInterrupt):
            lines = [f"Dashboard at {url}", "It spends nothing. Ctrl-C stops it, and the games go on."]
            answer(lines, {"url": url}, as_json)
            live.follow(stop)
            stop.wait()
