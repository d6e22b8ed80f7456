"""A survey of a set of episodes: every figure, before any of it is put into words."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from coworld_shared.accounting import Accounting
from coworld_shared.concerns import Concern, notes, texts
from coworld_shared.episodes.assumptions import assumptions
from coworld_shared.episodes.model import Episode, EpisodeSet, one_game
from coworld_shared.errors import InputError
from coworld_shared.estimator import ALL
from coworld_shared.games.game import Game
from coworld_shared.games.metrics import OF_THE_WINNER, OUTSCORED_SHARE, TOP_SCORE, WIN_RATE
from coworld_shared.games.scoresheet import Measure
from coworld_shared.metric import Estimate, Metric
from coworld_shared.seats import Seats
from coworld_shared.words import listing
from coworld_survey import failures, leads, matchups, scores
from coworld_survey.age import Played
from coworld_survey.checks import concerns_about
from coworld_survey.contrasts import Contrast, contrasts
from coworld_survey.errors import Errors, errors_of_ours, require_usable
from coworld_survey.shortlist import Pick, shortlist
from coworld_survey.splits import Split, splits
from coworld_survey.standings import Standing, standings
from coworld_warehouse.measurements import EventSource, measure

FEATURED = 12
"""How many policies a chart holds. The rest are in the tables."""


@dataclass(frozen=True)
class Survey:
    """Each part is worked out when it is first asked for, so the dashboard pays only for its panels."""

    episodes: EpisodeSet
    highlight: str
    metrics: dict[str, Metric]
    seats: Seats
    concerns: list[Concern]
    warehouse: Path | None
    reasons: Mapping[str, str]

    @property
    def game(self) -> str:
        return self.seats.episodes[0].game_name

    @property
    def cautions(self) -> list[str]:
        return texts(self.concerns)

    @property
    def accounting(self) -> Accounting:
        return self.episodes.accounting

    @property
    def ranks_by(self) -> Metric:
        """The game's default target."""
        return next(iter(self.metrics.values()))

    @cached_property
    def standings(self) -> list[Standing]:
        finished = [episode for episode in self.episodes.episodes if episode.was_played]
        with_dead = self.seats if len(finished) == len(self.seats.episodes) else Seats(finished, self.seats.measures)
        return standings(self.seats, with_dead, list(self.metrics.values()), matchups.strengths(self.seats))

    def ranked(self, group: str) -> list[Standing]:
        """By the worse end of the interval, so that two lucky games do not top the table."""
        rows = [(row, row.metrics.get(self.ranks_by.name)) for row in self.standings if row.group == group]
        sign = self.ranks_by.sign
        known = [
            (row, (found.low is None, -min(sign * (found.low or 0), sign * (found.high or 0)), -sign * found.value))
            for row, found in rows
            if found
        ]
        return [row for row, _ in sorted(known, key=lambda entry: entry[1])]

    def own(self, group: str) -> Standing | None:
        return next((row for row in self.ranked(group) if row.policy == self.highlight), None)

    @cached_property
    def featured(self) -> list[str]:
        """The highlighted policy, then the best of the others."""
        others = [row.policy for row in self.ranked(ALL) if row.policy != self.highlight]
        return [*([self.highlight] if self.own(ALL) else []), *others][:FEATURED]

    @cached_property
    def head_to_head(self) -> dict[tuple[str, str], Estimate]:
        return matchups.head_to_head(self.seats, self.featured)

    @cached_property
    def loses_to(self) -> list[matchups.Deficit]:
        return matchups.deficits(self.seats, self.highlight)

    @property
    def has_winners(self) -> bool:
        """The game names them, and often enough that a count of wins is fair."""
        return self.seats.names_winner and WIN_RATE.name in self.metrics

    @cached_property
    def splits(self) -> list[Split]:
        return splits(self.seats, self.highlight, self.ranks_by, has_winners=self.has_winners)

    @cached_property
    def contrasts(self) -> list[Contrast]:
        return contrasts(self.seats, self.highlight, self.splits, self.metrics)

    @cached_property
    def behind_the_contrast(self) -> leads.Gap | None:
        """The behaviour that differs most clearly between its clearest split and its other games."""
        if not self.contrasts:
            return None
        ours = self.seats.of(self.highlight)
        inside = self.contrasts[0].split.part.seats
        behaviours = [metric for metric in self.metrics.values() if not metric.is_outcome]
        gaps = leads.gaps_between(self.seats, behaviours, ours & inside, ours & ~inside)
        return next(iter(leads.discoveries(gaps)), None)

    def contrast_of(self, split: Split) -> Contrast | None:
        return next((contrast for contrast in self.contrasts if contrast.split is split), None)

    @cached_property
    def played(self) -> Played:
        return Played.of(self.seats.episodes)

    @cached_property
    def assumed(self) -> list[str]:
        return assumptions(self.episodes.usable)

    @cached_property
    def teammates(self) -> list[matchups.Teammate]:
        return matchups.teammates(self.seats, self.highlight, self.ranks_by)

    @cached_property
    def histograms(self) -> dict[str, list[tuple[float, float]]]:
        return scores.histograms(self.seats, self.featured) if "score" in self.metrics else {}

    @cached_property
    def benchmark(self) -> scores.Benchmark | None:
        return scores.benchmark(self.seats, self.highlight) if "score" in self.metrics else None

    @cached_property
    def _gaps_to_the_field(self) -> list[leads.Gap]:
        return leads.gaps_to_the_field(self.seats, self.highlight, list(self.metrics.values()))

    @cached_property
    def against_the_field(self) -> list[leads.Gap]:
        """Its strengths and weaknesses."""
        return leads.discoveries(self._gaps_to_the_field)

    @cached_property
    def too_skewed(self) -> list[str]:
        return leads.too_skewed(self._gaps_to_the_field)

    @cached_property
    def leaders(self) -> dict[str, list[str]]:
        return {group: leads.leaders(self.seats, self.highlight, group, self.ranks_by) for group in self.seats.groups}

    @cached_property
    def leads(self) -> list[leads.Lead]:
        return list(leads.find_leads(self.seats, self.highlight, list(self.metrics.values())))

    @cached_property
    def shortlist(self) -> list[Pick]:
        return shortlist(self.episodes.episodes, self.highlight, self.warehouse, self.reasons)

    @cached_property
    def causes(self) -> list[failures.Cause]:
        return failures.causes(self.episodes.episodes)

    @cached_property
    def whose_fault(self) -> str | None:
        return failures.whose_fault(self.episodes.episodes, self.highlight)

    @cached_property
    def errors(self) -> list[Errors]:
        """The highlighted policy's, then those of our other policies."""
        return errors_of_ours(self.episodes.episodes, self.highlight)

    def to_json(self) -> dict[str, Any]:
        return {
            "game": self.game,
            "highlight": self.highlight,
            "episodes": self.accounting.to_json(),
            "policies": [asdict(row) for row in self.standings],
            "failures": [asdict(cause) for cause in self.causes],
            "errors": [asdict(errors) for errors in self.errors],
            "concerns": list(map(asdict, self.concerns)),
            "cautions": self.cautions,
            "assumed": self.assumed,
            "ranked_by": self.ranks_by.name,
            "loses_to": [{"policy": d.rival, **asdict(d.share), "beyond_chance": d.is_clear} for d in self.loses_to],
            "splits": [split.to_json() | {"beyond_chance": bool(self.contrast_of(split))} for split in self.splits],
            "played": self.played.to_json(),
            "against_the_field": [asdict(found) for found in self.against_the_field],
            "needs_more_games": self.too_skewed,
            "leaders": self.leaders,
            "head_to_head": [{"policy": a, "against": b, **asdict(e)} for (a, b), e in self.head_to_head.items()],
            "teammates": [asdict(mate) for mate in self.teammates],
            "benchmark": self.benchmark and asdict(self.benchmark),
            "watch": [asdict(pick) for pick in self.shortlist],
        }


def survey(
    episodes: EpisodeSet,
    *,
    highlight: str | None = None,
    source: EventSource | None = None,
    extra_metrics: Sequence[str] = (),
    reasons: Mapping[str, str] | None = None,
) -> Survey:
    require_usable(episodes)
    usable = episodes.usable
    found = measure(episodes, extra_metrics, source or EventSource())
    game = one_game(episodes)
    ordered = _target_first(found.metrics, game, usable)
    if episodes.distorts_wins:
        ordered = [metric for metric in ordered if metric.name not in OF_THE_WINNER]
    if game.roles and not extra_metrics:  # roles score differently, so who outscores whom says little
        ordered = [metric for metric in ordered if metric.name != OUTSCORED_SHARE.name or metric is ordered[0]]
    metrics, measures = _scores_by_era(meaningful(ordered, usable), found.measures, usable)
    policy = subject(episodes, highlight)
    seats = Seats(usable, measures)
    concerns = [*episodes.concerns(), *notes("coverage", found.cautions)]
    concerns += concerns_about(seats, policy)
    played = _games_played(episodes)
    tied = [other for other, games in played.items() if games == played[policy] and other != policy]
    if tied and not highlight:
        text = f"This is about {policy}, but {listing(tied, 3)} played as many games. Name yours with --highlight."
        concerns.append(Concern("unclear_subject", text))
    return Survey(episodes, policy, metrics, seats, concerns, found.warehouse, reasons or {})


def _target_first(metrics: dict[str, Metric], game: Game, episodes: Sequence[Episode]) -> list[Metric]:
    """A target that needs events, or that only one role has, gives way to the game's result."""
    traits = game.traits(episodes)
    names = [game.default_target(traits), "win_rate" if traits.names_winner else "score"]
    first = next(
        metrics[name] for name in names if metrics.get(name) in game.metrics(traits) and not metrics[name].roles
    )
    return [first, *(metric for metric in metrics.values() if metric != first)]


def of_game_version(episodes: EpisodeSet, version: str) -> EpisodeSet:
    versions = {episode.game_version for episode in episodes.episodes}
    if version not in versions:
        raise InputError(f"No episode is of game version {version}. There are {listing(filter(None, versions))}.")
    kept = (e if e.game_version == version else e.excluding("other_game_version") for e in episodes.episodes)
    return replace(episodes, episodes=tuple(kept))


def subject(episodes: EpisodeSet, typed: str | None) -> str:
    """The named policy, or else the one that played in the most episodes."""
    if typed:
        return episodes.pick(typed)
    return _games_played(episodes).most_common(1)[0][0]


def _games_played(episodes: EpisodeSet) -> Counter[str]:
    return Counter(p for episode in episodes.usable for p in dict.fromkeys(seat.policy for seat in episode.seats))


def meaningful(metrics: Iterable[Metric], episodes: Sequence[Episode]) -> list[Metric]:
    """Without those that compare scores, in a game where no rival is ever outscored."""
    if any(seat.result for episode in episodes for seat in episode.seats):
        return list(metrics)
    contested = any(len(e.side_scores) > 1 and any(seat.win for seat in e.seats) for e in episodes)
    return [metric for metric in metrics if contested or metric.name not in (TOP_SCORE.name, OUTSCORED_SHARE.name)]


def _scores_by_era(
    metrics: list[Metric], measures: Mapping[str, Measure], episodes: Sequence[Episode]
) -> tuple[dict[str, Metric], dict[str, Measure]]:
    """Scores under different rules are different numbers, so each era gets a metric of its own."""

    def within(era: str) -> Measure:
        return lambda sheet, seat: measures["score"](sheet, seat) if sheet.scoring == era else None

    eras = sorted({episode.scoring for episode in episodes if episode.scoring})
    by_era = {f"score ({era})": within(era) for era in eras}
    split: dict[str, Metric] = {}
    for metric in metrics:
        names = by_era if metric.name == "score" and len(eras) > 1 else [metric.name]
        split |= {name: replace(metric, name=name) for name in names}
    return split, {**measures, **by_era}
