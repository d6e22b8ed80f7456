"""One episode as a page that plays offline, and such a page for each game that a survey names."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from coworld_shared.files import slug, write_file
from coworld_shared.pages import render
from coworld_shared.words import listing
from coworld_survey.scene import NothingToShowError, Rows, Scenes
from coworld_survey.survey import Survey
from coworld_warehouse.query import Warehouse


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
    return render(template, scene=scene, framing=framing, outcome=_outcome(scene["seats"]))


def _outcome(seats: Rows) -> str:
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


def write_viewers(survey: Survey, page: Path) -> Viewers:
    """A viewer for each game that the survey's `page` names, in a folder beside it."""
    framings = _framings(survey, page)
    if not survey.warehouse:
        return Viewers(missing=dict.fromkeys(framings, "The viewer needs a warehouse: run build, then survey again."))
    viewers = Viewers()
    with Warehouse(survey.warehouse) as warehouse:
        warehouse.narrow_to(framings)
        scenes = Scenes(warehouse)
        for episode_id, framing in framings.items():
            try:
                scene = scenes.of(episode_id)
            except NothingToShowError as error:
                viewers.missing[episode_id] = error.why
                continue
            name = f"{page.stem}-games/{slug(episode_id)}.html"
            write_file(page.parent / name, viewer_page(scene, framing))
            viewers.links[episode_id] = quote(name)
    return viewers


def _framings(survey: Survey, page: Path) -> dict[str, Framing]:
    reasons = {pick.episode_id: pick.reason for pick in survey.shortlist}
    if survey.benchmark:
        shown = survey.metrics["score"].show
        for id_, score in survey.benchmark.worst:
            reasons.setdefault(id_, f"One of its worst games, with a score of {shown(score)}.")
        for id_, score in survey.benchmark.tail:
            reasons.setdefault(id_, f"An unusual score for it: {shown(score)}.")
    ticks = {pick.episode_id: pick.tick for pick in survey.shortlist}
    names = {episode.id: episode.path.name for episode in survey.episodes.episodes}
    back = f"../{quote(page.name)}"
    return {id_: Framing(names[id_], survey.highlight, why, ticks.get(id_), back) for id_, why in reasons.items()}
