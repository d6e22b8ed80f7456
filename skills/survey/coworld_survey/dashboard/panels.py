"""What the page shows at one moment, and the survey that is part of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.errors import InputError
from coworld_shared.pages import render
from coworld_survey.dashboard.progress import FATES, Progress, Row
from coworld_survey.errors import errors_of_ours
from coworld_survey.survey import survey
from coworld_survey.wording import headline, how_it_did, page_context

PAGES = Path(__file__).parents[1] / "pages"
_MOST_IN_A_HEADLINE = 4


@dataclass(frozen=True)
class News:
    panels: str = ""
    """As HTML."""
    status: str = "Live survey"
    is_finished: bool = False
    """Nothing more will change."""
    needs_attention: bool = False


def surveyed(episodes: EpisodeSet, highlight: str | None, ours: Sequence[str] = ()) -> dict[str, object]:
    """The survey's part of the page's context. `ours` are the versions for its title, the newest last."""
    played = [policy for policy in ours if any(episode.seats_of(policy) for episode in episodes.usable)]
    try:
        found = survey(episodes, highlight=highlight or next(reversed(played), None))
    except InputError as error:
        title = "These games cannot be surveyed." if episodes.usable else "No usable game has finished yet."
        why = str(error) if episodes.episodes else ""
        return {"survey": None, "title": title, "why": why, "errors": errors_of_ours(episodes.episodes)}
    title = headline(found)
    if len(played) > 1:
        title = " ".join(how_it_did(found, policy) for policy in played[-_MOST_IN_A_HEADLINE:])
    return page_context(found) | {"title": title}


def draw(template: str, rows: Sequence[Row], **context: object) -> str:
    total = Progress.in_all(row.progress for row in rows)
    key = {fate: words for fate, words in FATES.items() if total.counts[fate]}
    return render(PAGES / template, rows=rows, total=total, key=key, **context)
