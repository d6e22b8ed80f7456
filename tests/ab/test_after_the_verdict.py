"""From a made-up comparison to who won, who lost and the test that settles it: see docs/evidence.md."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from coworld_ab.comparison import AuthorsWords, Comparison, Delta, Needed, to_json
from coworld_ab.question import Question
from coworld_ab.reporting.retest import Origin, fresh_test
from coworld_ab.stored.journaling import with_figures, with_verdict
from coworld_shared.concerns import Concern
from coworld_shared.journal import Entry, Retest
from coworld_shared.metric import Metric

METRICS = {
    "win_rate": Metric("win_rate", "", "rate"),
    "score": Metric("score", ""),
    "damage": Metric("damage", "", better="lower"),
}
ASKED = Question("p:v1", "p:v2", league="Duel", num=40)
OPEN = replace(ASKED, num=50, until_decided=True, fresh=True)
ENTRY = Entry(id="", kind="ab", at=datetime(2026, 1, 1, tzinfo=UTC), question="", finished=False)


def delta(metric, diff=2, verdict="improved", group="all"):
    return Delta(metric, group, 10, 10 + diff, diff, diff - 1, diff + 1, 60, 30, None, verdict)


def result(*codes, target="win_rate", diff=2, verdict="improved", **facts):
    """A code is followed by the step that it blocks, unless that is `best`."""
    concerns = [Concern(code, code, step or "best", code) for code, _, step in (each.partition(" ") for each in codes)]
    found = Comparison(verdict, target, "p:v1", "p:v2", {}, [delta(target, diff, verdict)], METRICS, True, None)
    return replace(found, ruled=verdict, se=0.5, **facts).with_concerns(*concerns)


@pytest.mark.parametrize(
    ("code", "flags"),
    [
        ("changed_config", {"overrides": {"ticks": 5}}),
        ("other_variant", {"variant": "large"}),
        ("self_play", {"seating": "self-play", "seats": 4, "opponents": ("p:v2",)}),
        ("other_seating submission", {"seating": "solo", "seats": 2}),
        ("picked_opponents submission", {"opponents": ("x:v1",), "top": 2}),
        ("excluded_opponents submission", {"exclude": ("x",)}),
        ("exploratory", {"accept_mismatch": True, "more_candidates": ("p:v3",), "candidate": "p", "baseline": "q"}),
    ],
)
def test_the_next_test_leaves_out_only_what_blocked_the_gain(code, flags):
    test = fresh_test(result(code), Origin(replace(ASKED, **flags), budget=70, price=2, in_league="p:v0"))
    assert (test.question, test.budget) == (ASKED, 70)
    assert test.cost.startswith("It plays up to 80 episodes. Cost: about 160 credits")


@pytest.mark.parametrize(
    ("found", "asked"),
    [
        (result(), ASKED),
        (result("other_player submission"), ASKED),
        (result("exploratory", verdict="inconclusive"), ASKED),
        (result("exploratory", "unnamed_version"), ASKED),
        (result("exploratory"), replace(ASKED, league=None)),
    ],
    ids=["clean", "no games would help", "no gain", "no version", "no league"],
)
def test_when_there_is_no_next_test(found, asked):
    assert fresh_test(found, Origin(asked)) is None


def test_a_division_says_where_to_play_as_well_as_a_league():
    asked = replace(ASKED, league=None, division="Open")
    assert fresh_test(result("exploratory"), Origin(asked)).question == asked


@pytest.mark.parametrize(("in_league", "baseline"), [("p:v0", "p:v0"), (None, "p:v1"), ("p:v2", "p:v1")])
def test_a_gain_against_saved_games_is_played_afresh_against_our_champion(in_league, baseline):
    """6.1 * 0.5 / 0.2² is 76 games in each arm, and 152 cost 243.2."""
    origin = Origin(replace(OPEN, lift=0.2, fresh=False), price=1.6, in_league=in_league)
    test = fresh_test(result("saved_games submission"), origin)
    assert (test.question, test.budget) == (replace(OPEN, lift=0.2, baseline=baseline), 250)


@pytest.mark.parametrize(
    ("code", "flags", "lift"),
    [
        ("forced_role", {"role": "imposter", "lift": 0.4}, 0.1),
        ("head_to_head", {"head_to_head": True, "lift": 0.4}, 0.2),
        ("head_to_head", {"head_to_head": True, "margin": 0.1, "paired": 7}, 0.075),
    ],
)
def test_the_lift_shrinks_to_what_the_leagues_games_would_show(code, flags, lift):
    test = fresh_test(result(code, role_share=0.25), Origin(replace(ASKED, **flags)))
    assert test.question == replace(OPEN, lift=lift)


def test_a_gain_in_another_metric_is_judged_next_by_the_outcome():
    asked = replace(OPEN, target="damage", better="lower", clip=(0, 9), lift=3)
    found = result("no_gain_in_outcome", target="damage")
    assert fresh_test(found, Origin(asked)).question == replace(OPEN, lift=0.15)
    no_winner = replace(found, metrics={"damage": METRICS["damage"]})
    assert fresh_test(no_winner, Origin(asked)).question == replace(OPEN, until_decided=False, fresh=False)


@pytest.mark.parametrize(("target", "typed", "diff"), [("damage", "damage", -1), ("score", "", 1)])
def test_games_on_disk_are_followed_by_an_open_run_for_the_gain_that_they_showed(target, typed, diff):
    """60 and 30 games are as 40 each, so the variances sum to 40 * 0.5². That takes 6.1 * 10 games in each arm."""
    found = result("exploratory", target=target, diff=diff)
    test = fresh_test(found, Origin(replace(ASKED, target=typed), is_a_run=False))
    assert (test.question, test.budget) == (replace(OPEN, target=typed, lift=1), 130)
    assert "about 122 episodes" in test.cost


@pytest.mark.parametrize(
    ("codes", "losers"),
    [
        (["regressed"], ["p:v2"]),
        (["regressed", "failed_guard", "picked_opponents submission"], ["p:v2"]),
        (["regressed", "saved_games submission"], []),
        (["regressed", "forced_role"], []),
        (["no_gain"], []),
    ],
)
def test_a_loss_counts_only_in_fresh_games_in_which_a_gain_would_have(codes, losers):
    entry = with_verdict(ENTRY, [result(*codes, verdict="regressed")], Origin(ASKED))
    assert (entry.finished, entry.verdict, entry.winner, entry.losers) == (True, "regressed", None, losers)


@pytest.mark.parametrize(
    ("codes", "winner", "has_a_retest"),
    [
        ([], "p:v2", False),
        (["picked_opponents submission"], "p:v2", True),
        (["changed_config"], None, True),
        (["changed_config", "failed_guard"], None, False),
    ],
)
def test_a_gain_is_offered_another_test_only_if_other_games_are_all_that_it_lacks(codes, winner, has_a_retest):
    entry = with_verdict(ENTRY, [result(*codes)], Origin(ASKED))
    assert (entry.winner, entry.retest is not None) == (winner, has_a_retest)


@pytest.mark.parametrize(("division", "terms"), [("Open", ["--division", "Open"]), ("div_1", []), (None, [])])
def test_a_rehearsal_is_followed_by_the_same_question_without_the_sandboxs_ids(division, terms):
    field = [result("rehearsal")]
    entry = with_verdict(with_figures(ENTRY, field, AuthorsWords()), field, Origin(replace(ASKED, division=division)))
    assert (entry.winner, entry.retest, entry.terms) == (None, Retest("p:v1"), ["-n", "40", *terms])


def test_the_journal_signs_a_gain_so_that_more_is_better():
    entry = with_figures(ENTRY, [result(target="damage", diff=-3), result(deltas=[])], AuthorsWords())
    assert [(each.gain, each.low, each.high) for each in entry.results] == [(3, 2, 4), (None, None, None)]


@pytest.mark.parametrize(
    ("code", "verdict_on_score", "needed"),
    [
        ("mismatch", "improved", Needed(9, 1)),
        ("unknown_winners", "improved", None),
        ("unlike_games", "inconclusive", None),
    ],
)
def test_a_withheld_verdict_takes_with_it_only_what_is_in_doubt(code, verdict_on_score, needed):
    found = result(f"{code} verdict", deltas=[delta("win_rate"), delta("score")], needed=Needed(9, 1))
    assert (found.verdict, found.withheld, found.needed) == ("inconclusive", code, needed)
    assert [each.verdict for each in found.deltas] == ["inconclusive", verdict_on_score]


def test_nothing_is_withheld_where_the_figures_gave_no_verdict():
    assert result("mismatch verdict", verdict="inconclusive").withheld is None
    assert result("dead_games verdict", verdict="inconclusive", state="distrusted").withheld == "dead_games"
    assert result("mismatch verdict", "unlike_games verdict", verdict="inconclusive").withheld == "unlike_games"


def test_a_race_lists_its_winner_then_those_still_in_it_then_the_rest_by_their_gain():
    def candidate(state, diff, verdict="inconclusive", **facts):
        return result(target="damage", diff=diff, verdict=verdict, state=state, **facts)

    best_first = [
        candidate("won", -1, "improved"),
        candidate("playing", -3),
        candidate("distrusted", -2),
        candidate("playing", 0, deltas=[]),
        candidate("disqualified", -9, "improved"),
        candidate("dropped", 5),
        candidate("dropped", 4, "regressed"),
    ]
    assert all(first.rank > second.rank for first, second in pairwise(best_first))


def test_having_the_top_score_is_no_outcome_in_a_game_that_names_no_winner():
    found = result(target="damage", deltas=[delta("damage"), delta("win_rate"), delta("score")])
    assert [each.metric for each in found.outcomes] == [each.metric for each in found.scan] == ["win_rate", "score"]
    found = replace(found, metrics=METRICS | {"win_rate": replace(METRICS["win_rate"], better="neither")})
    assert [each.metric for each in found.outcomes] == [each.metric for each in found.scan] == ["score"]


def test_the_scan_has_each_role_but_no_overall_figure_that_repeats_a_single_one():
    groups = {"win_rate": ["all", "crew", "imposter"], "score": ["all", "crew", "imposter"], "damage": ["all", "crew"]}
    found = result(deltas=[delta(metric, group=group) for metric, own in groups.items() for group in own])
    assert [each.label for each in found.scan] == [
        *("win_rate as crew", "win_rate as imposter"),
        *("score", "score as crew", "score as imposter"),
        "damage as crew",
    ]


def test_the_older_keys_list_what_is_unconfirmed_about_the_games_alone():
    keys = to_json(result("dead_games verdict", "forced_role", "saved_games submission", "unfinished", "failed_guard"))
    assert keys["unconfirmed"] == ["forced_role", "saved_games"]
    assert keys["cautions"] == ["dead_games", "forced_role", "saved_games", "unfinished"]
