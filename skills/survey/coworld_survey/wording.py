"""A survey in plain words, for the terminal and the page alike."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from coworld_shared.estimator import ALL
from coworld_shared.games.metrics import DRAW_RATE, OUTSCORED_SHARE
from coworld_shared.metric import Estimate, Metric
from coworld_shared.pages import render
from coworld_shared.policy import PolicyRef
from coworld_shared.terminal import table
from coworld_shared.words import count, listing
from coworld_survey import split_wording
from coworld_survey.leads import FEWEST_EPISODES, Gap, Lead
from coworld_survey.matchups import Deficit
from coworld_survey.phrases import does, named
from coworld_survey.shortlist import link_to
from coworld_survey.standings import Standing
from coworld_survey.survey import Survey

_TEXT_ROWS = 10
_TEXT_LEADS = 5
_TEXT_CONTRASTS = 4
_NAMED = 3
_KEPT_LETTERS = 4
_TABLE_METRICS = 3


@dataclass(frozen=True)
class Listed:
    """A sentence that names the first few of some things. A page folds the `rest` under it."""

    opening: str
    things: tuple[str, ...] = ()
    most: int = _NAMED
    closing: str = ""

    @property
    def first(self) -> str:
        return f"{self.opening}{'; '.join(self.things[: self.most])}.{self.closing}"

    @property
    def rest(self) -> tuple[str, ...]:
        return self.things[self.most :]

    def __str__(self) -> str:
        return self.first + (f" The page has {len(self.rest)} more." if self.rest else "")


def headline(survey: Survey) -> str:
    sentence = how_it_did(survey, survey.highlight)
    if survey.contrasts:
        return f"{sentence} {split_wording.claim(survey, survey.contrasts[0])}"
    for word, sign in (("weakness", -1), ("strength", 1)):
        for gap in (gap for gap in _flagged(survey, sign) if not survey.metrics[gap.metric].is_outcome):
            what = does(survey.metrics[gap.metric], gap.sign, gap.group)
            return f"{sentence} Its clearest {word}, against {_others(survey)}: {what}."
    return sentence


def how_it_did(survey: Survey, policy: str) -> str:
    metric = survey.ranks_by
    own = next((row for row in survey.ranked(ALL) if row.policy == policy), None)
    if own is None:
        return f"{policy} has no usable game here."
    value = metric.show(own.metrics[metric.name].value)
    did = f"has a mean {metric.label} of {value} in"
    if metric.name == "win_rate" and survey.seats.names_winner:
        draws = own.metrics[DRAW_RATE.name].value
        did = f"wins {value}{f' and draws {metric.show(draws)}' if draws else ''} of"
    elif metric.name == OUTSCORED_SHARE.name:
        did = f"outscores {value} of its rivals in"
    elif metric.name == "score":
        did = f"scores {value} on average in"
    seats = f"{own.seats:,} seats in " if own.seats > own.episodes else ""
    return f"{policy} {did} its {seats}{count(own.episodes, 'game')}."


def _others(survey: Survey) -> str:
    return "its teammates" if survey.seats.one_team else "the rest of the field"


def findings(survey: Survey) -> list[Listed]:
    """What follows the headline, in order."""
    return [
        *_other_contrasts(survey),
        *_strengths_and_weaknesses(survey),
        *_losing_matchups(survey),
        *_undecided(survey),
    ]


def _undecided(survey: Survey) -> list[Listed]:
    if not survey.too_skewed:
        return []
    metrics = listing(survey.too_skewed, _NAMED)
    return [Listed(f"It takes more games to judge {metrics}, where a few unusual games can sway the average")]


def _other_contrasts(survey: Survey) -> list[Listed]:
    """The headline has the first claim, so only its remarks are here."""
    lines = []
    for place, contrast in enumerate(survey.contrasts[:_TEXT_CONTRASTS]):
        sentences = [split_wording.claim(survey, contrast)] if place else []
        sentences += split_wording.remarks(survey, contrast)
        if sentences:
            lines.append(Listed(" ".join(sentences).removesuffix(".")))
    rest = tuple(split_wording.claim(survey, contrast) for contrast in survey.contrasts[_TEXT_CONTRASTS:])
    if rest:
        lines.append(Listed("Other parts of its games stand out too", rest, most=0))
    return lines


def _strengths_and_weaknesses(survey: Survey) -> list[Listed]:
    def describe(found: Gap) -> str:
        metric = survey.metrics[found.metric]
        figures = f"{metric.name} {metric.show(found.value)} against {metric.show(found.other)}"
        return f"{does(metric, found.sign, found.group)} ({figures})"

    others = _others(survey)
    sides = {"Worse": _flagged(survey, -1), "Better": _flagged(survey, 1)}
    lines = [Listed(f"{word} than {others}: ", tuple(map(describe, gaps))) for word, gaps in sides.items() if gaps]
    has_a_finding = survey.contrasts or any(deficit.is_clear for deficit in survey.loses_to)
    if lines or has_a_finding or len(survey.seats.policies) < 2:
        return lines
    if all(own.episodes < FEWEST_EPISODES for group in survey.seats.groups if (own := survey.own(group))):
        each = "" if survey.seats.groups == [ALL] else " in one role"
        needed = f"that takes at least {FEWEST_EPISODES}{each}"
        return [Listed(f"These are too few games to show a strength or weakness: {needed}")]
    return [Listed(f"These games show no clear strength or weakness against {others}")]


def _losing_matchups(survey: Survey) -> list[Listed]:
    """A rival is named only if the gap is beyond chance. Among equals, a policy is behind about half of them."""

    def describe(deficit: Deficit) -> str:
        return f"{deficit.rival} ({DRAW_RATE.show(deficit.share.value)} in {count(deficit.share.episodes, 'game')})"

    clear = tuple(describe(deficit) for deficit in survey.loses_to if deficit.is_clear)
    unclear = len(survey.loses_to) - len(clear)
    lines = []
    if clear:
        verb = "loses to" if survey.seats.names_winner else "is outscored by"
        key = " Each figure is its share of the games between them, with a draw as half."
        if not any(contrast.split.part.by == "rival" for contrast in survey.contrasts):
            key += split_wording.fixed_seating(survey)
        lines.append(Listed(f"It {verb} ", clear, 5, key))
    if unclear:
        rivals = count(unclear, "other rival" if clear else "rival")
        gaps = "that gap" if unclear == 1 else "any one of those gaps"
        lines.append(Listed(f"It is behind {rivals}, but {gaps} could be chance"))
    return lines


def age(survey: Survey) -> str:
    return survey.played.in_words(datetime.now(UTC))


def no_leads(survey: Survey) -> str:
    """Leads are not against the same others as strengths are, so it says whom they are against."""
    games = "its wins from its losses" if survey.seats.names_winner else "its better games from its worse"
    tried = [name for name, metric in survey.metrics.items() if not (metric.is_outcome or metric.counts_dead_games)]
    if not tried:
        return "These games measure no behaviour, only who won."
    scope = f"Of what was measured ({listing(tried, 3)}), nothing clearly tells"
    if not leaders(survey):
        nobody = " No other policy here is ahead of it." if len(survey.seats.policies) > 1 else ""
        return f"{scope} {games}.{nobody if survey.own(ALL) else ''}"
    return f"{scope} it from {leaders_name(survey)} ({leaders(survey)}), nor {games}."


def leaders_name(survey: Survey) -> str:
    return "its teammates" if survey.seats.one_team else "the leaders"


def _flagged(survey: Survey, sign: int) -> list[Gap]:
    """Strengths or weaknesses, the clearest first, and each metric in its clearest role only."""
    clearest: dict[str, Gap] = {}
    for found in survey.against_the_field:
        if found.sign * survey.metrics[found.metric].sign == sign:
            clearest.setdefault(found.metric, found)
    return list(clearest.values())


def lead_facts(survey: Survey, number: int, lead: Lead) -> dict[str, Any]:
    """A lead as a sentence, and as the fields that `experiment new` starts from."""
    found, metric = lead.gap, survey.metrics[lead.gap.metric]
    good, bad = ("wins", "losses") if survey.seats.names_winner else ("better games", "worse games")
    values = metric.show(found.value), metric.show(found.other)
    if lead.kind == "leaders":
        others = leaders_name(survey)
        sentence = f"{named(found.metric, found.group)} is {values[0]} for {lead.policy}, and {values[1]} for {others}."
        goes_against_winning = lead.with_winning == -metric.sign  # then these games do not show which end is good
        if metric.better != "neither" and not goes_against_winning:
            which = "a strength" if found.sign == metric.sign else "a weakness"
            sentence += f" So {does(metric, found.sign)}, which is {which}."
    else:
        rest = f"{bad} and draws" if survey.seats.has_draws else bad
        sentence = f"{named(found.metric, found.group)} is {values[0]} in its {good}, and {values[1]} in its {rest}."
    success = survey.seats.success
    link = {1: f"More of it goes with {success}.", -1: f"Less of it goes with {success}."}
    return asdict(found) | {
        "number": number,
        "kind": lead.kind,
        "policy": lead.policy,
        "against": survey.leaders[found.group] if lead.kind == "leaders" else bad,
        "direction": "higher" if found.sign > 0 else "lower",
        "with_winning": lead.with_winning,
        "exploratory": True,
        "sentence": sentence,
        "link_to_winning": link.get(lead.with_winning, f"It has no clear link to {success} here."),
    }


def leaders(survey: Survey) -> str:
    return "; ".join(
        listing(names) + ("" if group == ALL else f" as {group}")
        for group, names in survey.leaders.items()
        if names and survey.own(group)
    )


def all_leads(survey: Survey) -> list[dict[str, Any]]:
    return [lead_facts(survey, number, lead) for number, lead in enumerate(survey.leads, 1)]


def columns(survey: Survey, group: str) -> list[Metric]:
    """The metrics that some policy has in this group. A role's own are shown under that role only."""
    measured = {name for row in survey.ranked(group) for name in row.metrics}
    if not survey.seats.names_winner:
        measured.discard("win_rate")  # it is only the best score
    return [m for m in survey.metrics.values() if m.name in measured and (group != ALL or not m.roles)]


def main_columns(survey: Survey, group: str) -> list[Metric]:
    """After the ranking metric: any draws, the score, and two of the game's own that vary, if there are such."""
    others = [metric for metric in columns(survey, group) if metric != survey.ranks_by and not metric.counts_dead_games]
    draws = (row.metrics.get(DRAW_RATE.name) for row in survey.ranked(group))
    is_drawn = any(share.value for share in draws if share)
    plain = [metric for metric in others if metric.name not in (DRAW_RATE.name, OUTSCORED_SHARE.name)]

    def is_constant(metric: Metric) -> bool:
        return len({row.metrics[metric.name].value for row in survey.ranked(group) if metric.name in row.metrics}) < 2

    plain.sort(key=lambda metric: (metric.name != "score", is_constant(metric), metric.better == "neither"))
    return [*(metric for metric in others if is_drawn and metric.name == DRAW_RATE.name), *plain[:_TABLE_METRICS]]


def top(survey: Survey, group: str, most: int) -> list[Standing]:
    return [row for place, row in enumerate(survey.ranked(group)) if place < most or row.policy == survey.highlight]


def _cell(metric: Metric, found: Estimate | None) -> str:
    if found is None or found.low is None:
        return metric.show(found.value if found else None)
    return f"{metric.show(found.value)} ({metric.show(found.low)} to {metric.show(found.high)})"


def benchmark_lines(survey: Survey) -> list[str]:
    if (b := survey.benchmark) is None:
        return []
    show = survey.metrics["score"].show
    own = survey.own(ALL)
    # The tables weigh each seat, and the benchmark each game. A page gives one mean.
    mean = own.metrics["score"].value if own and "score" in own.metrics else b.mean
    spread = f"mean {show(mean)}; game by game, median {show(b.median)}, from {show(b.minimum)} to {show(b.maximum)}"
    if b.with_rivals:
        places = f"First alone in {b.first_alone} and tied for first in {b.tied_for_first}"
        best = f"each game's best averaged {show(b.mean_of_best)}"
        lines = [f"Its score: {spread}; {best}. {places} of {count(b.with_rivals, 'game')}."]
    elif survey.seats.one_team:
        lines = [f"Its team's score: {spread}."]
    else:
        lines = [f"Its score: {spread}."]
    if b.tail:
        lines.append(
            f"Mean and median disagree because of {listing(f'{id_} ({show(score)})' for id_, score in b.tail)}."
        )
    return lines


def _errors(survey: Survey) -> list[str]:
    highlighted, *others = survey.errors
    faulty = [errors for errors in others if errors.kinds]
    lines = [line for errors in [highlighted, *faulty[:_NAMED]] for line in errors.text()]
    if len(faulty) > _NAMED:
        lines.append(f"... and errors of {len(faulty) - _NAMED} more of our policies, on the page and in --json.")
    return lines


def text(survey: Survey) -> list[str]:
    lines = [
        headline(survey),
        *map(str, findings(survey)),
        f"Episodes: {survey.accounting}",
        age(survey),
    ]
    lines += [*map(str, survey.causes), *filter(None, [survey.whose_fault])]
    lines += _errors(survey)
    lines += [f"Caution: {caution}" for caution in survey.cautions]
    lines += [f"Assumed: {line}" for line in survey.assumed] + benchmark_lines(survey)
    lines += split_wording.record_lines(survey)
    lines += ["", f"Rows are sorted by the worse end of the 95% interval of {survey.ranks_by.name}, in brackets."]
    for group in survey.seats.groups:
        rows = top(survey, group, _TEXT_ROWS)
        shown_metrics = [survey.ranks_by, *main_columns(survey, group)]
        cells = [
            [row.policy, row.episodes, *(_cell(m, row.metrics.get(m.name)) for m in shown_metrics)] for row in rows
        ]
        lines += [
            "",
            *table(["policy" if group == ALL else f"as {group}", "games", *(m.name for m in shown_metrics)], cells),
        ]
        if hidden := len(survey.ranked(group)) - len(rows):
            lines.append(f"... and {hidden} more, on the page and in --json.")
    found = all_leads(survey)
    kept = [lead for kind in ("leaders", "wins") for lead in [f for f in found if f["kind"] == kind][:_TEXT_LEADS]]
    others = leaders_name(survey).capitalize()
    against = f"{others}: {leaders(survey)}." if leaders(survey) else "No other policy here is ahead of it."
    lines += ["", f"Leads (exploratory). {against}" if found else f"Leads: none. {no_leads(survey)}"]
    lines += [f"  {lead['number']}. {lead['sentence']} {lead['link_to_winning']}" for lead in kept]
    if len(kept) < len(found):
        lines.append(f"  ... and {len(found) - len(kept)} more, on the page and in --json.")
    return lines


def name_in_two(policy: str) -> tuple[str, str]:
    """The start of a label, which a narrow place may cut short, and its end with the version, which it must keep."""
    name = PolicyRef.parse(policy).name
    cut = max(0, len(name) - _KEPT_LETTERS)
    return policy[:cut], policy[cut:]


def page(survey: Survey, title: str | None, viewers: dict[str, str], no_viewer: dict[str, str]) -> str:
    """By episode id, `viewers` are links to the replay viewer, and `no_viewer` says why a game has none."""
    return render(
        Path(__file__).parent / "pages" / "survey.html.j2",
        title=title or f"Survey of {survey.game}",
        viewers=viewers,
        no_viewer=no_viewer,
        split_wording=split_wording,
        **page_context(survey),
    )


def page_context(survey: Survey) -> dict[str, Any]:
    episodes = {episode.id: episode for episode in survey.episodes.episodes}
    helpers = (
        headline,
        findings,
        age,
        all_leads,
        columns,
        main_columns,
        top,
        benchmark_lines,
        link_to,
        leaders,
        leaders_name,
        no_leads,
        name_in_two,
    )
    return {"survey": survey, "episodes": episodes} | {helper.__name__: helper for helper in helpers}
