"""What changes the answer in a game with sides, and runs that play the league's game."""

import json
from collections import Counter
from pathlib import Path

import pytest

from support import cli, cli_json, error_of, load, write_duels, write_episode

RUN = ("ab", "run", "--baseline", "p:v1", "--candidate", "p:v2", "--league", "Flag", "--interval", 0.1)
TEAMS = ["red", "blue"] * 2


def game(version, index, won, rival="x:v1", side=0, ally=None, **more):
    """Two against two, in alternating slots. `won` is 1, 0, or None for a draw."""
    seats = [rival] * 4
    seats[side] = f"p:{version}"
    seats[side + 2] = ally or f"p:{version}"
    wins = [won is not None and (slot % 2 == side) == bool(won) for slot in range(4)]
    results = {"scores": [1 if win else -1 for win in wins], "win": wins, "team": TEAMS, "tags": [1, 2, 3, 4]}
    write_episode(Path(version), index, seats, results | more, coworld_name="flag")


def gauntlet(version, wins_in_ten, rounds=10):
    """`wins_in_ten` is by rival."""
    cells = [(rival, side) for rival in wins_in_ten for side in (0, 1)]
    for index in range(rounds * len(cells)):
        turn, cell = divmod(index, len(cells))
        rival, side = cells[cell]
        game(version, index, turn % 10 < wins_in_ten[rival], rival, side)


def test_a_collapse_against_one_rival_is_named_and_blocks_a_submission():
    gauntlet("v1", {"x:v1": 1, "y:v1": 1, "z:v1": 9}, 20)
    gauntlet("v2", {"x:v1": 9, "y:v1": 9, "z:v1": 3}, 20)
    result = cli_json("ab", "compare", "v1", "v2")
    assert (result["verdict"], result["supports_submission"]) == ("improved", False)
    assert [(each["group"], each["base"], each["cand"]) for each in result["collapses"]] == [("against z:v1", 0.9, 0.3)]
    assert "But against z:v1, win_rate went from 90% to 30%" in cli("ab", "compare", "v1", "v2").stdout
    assert "It loses to z:v1 (30% in 40 games)" in cli("survey", "v2").stdout


def test_a_dip_against_one_rival_that_could_be_chance_blocks_nothing():
    gauntlet("v1", {"x:v1": 1, "y:v1": 1, "z:v1": 6}, 20)
    gauntlet("v2", {"x:v1": 9, "y:v1": 9, "z:v1": 5}, 20)
    result = cli_json("ab", "compare", "v1", "v2")
    assert (result["collapses"], result["supports_submission"]) == ([], True)


def test_games_that_name_no_winner_among_those_that_do_withhold_a_verdict_on_wins():
    """The candidate's draws have no `winner`, so it would seem to win every game."""
    for index in range(40):
        winner = index % 2
        write_episode(Path("v1"), index, ["p:v1", "x:v1"], {"scores": [1 - winner, winner], "winner": winner})
        results = {"scores": [0.5, 0.5]} if winner else {"scores": [1, 0], "winner": 0}
        write_episode(Path("v2"), index, ["p:v2", "x:v1"], results)
    result = cli_json("ab", "compare", "v1", "v2")
    assert result["verdict"] == "inconclusive"
    assert "no verdict on p:v2. Some games name no winner" in cli("ab", "compare", "v1", "v2").stdout
    assert cli("survey", "v2", "--highlight", "p").stdout.startswith("p:v2 scores 0.75 on average")


def test_draws_that_pay_nothing_keep_their_verdict_with_a_caution():
    for index in range(24):
        game("v1", index, 1)
        game("v2", index, None, scores=[0] * 4)
    result = cli_json("ab", "compare", "v1", "v2")
    assert result["verdict"] == "regressed"
    assert any("a game that was never played" in caution for caution in result["cautions"])
    for index in range(24):
        game("v2", index, None, scores=[0] * 4, tags=None)
    assert "all-zero games" in cli_json("ab", "compare", "v1", "v2")["withheld"]


def test_both_arms_weight_the_cells_alike():
    """Either version beats x and loses to y. The candidate only met x more often."""
    for version, easy in (("v1", 4), ("v2", 16)):
        for index in range(20):
            game(version, index, index < easy, "x:v1" if index < easy else "y:v1")
    assert cli_json("ab", "compare", "v1", "v2", "--accept-mismatch")["deltas"][0]["diff"] == 0


@pytest.mark.parametrize(
    ("baseline", "candidate", "words"),
    [
        ({"ally": "weak:v1", "rival": "strong:v1"}, {"ally": "strong:v1", "rival": "weak:v1"}, "allies"),
        ({"llmTurns": [9] * 4, "fallbackTurns": [0] * 4}, {"llmTurns": [0] * 4, "fallbackTurns": [9] * 4}, "fallbacks"),
        ({}, {"tags": [0] * 4}, "all-zero games"),
    ],
)
@pytest.mark.parametrize(("gain", "verdict"), [(1, "improved"), (0, "regressed")])
def test_what_may_have_decided_the_games_withholds_either_verdict(baseline, candidate, words, gain, verdict):
    for index in range(24):
        game("v1", index, 1 - gain, **baseline)
        game("v2", index, gain, **candidate)
    compare = ("ab", "compare", "v1", "v2", "--baseline", "p:v1", "--candidate", "p:v2")
    assert cli(*compare).stdout.startswith(
        f"INCONCLUSIVE: These games give no verdict on p:v2. The arms differ in {words}"
    )
    assert cli_json(*compare, "--accept-mismatch")["verdict"] == verdict


def test_draws_are_said():
    for index in range(6):
        game("v1", index, 0)
        game("v2", index, None)
    assert "p:v2 had 0 wins, 6 draws and 0 losses" in cli("ab", "compare", "v1", "v2").stdout


def test_where_no_winner_is_named_the_score_decides_and_nothing_says_wins():
    """The greedy baseline has the best score, and ruins everyone's."""
    for index in range(24):
        write_episode(Path("v1"), index, ["p:v1", "x:v1"], {"scores": [18 + index % 2, 9]})
        write_episode(Path("v2"), index, ["p:v2", "x:v1"], {"scores": [30 + index % 2, 33]})
    result = cli_json("ab", "compare", "v1", "v2")
    assert (result["target"], result["verdict"], result["supports_submission"]) == ("score", "improved", True)
    assert [delta["diff"] for delta in result["deltas"] if delta["metric"] == "win_rate"] == [-1]
    for said in (cli("ab", "compare", "v1", "v2").stdout, cli("survey", "v1", "v2").stdout):
        assert "win" not in said.replace("no winner", "")
    greedier = cli_json("ab", "compare", "v2", "v1", "--target", "win_rate")
    assert (greedier["verdict"], greedier["supports_submission"]) == ("improved", False)
    assert "means the best score" in " ".join(greedier["cautions"])


def seats_of(body):
    return tuple(entry["player"]["policy_ref"] for entry in sorted(body["roster"], key=lambda entry: entry["slot"]))


def test_a_run_plays_whole_teams_against_each_rival_on_each_side_and_replaces_a_game_in_its_cell(serve):
    gauntlet("v1", {"x:v1": 2, "y:v1": 2})
    gauntlet("v2", {"x:v1": 10, "y:v1": 10})
    game("v2", -1, 1, "y:v1", 1, reason="fault")
    sandbox = serve(Path("v1"), Path("v2"))
    assert "ours in 2 slots (1, 3), against y:v1" in cli(*RUN, "--dry-run").stdout
    assert "takes 4 games in each arm" in error_of(*RUN, "-n", 3, code=2)
    result = cli_json(*RUN, "-n", 18)
    assert [counted["usable"] for counted in result["episodes"].values()] == [16, 16]
    assert (result["target"], result["deltas"][0]["base"], result["deltas"][0]["cand"]) == ("win_rate", 0.5, 1)
    bought = Counter(seats_of(batch.body) for batch in sandbox.state.batches.values() for _ in batch.plays)
    pairs = [(ours, rival) for ours in ("p:v1", "p:v2") for rival in ("x:v1", "y:v1")]
    expected = {order * 2: 4 for pair in pairs for order in (pair, pair[::-1])}
    assert bought == expected | {("y:v1", "p:v2") * 2: 5}


def test_a_roster_that_splits_the_teams_is_warned_of_and_is_not_dealt_whole_teams(serve):
    gauntlet("v1", {"x:v1": 5}, 2)
    serve(Path("v1"))
    roster = [{"player": {"policy_ref": ref}} for ref in ("p:v1", "p:v1", "x:v1", "x:v1")]
    Path("split.json").write_text(json.dumps({"target": {"league_name": "Flag"}, "roster": roster, "num_episodes": 4}))
    assert "splits a team" in cli("request", "create", "split.json", "--dry-run").stdout
    assert "none fits" in error_of("request", "create", "split.json", code=2)
    cli("request", "compose", "field", "--policy", "p:v1", "--league", "Flag", "-n", 4, "--out", "whole.json")
    assert [seats_of(body) for body in load(Path("whole.json"))] == [("p:v1", "x:v1") * 2, ("x:v1", "p:v1") * 2]
    assert cli_json("request", "create", "whole.json")["warnings"] == []


def test_the_read_back_sees_seats_in_another_order(serve, monkeypatch):
    gauntlet("v1", {"x:v1": 5}, 2)
    serve(Path("v1"))
    monkeypatch.setattr("coworld_bundle.sandbox.deck.Wanted._seats", lambda *_: True)
    body = ("request", "compose", "natural", "--policy", "p:v1", "--league", "Flag", "-n", 2, "--out", "body.json")
    cli(*body, "--seating", "solo", "--seats", 2)
    assert "not in the roster's order" in error_of("request", "create", "body.json", code=1)


@pytest.mark.parametrize("marker", [{}, {"sharedScore": 1}])
def test_a_target_that_a_co_operative_game_cannot_give_is_refused_before_it_spends(serve, marker):
    for version in ("v1", "v2"):
        for index in range(4):
            results = {"scores": [index + 1] * 2} | marker
            write_episode(Path(version), index, [f"p:{version}", "x:v1"], results, coworld_name="flag")
    sandbox = serve(Path("v1"), Path("v2"))
    assert "has a rival to outscore" in error_of(*RUN, "--target", "win_rate", code=2)
    assert "no metric 'draw_rate'" in error_of(*RUN, "--target", "draw_rate", code=2)
    assert not sandbox.state.batches
    assert cli_json(*RUN, "-n", 4)["target"] == "score"


def test_a_download_remembers_how_its_league_ranks(serve):
    serve(write_duels(Path("v1"), "p:v1", [1, 0, 0, 0]))
    assert cli_json("survey", "v1")["ranked_by"] == "score"
    folder = cli_json("fetch", "--policy", "p:v1")["folder"]
    assert cli("survey", folder, "--highlight", "p:v1").stdout.startswith("p:v1 outscores 25% of its rivals")
