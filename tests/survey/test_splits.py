"""A survey names the part of the games where a policy goes wrong, and names nothing where there is nothing."""

import itertools
import random
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from coworld_shared.episodes.reader import read_episodes
from coworld_survey import wording
from coworld_survey.chance import of_losing_so_often, of_standing_apart
from coworld_survey.survey import survey
from support import cli, cli_json, write_episode

US = "ours:v1"
_NUMBERS = itertools.count()


def game(policies, results, **fields):
    write_episode(Path("g"), next(_NUMBERS), policies, results, **fields)


def duels(record, rival="rival:v1", slot=0, **fields):
    """`record` has a W, D or L for each game."""
    for result in record:
        win = [result == "W", result == "L"]
        step = -1 if slot else 1
        game([US, rival][::step], {"scores": [int(won) for won in win[::step]], "win": win[::step]}, **fields)


def team_games(record, side, rival="rival:v1"):
    teams = ["red", "red", "blue", "blue"]
    for result in record:
        win = [result != "D" and (team == side) == (result == "W") for team in teams]
        game(
            [US if team == side else rival for team in teams],
            {"scores": list(map(int, win)), "win": win, "team": teams},
        )


def surveyed():
    return survey(read_episodes("g"), highlight=US)


def said():
    return "\n".join(wording.text(surveyed()))


def named():
    return [(found.split.part.by, found.split.part.value, found.sign) for found in surveyed().contrasts]


def test_the_record_is_given_by_side_and_rival_and_a_bad_side_leads():
    team_games("W" * 19 + "L", "red", "even:v1")
    team_games("L" * 19 + "W", "blue", "even:v1")
    team_games("D" * 10, "red", "dull:v1")
    team_games("D" * 10, "blue", "dull:v1")
    splits = cli_json("survey", "g", "--highlight", US)["splits"]
    records = {(s["by"], s["value"]): (s["games"], s["wins"], s["draws"], s["losses"]) for s in splits}
    assert records == {
        ("rival", "even:v1"): (40, 20, 0, 20),
        ("rival", "dull:v1"): (20, 0, 20, 0),
        ("game_version", "1"): (60, 20, 20, 20),
        **dict.fromkeys([("side", "red"), ("slot", 0), ("slot", 1)], (30, 19, 10, 1)),
        **dict.fromkeys([("side", "blue"), ("slot", 2), ("slot", 3)], (30, 1, 10, 19)),
    }
    assert [s["value"] for s in splits if s["beyond_chance"]] == ["blue", "dull:v1"]
    text = cli("survey", "g", "--highlight", US).stdout
    assert "It does worse as blue than as red: 1-10-19 against 19-10-1" in text.splitlines()[0]
    assert "It draws more often against dull:v1" in text
    assert "no clear strength" not in text


def test_a_collapse_on_a_new_version_is_named_once_and_not_blamed_on_a_rival_met_there():
    duels("WWL" * 10, "old:v1", coworld_version="1.0")
    duels("L" * 20, "new:v1", coworld_version="1.1")
    duels("L" * 8, "old:v1", coworld_version="1.1")
    assert named() == [("game_version", "1.1", -1)]
    assert "may be the game" not in said()


@pytest.mark.parametrize("names_winner", [False, True])
def test_one_bad_slot_is_named_with_what_differs_there(names_winner):
    rng = random.Random(0)
    for index in range(96):
        policies = [f"r{n}:v1" for n in range(7)]
        policies.insert(index % 8, US)
        coins = [0 if (policy, slot) == (US, 4) else rng.randint(5, 20) for slot, policy in enumerate(policies)]
        scores = [coin + rng.random() for coin in coins]
        game(
            policies, {"scores": scores, "coins": coins} | ({"winner": int(np.argmax(scores))} if names_winner else {})
        )
    assert named() == [("slot", 4, -1)]
    text = said()
    assert "In slot 4, coins is 0.00" in text
    assert "may be the game" not in text
    assert "By rival" not in text  # it met them all in every game
    assert all(("wins" in split) == names_winner for split in surveyed().to_json()["splits"])


def crewrift(imposter, won, **fields):
    """Our policy is in slot 0."""
    imposters = [int(slot == (0 if imposter else 1)) for slot in range(4)]
    win = [(role == imposters[0]) == won for role in imposters]
    results = {"scores": list(map(int, win)), "win": win, "imposter": imposters, "crew": [1 - n for n in imposters]}
    counts = {"tasks": [1] * 4, "kills": imposters}
    game([US, "a:v1", "b:v1", "c:v1"], results | counts, coworld_name="crewrift", **fields)


def test_a_role_that_wins_more_is_no_finding():
    for index in range(30):
        crewrift(imposter=True, won=index > 2, coworld_version="1")
        crewrift(imposter=False, won=index < 3, coworld_version="2")
    assert named() == []


def test_no_claim_goes_against_the_figures_that_it_would_show():
    """Version 2 is worse in each role, and yet wins more in all, since it was mostly dealt the easy one."""
    for version, imposter, record in [
        ("1", True, "W" * 20),
        ("1", False, "WLL" * 20),
        ("2", True, "WWL" * 27),
        ("2", False, "L" * 15),
    ]:
        for result in record:
            crewrift(imposter, result == "W", coworld_version=version)
    assert named() == []


def test_a_slot_does_not_stand_in_for_its_side():
    teams = ["red", "red", "blue", "blue"]
    for slot, record in enumerate(["W" * 28 + "LL", "WWWLL", "WWLLL", "L" * 12 + "WWW"]):
        for result in record:
            win = [(team == teams[slot]) == (result == "W") for team in teams]
            policies = [US if place == slot else "r:v1" for place in range(4)]
            game(policies, {"scores": list(map(int, win)), "win": win, "team": teams})
    assert named() == [("side", "blue", -1)]


def test_four_games_make_no_split():
    duels("W" * 40)
    duels("L" * 4, coworld_version="2")
    assert named() == []


def test_teammates_are_one_piece_of_evidence():
    team_games("W" * 7 + "LL", "red")
    team_games("L" * 7 + "WW", "blue")
    assert named() == []


def test_one_freak_score_does_not_hide_a_fall():
    for index in range(40):
        score = 10**6 if index == 0 else index % 5 + 10 * (index < 25)
        game([US], {"scores": [score]}, coworld_version="1" if index < 25 else "2")
    assert named() == [("game_version", "2", -1)]


@pytest.mark.parametrize(("rivals", "is_named"), [(1, True), (12, False)])
def test_a_bad_run_against_one_rival_of_many_is_not_named(rivals, is_named):
    duels("L" * 10 + "W", "lucky:v1")
    for number in range(1, rivals):
        duels("WWLLW", f"r{number}:v1")
    found = surveyed()
    assert [deficit.is_clear for deficit in found.loses_to] == [is_named]
    assert found.contrasts == []
    assert ("It loses to lucky:v1" in said()) == is_named


def test_draws_do_not_hide_a_rival_that_it_never_beats():
    duels("D" * 30 + "L" * 10)
    assert "It loses to rival:v1" in said()
    assert "It always played in slot 0, so the cause may be that slot" in said()
    duels("L", slot=1)
    assert "always played" not in said()


def test_many_meetings_in_one_game_count_once():
    team_games("LLLLW", "red")
    assert "It is behind 1 rival, but that gap could be chance." in said()


def test_a_few_games_that_miss_a_long_tail_are_no_weakness():
    for index in range(16):
        scores = [index % 3 + 50 * (slot > 0 and (slot + 7 * index) % 10 == 0) for slot in range(8)]
        game([US, *(f"r{n}:v1" for n in range(7))], {"scores": scores})
    assert "score" not in [gap.metric for gap in surveyed().against_the_field]
    assert "It takes more games to judge score" in said()


def test_the_leaders_are_ahead_of_it():
    duels("WWL" * 4, "weak:v1")
    assert surveyed().leaders == {"all": []}
    duels("LLLW" * 3, "strong:v1")
    assert surveyed().leaders == {"all": ["strong:v1"]}


def test_it_says_how_old_the_games_are():
    duels("W", created_at="2026-03-01T10:00:00Z")
    duels("L", created_at="2026-03-10T23:00:00-05:00")
    duels("L", created_at=None)
    assert surveyed().played.in_words(datetime(2026, 3, 21, 12, tzinfo=UTC)) == (
        "The games were played from 2026-03-01 to 2026-03-11. As of 2026-03-21, the newest is 10 days old, and the "
        "oldest 20 days old. That leaves out 1 game with no date."
    )
    assert "The games were played from 2026-03-01" in said()


@pytest.mark.parametrize(("games", "wins", "inside", "won"), [(200, 10, 10, 4), (240, 30, 30, 11), (100, 50, 20, 17)])
def test_the_chance_of_a_split_is_close_to_fishers_exact_one(games, wins, inside, won):
    values = np.array(
        [1.0] * won + [0.0] * (inside - won) + [1.0] * (wins - won) + [0.0] * (games - inside - wins + won)
    )
    sign, p = of_standing_apart(values, np.arange(games) < inside, np.zeros(games, np.intp))
    exact = 2 * stats.hypergeom.sf(won - 1, games, wins, inside)
    assert sign == 1
    assert exact <= p <= 4 * exact


def test_the_chance_of_a_losing_record_is_the_binomial_one():
    assert of_losing_so_often(3, 14) == pytest.approx(stats.binom.cdf(3, 17, 0.5))


@pytest.mark.parametrize(("others", "is_shared"), [([0, 1], False), ([0], True)])
def test_only_games_without_us_can_blame_the_game_for_a_slot(others, is_shared):
    seatings = [(["p:v1", "a:v1"], [0, 1]), (["a:v1", "p:v1"], [0]), (["a:v1", "b:v1"], others)]
    for number, (seats, winners) in enumerate(seatings):
        for index in range(40):
            winner = winners[index % len(winners)]
            write_episode(Path("slots"), 40 * number + index, seats, {"scores": [1 - winner, winner], "winner": winner})
    assert ("the cause may be the game" in cli("survey", "slots", "--highlight=p:v1").stdout) == is_shared
