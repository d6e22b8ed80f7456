"""The concerns that come from how a run was set up."""

from collections.abc import Iterator

from coworld_ab.question import Question
from coworld_shared.concerns import Concern
from coworld_shared.words import listing

SAVED_GAMES = Concern(
    "saved_games",
    "The baseline's games were saved from earlier runs. If they happen to be unlucky, they flatter every candidate, "
    "so a submission waits for one fresh test of both versions.",
    "submission",
    "the baseline's games were saved ones",
)
PICKED_OPPONENTS = Concern(
    "picked_opponents",
    "The opponents were picked by hand, and are not the league's field.",
    "submission",
    "the opponents were picked by hand",
)
OTHER_SEATING = Concern(
    "other_seating",
    "The seats were not filled as the league fills them.",
    "submission",
    "the seating is not the league's",
)


def going_by_flags(question: Question) -> Iterator[Concern]:
    """Of a run that was never compared with its league, going by its flags."""
    if question.overrides:
        yield changed_config(list(question.overrides))
    if question.opponents:
        yield PICKED_OPPONENTS
    if question.seating or question.seats > 1:
        yield OTHER_SEATING


def changed_config(keys: list[str]) -> Concern:
    text = f"These games were played with {listing(keys)} changed, so they are not the league's game."
    return Concern("changed_config", text, "best", "the game's config was changed")
