"""One episode as a page that plays offline, and such a page for each game that a survey names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from coworld_shared.files import slug, write_file
from coworld_shared.pages import render
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import count, listing
from coworld_survey.survey import Survey

if TYPE_CHECKING:
    from coworld_survey.scene import Rows


@dataclass(frozen=True)
class Framing:
    """What the reader knew of a game before opening it."""

    name: str | None = None
    """Its folder's."""
    policy: str | None = None
    reason: str | None = None
    tick: int | None = None
    survey: str | None = None
    """A link back."""


@dataclass(frozen=True)
class Viewers:
    """Each game that a survey names is in one of these, by episode id."""

    links: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why it has no viewer, in one short sentence."""


def viewer_page(scene: dict[str, Any], framing: Framing) -> str:
    template = Path(__file__).parent / "pages" / "viewer.html.j2"
    return render(template, scene=scene, framing=framing, headline=_headline(scene))


def _headline(scene: dict[str, Any]) -> str:
    if scene["died"]:
        return "The game died, so it has no result."
    length = f", after {count(scene['ticks'], 'tick')}" if scene["is_whole"] else ""
    return f"{_outcome(scene['seats'])}{length}."


def _outcome(seats: "Rows") -> str:
    results = {result for *_, result in seats}
    if results in ({"win"}, {"loss"}):
        return "Every seat won" if "win" in results else "Every seat lost"
    winners = [(policy, team) for _, policy, _, team, _, result in seats if result == "win"]
    teams = dict.fromkeys(team for _, team in winners)
    if len(teams) == 1 and None not in teams:
        team = listing(teams)
        return f"Team {team} won" if team.isdigit() else f"The {team} side won"
    if winners:
        return f"{listing(dict.fromkeys(policy for policy, _ in winners))} won"
    if "draw" in results:
        return "It was a draw"
    scores = sorted(score for *_, score, _ in seats if score is not None)
    if not scores:
        return "It ended with no scores"
    if scores[0] == scores[-1]:
        return f"The score was {scores[0]:.2f}"
    return f"Scores ran from {scores[0]:.2f} to {scores[-1]:.2f}"


def write_viewers(survey: Survey, page: Path, expanders: Sequence[str] = ()) -> Viewers:
    """A viewer for each game that the survey's `page` names, in a folder beside it."""
    framings = _framings(survey, page)
    if not survey.warehouse:
        return Viewers(missing=dict.fromkeys(framings, "The viewer needs a warehouse: run build, then survey again."))
    # These load DuckDB and Arrow, which a survey of results alone should not pay for.
    from coworld_survey.scene import NothingToShowError, Scenes
    from coworld_warehouse.partial import is_partial
    from coworld_warehouse.query import Warehouse

    episodes = {episode.id: episode for episode in survey.episodes.episodes}
    viewers = Viewers()
    with Warehouse(survey.warehouse) as warehouse:
        warehouse.narrow_to(framings)
        scenes = Scenes(warehouse, expanders)
        # A part of a game shows little of the floor, so those come last, and borrow that of the whole ones.
        for episode_id in sorted(framings, key=lambda id_: is_partial(episodes[id_], warehouse)):
            try:
                scene = scenes.of_episode(episodes[episode_id])
            except NothingToShowError as error:
                viewers.missing[episode_id] = error.why
                continue
            name = f"{page.stem}-games/{slug(episode_id)}.html"
            write_file(page.parent / name, viewer_page(scene, framings[episode_id]))
            viewers.links[episode_id] = quote(name)
    return viewers


def watch_lines(survey: Survey, viewers: Viewers, warehouse: Path | None) -> list[str]:
    """Each game worth watching, with the command that opens it. `warehouse` is the one that the user named."""
    episodes = {episode.id: episode for episode in survey.episodes.episodes}
    lines = ["", "Worth watching:"] if survey.shortlist else []
    for pick in survey.shortlist:
        folder = Path(pick.folder)
        flags: list[object] = ["--highlight", survey.highlight]
        if warehouse:
            flags += ["--warehouse", warehouse]
        moment = [] if pick.tick is None else ["--tick", pick.tick]
        if survey.warehouse and pick.episode_id in viewers.missing:
            how = f"{shown(folder)} ({viewers.missing[pick.episode_id]})"
        elif pick.episode_id in viewers.links or episodes[pick.episode_id].files:
            how = command_line("view", *flags, folder, *moment)
        else:
            how = shown(folder)
        lines += [f"  {pick.reason}", f"    {how}"]
    return lines


def _framings(survey: Survey, page: Path) -> dict[str, Framing]:
    reasons = {pick.episode_id: pick.reason for pick in survey.shortlist}
    if survey.benchmark:
        show = survey.metrics["score"].show
        for id_, score in survey.benchmark.worst:
            reasons.setdefault(id_, f"One of its worst games, with a score of {show(score)}.")
        for id_, score in survey.benchmark.tail:
            reasons.setdefault(id_, f"An unusual score for it: {show(score)}.")
    ticks = {pick.episode_id: pick.tick for pick in survey.shortlist}
    names = {episode.id: episode.path.name for episode in survey.episodes.episodes}
    back = f"../{quote(page.name)}"
    return {id_: Framing(names[id_], survey.highlight, why, ticks.get(id_), back) for id_, why in reasons.items()}
