import csv
import itertools
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from coworld_shared.episodes.reader import read_episodes
from coworld_shared.seats import Seats
from coworld_survey.failures import whose_fault
from coworld_survey.leads import Gap, discoveries, find_leads
from coworld_survey.matchups import strengths
from coworld_survey.survey import survey
from coworld_warehouse.measurements import EventSource
from support import SAMPLE, built, cli_json, outside_data, write_episode


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    games, warehouse = outside_data("recorded", "crewrift", "field"), tmp_path_factory.mktemp("field")
    built(warehouse, games)
    return survey(read_episodes(games), source=EventSource(warehouse, "never"))


def between(seats, policy, metrics):
    found = itertools.takewhile(lambda lead: lead.kind == "leaders", find_leads(seats, policy, list(metrics.values())))
    return {(lead.gap.metric, lead.gap.sign) for lead in found}


@pytest.mark.parametrize(
    ("policy", "planted"),
    [
        ("timid:v1", {("kills", -1), ("ready_share", 1), ("kill_conversion", -1)}),
        ("rookie:v1", {("kills", -1), ("ready_to_kill_ticks", 1)}),
        ("lazy:v1", {("tasks", -1), ("idle_share", 1)}),
        ("abstainer:v1", {("no_vote_rate", 1), ("missed_vote_rate", 1)}),
    ],
)
def test_the_leads_find_what_was_planted(field, policy, planted):
    assert planted <= between(field.seats, policy, field.metrics)


@pytest.mark.slow
def test_with_the_labels_shuffled_they_find_nothing_nine_times_in_ten(field):
    rng, seats, quiet = np.random.default_rng(0), Seats(field.seats.episodes, field.seats.measures), []
    for _ in range(200):
        seats.policy = rng.permutation(seats.policy)
        quiet.append(not between(seats, rng.choice(seats.policies), field.metrics))
    assert np.mean(quiet) >= 0.9


def test_the_sample_shows_its_planted_wait_and_says_it_is_exploratory(sample_warehouse):
    result = cli_json("survey", SAMPLE, "--highlight", "rookie:v1", "--warehouse", sample_warehouse)
    (lead,) = (lead for lead in result["leads"] if lead["metric"] == "ready_to_kill_ticks")
    assert (lead["group"], lead["direction"], lead["exploratory"]) == ("imposter", "higher", True)
    assert not {lead["metric"] for lead in result["leads"]} & {"win_rate", "score"}


def test_the_correction_is_benjamini_and_hochbergs():
    p = [0.001, 0.008, 0.039, 0.041, 0.012, 0.6]
    found = discoveries([Gap("m", "all", 1, 0, 0, 2, 9, 9, value) for value in p])
    assert [gap.q for gap in found] == pytest.approx(sorted(q for q in stats.false_discovery_control(p) if q <= 0.05))


def test_the_hosted_league_games(tmp_path):
    with outside_data("public", "league", "crewrift_seats.csv").open() as stream:
        games = [list(seats) for _, seats in itertools.groupby(csv.DictReader(stream), lambda row: row["episode"])]
    for index, seats in enumerate(games):
        results = {key: [int(seat[key]) for seat in seats] for key in ("win", "tasks", "kills")}
        results |= {role: [int(seat["role"] == role) for seat in seats] for role in ("crew", "imposter")}
        results["scores"] = [float(seat["score"]) for seat in seats]
        write_episode(
            tmp_path / "league", index, [f"{seat['policy']}:v1" for seat in seats], results, coworld_name="crewrift"
        )
    result = cli_json("survey", tmp_path / "league", "--highlight", "subject")
    assert result["episodes"] == {"requested": None, "found": 1500, "usable": 729, "excluded": {"no_role_dealt": 771}}
    wins = {
        row["group"]: row["metrics"]["win_rate"]["value"] for row in result["policies"] if row["policy"] == "subject:v1"
    }
    assert (wins["crew"], wins["imposter"]) == pytest.approx((0.35, 0.70), abs=0.006)


def test_strengths_and_matchups_of_a_round_robin(tmp_path):
    record = {("a", "b"): (15, 5), ("b", "c"): (14, 6), ("a", "c"): (18, 2)}
    games = [(pair, won) for pair, (wins, losses) in record.items() for won in [1] * wins + [0] * losses]
    for index, (pair, won) in enumerate(games):
        write_episode(tmp_path / "g", index, [f"{name}:v1" for name in pair], {"scores": [won, 1 - won]})

    def cost(theta):
        gaps = [(theta["abc".index(a)] - theta["abc".index(b)]) * (2 * won - 1) for (a, b), won in games]
        return np.logaddexp(0, -np.array(gaps)).sum() + theta @ theta / 2

    found = strengths(Seats(read_episodes(tmp_path / "g").usable, {}))
    assert [found[f"{name}:v1", "all"].value for name in "abc"] == pytest.approx(
        optimize.minimize(cost, np.zeros(3)).x, abs=1e-3
    )
    cells = {
        (c["policy"][0], c["against"][0]): (c["value"], c["episodes"])
        for c in cli_json("survey", tmp_path / "g")["head_to_head"]
    }
    assert (cells["a", "b"], cells["c", "a"]) == ((0.75, 20), (0.1, 20))


@pytest.mark.parametrize(
    ("culprit", "words"), [(lambda rng: 1, "cluster on b:v1"), (lambda rng: rng.randrange(4), "whole field")]
)
def test_failures_point_at_a_policy_or_at_the_infrastructure(tmp_path, culprit, words):
    rng = random.Random(0)
    for index in range(40):
        crash = (
            {"status": "failed", "error_type": "player_error", "failed_policy_index": culprit(rng)} if index % 2 else {}
        )
        write_episode(tmp_path, index, [f"{name}:v1" for name in "abcd"], {"scores": [1, 0, 0, 0]}, **crash)
    episodes = read_episodes(tmp_path).episodes
    assert words in whose_fault(episodes, "a:v1")
    blameless = [replace(e, seats=tuple(replace(seat, at_fault=False) for seat in e.seats)) for e in episodes]
    assert "No policy is to blame" in whose_fault(blameless, "a:v1")
