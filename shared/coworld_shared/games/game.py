"""A game: its rules, its metrics and its default target. A subclass adds only what no description could."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar

from coworld_shared.errors import InputError
from coworld_shared.files import slug
from coworld_shared.games import metrics
from coworld_shared.games.conventions import conventions
from coworld_shared.games.description import FILE_NAME, Description, games_folder, overlay
from coworld_shared.games.metrics import Traits
from coworld_shared.games.published import EXAMPLE_SEATS, Published
from coworld_shared.games.reading import Reading
from coworld_shared.games.results import Results
from coworld_shared.games.rules import NONE, ONE_TEAM, Rules, apply, blank_outcome, stats_in
from coworld_shared.games.scoresheet import Measure, Scoresheet, Seat
from coworld_shared.metric import Metric
from coworld_shared.platform.models import Json

UNMATCHED_NAMES = "unmatched_names"


@dataclass(frozen=True)
class Moment:
    """A reason to watch an episode."""

    kind: str
    interest: float
    """From 0 to 1."""
    reason: str
    tick: int | None = None


class Game:
    """One version and variant of a game, as the registry found it."""

    name = "generic"
    """Of its code, here and in the warehouse."""
    roles: tuple[str, ...] = ()
    """The roles that a request can force."""
    score = metrics.SCORE
    own_metrics: ClassVar[Mapping[Metric, Measure]] = {}
    """Of the results, each with the code that measures it."""
    coded_fields: tuple[str, ...] = ()
    """Those that its own code reads, in place of the conventions. Nothing doubts such a game's reading."""

    def __init__(
        self,
        descriptions: Sequence[Description] = (),
        published: Published | None = None,
        version: str | None = None,
        variant: str | None = None,
    ) -> None:
        self.published = published or Published()
        self.layers = [(description, description.rules(version, variant)) for description in descriptions]
        self.stated = overlay(*(rules for _, rules in self.layers))

    @property
    def names_winner(self) -> bool:
        """Known before any results are seen."""
        return self.stated.get("winner", NONE) != NONE

    @property
    def is_self_play(self) -> bool:
        """Its league puts one entrant in every seat."""
        return self.published.ladder is not None and self.published.ladder.clones

    @cached_property
    def score_sign(self) -> int:
        """-1 where less is better."""
        return next(metric.sign for metric in self.metrics(Traits()) if metric.name == self.score.name)

    @classmethod
    def is_called(cls, coworld_name: str) -> bool:
        return False

    @classmethod
    def wrote(cls, results: Json) -> bool:
        return False

    def stated_in(self, key: str) -> Description | None:
        return next((description for description, rules in reversed(self.layers) if key in rules), None)

    def description_file(self, name: str) -> Path:
        """The user's own game.toml for the Coworld of this name, or where it would be."""
        own = (description.path for description, _ in self.layers if not description.is_built_in)
        return next(own, games_folder() / slug(name).lower() / FILE_NAME)

    def read(self, results: Results, learned: Rules | None = None) -> tuple[Reading, Rules]:
        """With the rules that the conventions and the lessons supplied. Malformed results raise ValueError."""
        learned = learned or Rules()
        field = self.stated.get("seats_by", "names")
        order = results.order_by(field)
        if order and order != sorted(order):
            results = results.reordered(order)
        assumed = overlay(conventions(results, self.published), learned)
        if results.order:
            assumed["seats_by"] = field
        rules = overlay(assumed, self.stated)
        if "ignore" in learned:
            unlisted = [name for name in learned["ignore"] if name not in self.stated.get("metrics", {})]
            rules["ignore"] = [*self.stated.get("ignore", []), *unlisted]
        outcome = apply(rules, results, blank_outcome(results.scores, stats_in(results, rules)))
        is_unmatched = order is None and self.stated.get("seats_by", NONE) != NONE
        if is_unmatched and len({frozenset(aliases) for aliases in results.players}) > 1:
            outcome = replace(outcome, failure=outcome.failure or UNMATCHED_NAMES)
        return Reading(results, rules, outcome, learned), assumed

    def traits(self, sheets: Sequence[Scoresheet]) -> Traits:
        """As these usable episodes show them. With none, as the manifest and the description promise."""
        expected = self._expected_traits()
        if not sheets:
            return expected
        seen = Traits.seen_in(sheets)
        example = Results([0.0] * EXAMPLE_SEATS, self.published.example, {})
        ruled_out = sheets[-1].not_by_seat
        promised = [name for name in expected.numbers if example.number_fields[name].split(".")[0] not in ruled_out]
        numbers = tuple(dict.fromkeys([*seen.numbers, *promised]))
        return replace(seen, names_winner=seen.names_winner or self.names_winner, numbers=numbers)

    def expected_reading(self, config: Json, seats: int | None) -> tuple[Reading, Rules]:
        """What `read` will make of a game with this config, going by its manifest."""
        seats = seats or EXAMPLE_SEATS
        example = {
            name: value[:1] * seats if isinstance(value, list) else value
            for name, value in self.published.example.items()
        }
        return self.read(Results([0.0] * seats, example, config))

    def _expected_traits(self) -> Traits:
        example = Results([0.0] * EXAMPLE_SEATS, self.published.example, {})
        rules = overlay(conventions(example, replace(self.published, ladder=None)), self.stated)
        counts_turns = "fallbacks" in rules and "own_turns" in rules
        return Traits(
            rules["winner"] != NONE, rules["teams"] != ONE_TEAM, counts_turns, tuple(stats_in(example, rules))
        )

    @lru_cache(256)  # noqa: B019
    def metrics(self, traits: Traits) -> Mapping[Metric, Measure]:
        """Those that need only the results, each with the code that measures it."""
        ladder = self.published.ladder
        score = replace(self.score, better="lower") if ladder and ladder.lowest_is_best else self.score
        found: dict[Metric, Measure] = {metrics.TOP_SCORE: metrics.HAD_TOP_SCORE, score: metrics.SCORED}
        if traits.names_winner:
            found = {metrics.WIN_RATE: metrics.WON, score: metrics.SCORED}
        found |= self.own_metrics
        for name in traits.numbers:
            if name not in metrics.RESERVED:
                meaning = self.published.meanings.get(name, f"The results' `{name}`.")
                found[Metric(name, meaning, better="neither")] = metrics.number(name)
        if traits.names_winner:
            found[metrics.DRAW_RATE] = metrics.DREW
        if traits.has_rivals:  # it has a better end only where it is what the league rewards
            is_the_aim = self._league_target(traits) == metrics.OUTSCORED_SHARE.name
            found[replace(metrics.OUTSCORED_SHARE, better="higher" if is_the_aim else "neither")] = metrics.outscored
        if traits.counts_turns:
            found[metrics.FALLBACK_SHARE] = metrics.fell_back
        found[metrics.OWN_FAILURES] = metrics.AT_FAULT
        return {self.as_described(metric): measure for metric, measure in found.items()}

    def as_described(self, metric: Metric) -> Metric:
        settings = dict(self.stated.get("metrics", {}).get(metric.name, {}))
        if "bounds" in settings:
            settings["bounds"] = tuple(settings["bounds"])
            settings["kind"] = "rate" if metric.kind == "rate" else "bounded"
        return replace(metric, **settings)

    def default_target(self, traits: Traits) -> str:
        return self.stated.get("target") or self._league_target(traits)

    @property
    def is_ranked_by_score(self) -> bool:
        """Its league rewards the size of a score, and not only who came out ahead."""
        return self.published.ladder is not None and self.published.ladder.rewards_score

    def ranked_target(self, traits: Traits) -> str:
        """As `default_target`, but the score wherever the league ranks by it, even if the game names a winner."""
        if self.is_ranked_by_score and "target" not in self.stated:
            return metrics.SCORE.name
        return self.default_target(traits)

    def _league_target(self, traits: Traits) -> str:
        if traits.names_winner:
            return metrics.WIN_RATE.name
        is_rated = self.published.ladder is not None and self.published.ladder.is_rated
        return metrics.OUTSCORED_SHARE.name if is_rated and traits.has_rivals else metrics.SCORE.name

    def moments(self, sheet: Scoresheet, ours: Sequence[Seat]) -> Iterator[Moment]:
        """Why this usable episode is worth watching, for the policy in `ours`, as far as its results can say."""
        best_of = max if self.score_sign > 0 else min
        own = best_of(seat.score or 0.0 for seat in ours)
        best = best_of((seat.score or 0.0 for seat in sheet.seats if seat.side != ours[0].side), default=own)
        behind = self.score_sign * (best - own)
        if ours[0].result == "loss":
            yield Moment("loss", 0.5 + 0.4 * _squashed(behind), f"It lost, with a score of {own:g}.")
        elif ours[0].result == "draw":
            yield Moment("draw", 0.4, f"It drew, with a score of {own:g}.")
        elif ours[0].result is None and behind > 0:
            yield Moment("outscored", 0.8 * _squashed(behind), f"It scored {own:g}, and the best rival {best:g}.")
        played_for, turns = ours[0].fallbacks
        if played_for and turns:
            yield Moment(
                "fallback", played_for / turns, f"The game played {played_for:g} of its {turns:g} turns for it."
            )

    def forced_roles(self, config: Json) -> dict[int, str]:
        """The roles that a game config fixes, by slot."""
        return {}

    def force_roles(self, roles: Mapping[int, str], config: Json, seats: int) -> dict[str, Any]:
        """The overrides that fix `roles` on top of `config`."""
        raise InputError("This game has no roles that can be forced. Leave out --role.")


def _squashed(gap: float) -> float:
    return max(0.0, gap) / (1 + abs(gap))
