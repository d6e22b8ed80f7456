"""The concerns that come from how a run was set up."""

from collections.abc import Iterator, Sequence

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
    if question.variant:
        text = f"Nothing checked that the league plays the variant {question.variant}, and no other."
        yield Concern("other_variant", text, "submission", "the variant was chosen by hand")
    if question.opponents or question.top:
        yield PICKED_OPPONENTS
    if question.exclude and not question.private:
        yield excluded_opponents(question.exclude)
    if question.seating or question.seats > 1:
        yield OTHER_SEATING


def excluded_opponents(names: Sequence[str]) -> Concern:
    text = f"{listing(names)} was left out, so the opponents are not the league's field."
    return Concern("excluded_opponents", text, "submission", "a rival was left out")


def old_build(played: str | None, present: str) -> Concern:
    text = f"This run plays version {played} of the game, and the league has moved on to {present}."
    return Concern("old_build", text, "submission", "the league has moved to another build of the game")


def changed_config(keys: list[str]) -> Concern:
    text = f"These games were played with {listing(keys)} changed, so they are not the league's game."
    return Concern("changed_config", text, "best", "the game's config was changed")
