"""Whether a run's question can be answered by its games. It is checked before any is played."""

from collections.abc import Sequence
from dataclasses import replace

from coworld_ab.question import Question
from coworld_shared.errors import InputError
from coworld_shared.games.game import Game
from coworld_shared.games.metrics import OUTSCORED_SHARE, TOP_SCORE, Traits
from coworld_warehouse.definitions.metrics import find_metric


def checked_target(
    question: Question,
    game: Game,
    traits: Traits,
    round_: int,
    also_measured: Sequence[str] = (),
    *,
    any_guards: bool = False,
    as_ranked: bool = False,
) -> str:
    """The target as it was typed, or else the game's. `round_` is the number of cells.

    With `as_ranked`, the default is the score wherever the league ranks by it.
    """
    if question.num < round_ and not question.until_decided:
        raise InputError(
            f"One round of these seatings takes {round_} games in each arm, and -n is {question.num}. "
            "Raise it, or narrow the round with --opponent, --top or --variant."
        )
    target = question.target or (game.ranked_target(traits) if as_ranked else game.default_target(traits))
    terms = replace(question, target=target)
    for typed in (*terms.metrics, *also_measured):
        _require_measurable(typed, game, traits)
    metrics = {typed: find_metric(typed, game, traits) for typed in terms.metrics}
    terms.require_to_suit(metrics, any_guards=any_guards)
    role = question.role and question.role.strip().lower()
    for typed, metric in metrics.items():
        if role in game.roles and not metric.applies_to(role):
            what, flag = ("", "--target") if typed == target else ("The guard ", "--guard")
            raise InputError(f"{what}{metric.name} is never measured as {role}. Change --role or {flag}.")
    return target


def _require_measurable(typed: str, game: Game, traits: Traits) -> None:
    metric = find_metric(typed, game, replace(traits, has_rivals=True))
    needs_rivals = metric.name == OUTSCORED_SHARE.name or (metric.name == TOP_SCORE.name and not traits.names_winner)
    if needs_rivals and not traits.has_rivals:
        raise InputError(
            f"{metric.name} cannot be measured here: no seat of these games has a rival to outscore. "
            "Nothing was spent. Use --target score."
        )
