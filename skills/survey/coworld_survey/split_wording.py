"""A policy's splits in plain words, for the terminal and the page alike."""

from dataclasses import dataclass

import numpy as np

from coworld_shared.estimator import Mask
from coworld_shared.games.metrics import DRAW_RATE, OUTSCORED_SHARE, WIN_RATE
from coworld_shared.words import count
from coworld_survey.contrasts import Contrast
from coworld_survey.phrases import named
from coworld_survey.splits import By, Part, Split, record_of, result_of
from coworld_survey.survey import Survey

_HEADINGS: dict[By, str] = {"rival": "rival", "side": "side", "slot": "slot", "game_version": "game version"}
_WHERE: dict[By, str] = {"rival": "against", "side": "as", "slot": "in slot", "game_version": "on game version"}
_ELSEWHERE: dict[By, str] = {
    "rival": "in its other games",
    "side": "on the other sides",
    "slot": "in the other slots",
    "game_version": "on the other versions",
}
_TEXT_SPLITS = 10


@dataclass(frozen=True)
class Table:
    heading: str
    rows: list[Split]


_FEWEST_GAMES = 5


def tables(survey: Survey) -> list[Table]:
    """One for each way of dividing the games into two parts or more. Rivals are in order, the hardest first."""
    ours = survey.seats.of(survey.highlight)
    found = []
    for by, heading in _HEADINGS.items():
        rows = [split for split in survey.splits if split.part.by == by]
        if by == "rival":
            rows.sort(key=lambda split: _merit(survey, split))
        if len(rows) > 1 and any((ours & ~split.part.seats).any() for split in rows):
            found.append(Table(heading, rows))
    return found


def _merit(survey: Survey, split: Split) -> float:
    if split.record and split.record.total:
        return (split.record.wins + split.record.draws / 2) / split.record.total
    return survey.ranks_by.sign * split.result.value if split.result else float("inf")


def label(part: Part) -> str:
    return f"slot {part.value}" if part.by == "slot" else str(part.value)


def key(survey: Survey) -> str:
    """What the figures of the tables are."""
    if not survey.has_winners:
        return f"Its {survey.ranks_by.label} in each part of its games"
    is_on_several_sides = any(split.record and split.record.total > split.games for split in survey.splits)
    once = ", counting a game once for each side that it was on" if is_on_several_sides else ""
    return f"Its record, as wins-draws-losses{once}"


def record_lines(survey: Survey) -> list[str]:
    def cell(split: Split) -> str:
        value = survey.ranks_by.show(split.result.value if split.result else None)
        figure = split.record or f"{value} in {count(split.games, 'game')}"
        return f"{label(split.part)} ({figure})"

    lines = []
    for table in tables(survey):
        hidden = len(table.rows) - _TEXT_SPLITS
        cut = f", and {hidden} more on the page and in --json" if hidden > 0 else ""
        lines.append(f"  By {table.heading}: {', '.join(map(cell, table.rows[:_TEXT_SPLITS]))}{cut}.")
    return ["", f"{key(survey)}:", *lines] if lines else []


def fixed_seating(survey: Survey) -> str:
    """A sentence to follow a claim about rivals, if the policy never changed sides or slots. Otherwise nothing."""
    for by in ("side", "slot"):
        parts = [split.part for split in survey.splits if split.part.by == by]
        if len(parts) == 1:
            return f" It always played {_where(parts[0])}, so the cause may be that {by} and not the rival."
    return ""


def claim(survey: Survey, contrast: Contrast) -> str:
    """Such as `It does worse as blue than as red: 1-22-37 against 37-22-1 (wins-draws-losses).`"""
    part = contrast.split.part
    if contrast.metric.name == DRAW_RATE.name:
        does = "draws more often" if contrast.sign > 0 else "draws less often"
    else:
        does = "does better" if contrast.sign == contrast.metric.sign else "does worse"
    figures = _figures(survey, contrast, survey.seats.of(survey.highlight))
    return f"It {does} {_where(part)} than {_elsewhere(survey, part)}: {figures}."


def _where(part: Part) -> str:
    if part.by == "side" and str(part.value).isdigit():
        return f"on team {part.value}"
    return f"{_WHERE[part.by]} {part.value}"


def _elsewhere(survey: Survey, part: Part) -> str:
    """The rest of its games, by their own name if they are just one other split."""
    ours = survey.seats.of(survey.highlight)
    rest = ours & ~part.seats
    others = [split.part for split in survey.splits if split.part.by == part.by and split.part is not part]
    if len(others) == 1 and (rest == ours & others[0].seats).all():
        return _where(others[0])
    return _ELSEWHERE[part.by]


def _figures(survey: Survey, contrast: Contrast, among: Mask) -> str:
    metric = contrast.metric
    halves = (among & contrast.split.part.seats, among & ~contrast.split.part.seats)
    if survey.has_winners and metric.name in (WIN_RATE.name, DRAW_RATE.name):
        inside, outside = (record_of(survey.seats, half) for half in halves)
        once = ", once for each side that it was on" if inside.total > contrast.split.games else ""
        return f"{inside} against {outside} (wins-draws-losses{once})"
    results = (result_of(survey.seats, metric, half) for half in halves)
    here, there = (metric.show(result.value if result else None) for result in results)
    if metric.name == OUTSCORED_SHARE.name:
        return f"it outscores {here} of its rivals, against {there}"
    return f"its {metric.label} is {here}, against {there}"


def remarks(survey: Survey, contrast: Contrast) -> list[str]:
    """What else is different in that split, which may point at the cause."""
    return [*_own_behaviour(survey, contrast), *_shared_by_others(survey, contrast)]


def _own_behaviour(survey: Survey, contrast: Contrast) -> list[str]:
    gap = survey.behind_the_contrast
    if gap is None or contrast is not survey.contrasts[0]:
        return []
    show = survey.metrics[gap.metric].show
    figures = f"{named(gap.metric, gap.group)} is {show(gap.value)}, against {show(gap.other)} elsewhere"
    return [f"{_opening(_where(contrast.split.part))}, {figures}."]


def _shared_by_others(survey: Survey, contrast: Contrast) -> list[str]:
    """Said when the other policies' gap points the same way, and is at least half as large.

    Only games without ours count, since in ours a rival's gap is only our own, mirrored.
    """
    part = contrast.split.part
    ours = survey.seats.of(survey.highlight)
    own = _gap(survey, contrast, ours)
    theirs = _gap(survey, contrast, ~np.isin(survey.seats.episode, survey.seats.episode[ours]))
    if part.by == "rival" or not own or theirs / own < 0.5:
        return []
    return [f"Other policies show a similar gap {_where(part)}, so the cause may be the game and not the policy."]


def _gap(survey: Survey, contrast: Contrast, among: Mask) -> float:
    inside = result_of(survey.seats, contrast.metric, among & contrast.split.part.seats)
    outside = result_of(survey.seats, contrast.metric, among & ~contrast.split.part.seats)
    if not (inside and outside) or min(inside.episodes, outside.episodes) < _FEWEST_GAMES:
        return 0.0
    return inside.value - outside.value


def _opening(words: str) -> str:
    return words[0].upper() + words[1:]
