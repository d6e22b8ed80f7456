"""Shapes of results that we read, and those that we ask about. Every game here is made up."""

import json
import re
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_shared.episodes.scoring import read_alike
from support import cli, cli_json, write_episode

FOUR = ["a:v1", "b:v1", "c:v1", "d:v1"]
T, F = True, False
ALONE = [0, 1, 2, 3]
TOML = Path("coworld-lab/games/duel/game.toml")


def write(*games, folder="games"):
    for index, results in enumerate(games):
        results = {"scores": [1 + index, 7, 3, 9 + 2 * index]} | results
        write_episode(Path(folder), index, FOUR[: len(results["scores"])], results)
    return read_episodes(folder)


def describe(text):
    TOML.parent.mkdir(parents=True, exist_ok=True)
    TOML.write_text(text)


def letters(episode):
    return "".join((seat.result or "-")[0] for seat in episode.seats)


def sides(episode):
    own = [seat.side for seat in episode.seats]
    return [own.index(side) for side in own]


def each(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize(
    ("games", "results", "teams"),
    [
        ([{"winningTeam": "blue", "team": ["red", "blue"] * 2}], ["lwlw"], [0, 1, 0, 1]),
        ([{"winner_team": 1, "teams": [[0, 3], [1, 2]]}], ["lwwl"], [0, 1, 1, 0]),
        ([{"winner_slots": [0, 2]}, {"winner_slots": [1]}, {"winner_slots": []}], ["wlwl", "lwll", "dddd"], ALONE),
        ([{"seats": each(seat=[3, 2, 1, 0], won=[T, F, F, F])}], ["lllw"], ALONE),
        ([{"result": ["loss", "win", "loss", "loss"]}], ["lwll"], ALONE),
        ([{"winner_team": "west", "scores": [0, 0, 1, 1], "by": each(team=[0, 0, 1, 1])}], ["llww"], [0, 0, 2, 2]),
        ([{"scores": [0, 1, 0, 0], "end": "victory"}, {"scores": [0] * 4, "end": "cap"}], ["lwll", "dddd"], ALONE),
        ([{"win": [T] * 4}, {"win": [F] * 4}], ["wwww", "llll"], [0] * 4),
        ([{"scores": [3] * 4}, {"scores": [8] * 4}], ["----"] * 2, [0] * 4),
        ([{"collisions_won": [1, 0, 5, 2], "timeout_ms": 500, "error": "", "crashed": [F] * 4}], ["----"], ALONE),
        ([{"pairs_found": [2, 2, 0, 1], "board": "8-8"}], ["----"], ALONE),
    ],
)
def test_a_shape_that_the_data_settles_is_read_and_not_doubted(games, results, teams):
    found = write(*games)
    assert ([letters(episode) for episode in found.episodes], sides(found.episodes[0])) == (results, teams)
    assert found.doubts() == []


def test_endings_fallbacks_and_numbers_under_any_name():
    causes = [{"late": 3, "malformed": 1}, {}, {}, {}]
    facts = {
        "fallbacks": causes,
        "stats": each(gold=[4, 5, 6, 9], sum=[2**512] * 4),
        "killed_by": [1, -1, 1, 0],
        "ranking": [2, 0, 1, 3],
    }
    facts |= {"disconnected": [F, T, F, F], "scores": [7, 3, 9, 1]}
    played, called_off = write(facts, facts | {"outcome": "cancelled"}).episodes
    assert (played.seats[0].fallbacks[0], played.seats[0].stats, called_off.excluded) == (4, {"gold": 4}, "cancelled")
    assert [seat.at_fault for seat in played.seats] == [F, T, F, F]


def test_words_that_move_between_the_slots_are_roles_unless_they_may_be_names():
    hands = (["fox", "hen", "hen", "hen"], ["hen", "hen", "fox", "hen"])
    assert [e.seats[0].role for e in write(*each(dealt_as=hands)).episodes] == ["fox", "hen"]
    assert write(*each(pseudonyms=[list("wxyz"), list("zyxw")]), folder="named").episodes[0].seats[0].role is None


def test_a_word_that_always_goes_with_the_best_score_is_not_taken_for_a_role():
    games = [{"scores": [9, 1, 2, 3], "cup": ["gold", "tin", "tin", "tin"]}] * 4
    games += [{"scores": [1, 9, 2, 3], "cup": ["tin", "gold", "tin", "tin"]}] * 4
    found = write(*games)
    assert (found.episodes[0].seats[0].role, "`cup`" in found.doubts()[0].text) == (None, True)


DOUBTED = {
    "champion": [{"champion": 1}],
    "wins": [{"wins": [0, 2, 1, 0]}],
    "verdict": [{"verdict": "red_won"}],
    "faction": [{"faction": ["elf", "orc"] * 2}],
    "group": [{"group": [1, 2, 2, 1]}],
    '"1-0"': [{"result": "1-0", "scores": [31, 12]}, {"result": "1/2-1/2", "scores": [20, 25]}],
    "team_reward": [{"team_reward": 5}],
    "kind_of": [{"kind_of": list("wxyz")}, {"kind_of": list("zyxw")}],
    "state": [{"state": "done"}, {"state": "judge_timeout"}],
    "no_players": [{"reason": "done"}, {"reason": "no_players"}],
    "crashed": [{"crashed": [F, T, F, F]}, {"crashed": [F] * 4}],
    "engine.panic": [{"engine": {"panic": T}}, {"engine": {"panic": F}}],
    "error": [{"error": "Something: went wrong here"}, {"error": None}],
    "policy_crashed": [{"policy_crashed": [F, T, F, F]}],
    "policy_error": [{"policy_error": ["boom", None, None, None]}],
    "match_winner_id": [{"match_winner_id": 2}],
    "forfeited_slots": [{"forfeited_slots": [1]}, {"forfeited_slots": []}],
    "crashed_slot": [{"crashed_slot": 0}, {"crashed_slot": None}],
    "*timed*": [{"reason": "player 2 timed out"}, {"reason": "done"}],
    "completed": [{"completed": F}, {"completed": T}],
    "not connected": [{"connected": [F, T, T, T]}],
    "crashes": [{"crashes": [1, 0, 0, 0], "fallbacks": [0] * 4}],
    "summary.outcome.winner": [{"summary": {"outcome": {"winner": 1}}}],
    "players.crashed": [{"players": {str(slot): {"crashed": slot == 1} for slot in ALONE}}],
    "lowest score": [{"winner": 0, "scores": [1, 5]}] * 10,
    'eliminated = "not alive"': [{"winner": 1}, {"winner": None, "alive": [T, T, F, F]}],
    'eliminated = "scores = 0"': [{"winner": 1, "scores": [0, 1, 0]}, {"winner": None, "scores": [0.5, 0, 0.5]}],
    "idle_ticks": [{"idle_ticks": [90, 0, 0, 0]}, {"idle_ticks": [0] * 4}],
    "dead_seats": [{"dead_seats": T}, {"dead_seats": F}],
    "`winner` in 1 of 2": [{"winner": "the gods"}, {"winner": 1}],
    "All the rivals won": [{"win": [T] * 4}, {"win": [T, F, F, F]}],
    "nobody won in 2 of 2": [{"winner": None}] * 2,
    "scored alike": [{}, {}, {}, {}, {"scores": [0.25] * 4}],
    "such as 1 each": [{}] * 3 + [{"scores": [1] * 4}] * 3,
    "such as 0 each": [{"scores": [1, 2], "why": "done"}, {"scores": [0, 0], "why": "nix"}],
    "only ever holds 0, 1": [{"scores": [0, 1, 0, 0], "ticks": 9}],
    "together": [{"scores": [5, 2, 5, 2]}],
    "rise and fall": [{"scores": [11.05, 11.02, 11, 11.04]}, {"scores": [6, 6.03, 6.01, 6.02]}],
}


@pytest.mark.parametrize("words", DOUBTED)
def test_a_doubt_blocks_the_best_version_and_each_of_its_lines_is_a_valid_answer(words):
    (doubt,) = write(*DOUBTED[words]).doubts()
    assert (doubt.code, doubt.blocks, doubt.text.count("?"), words in doubt.text) == ("unread", "best", 1, True)
    *others, ordinary = re.findall(r", `([^`]+ = [^`]+)`", doubt.text)
    for line in (line for line in others if "…" not in line):
        describe(line)
        read_episodes("games")
    describe(ordinary)
    assert "this is ordinary play" in doubt.text
    assert read_episodes("games").doubts() == []


def test_the_manifests_description_can_raise_a_doubt_and_a_denial_does_not():
    def doubts(meaning):
        schema = {"properties": {"pick": {"description": meaning}}}
        Path("manifest.json").write_text(json.dumps({"game": {"name": "duel", "results_schema": schema}}))
        return len(write({"pick": 2}).doubts())

    assert (doubts("The slot of the winner."), doubts("Any slot. There is no winner.")) == (1, 0)


def test_an_answer_keeps_the_other_values_in_force_and_covers_only_its_own():
    found = write({"reason": "fault"}, {"reason": "timeout"}, {"reason": "done"})
    describe(re.search(r"`(failed_when[^`]+)`", found.doubts()[0].text)[1])
    assert [episode.excluded for episode in read_episodes("games").episodes] == ["fault", "timeout", None]
    describe('ordinary.reason = ["timeout"]')
    assert '"aborted"' in write({"reason": "timeout"}, {"reason": "aborted"}, folder="more").doubts()[0].text


def test_an_answer_about_a_field_that_only_failed_games_have_suits_a_folder_without_them():
    describe(re.search(r"`(failed_when[^`]+)`", write({}, {"note": "timeout"}).doubts()[0].text)[1])
    assert [episode.excluded for episode in read_episodes("games").episodes] == [None, "note"]
    assert write({}, folder="clean").usable


def test_a_draft_answers_nothing_and_an_answer_can_be_added_to_it():
    write({"reason": "done", "state": "timeout"}, {"reason": "done", "state": "done"})
    cli("game", "games", "--init")
    assert [concern["code"] for concern in cli_json("game", "games")["concerns"]] == ["unread"]
    describe(f'failed_when.state = ["timeout"]\n{TOML.read_text()}')
    assert cli_json("game", "games")["concerns"] == []


def test_a_rule_that_names_a_single_flag_is_not_silently_accepted():
    describe('dead_seats = "broke"')
    assert "`dead_seats` cannot use `broke`" in write({"broke": F}).doubts()[0].text


def test_a_description_can_state_a_draw_that_the_eliminated_lose():
    describe(
        'winner = "scores = 1"\neliminated = "not alive"\ndead_seats = "state = gone"\nroles = "land"\n'
        'role_names = { 1 = "France" }\nfailed_when.scores = ["alike"]\nfailed_when.note = [true]'
    )
    game = {"scores": [0.5, 0, 0.2, 0.3], "alive": [T, F, T, T], "state": ["in", "in", "gone", "in"], "land": [1] * 4}
    drawn, *failed = write(game, game | {"scores": [0.25] * 4}, game | {"note": "it broke"}).episodes
    assert (letters(drawn), drawn.seats[0].role, drawn.seats[2].at_fault) == ("dldd", "France", True)
    assert [episode.excluded for episode in failed] == ["scores_alike", "note"]


def test_two_sets_are_read_under_the_same_lessons():
    losses = write({"win": [F] * 4}, {"win": [F] * 4}, folder="base")
    losses, _ = read_alike(losses, write({"win": [T] * 4}, folder="cand"))
    assert letters(losses.episodes[0]) == "llll"


def test_game_accounts_for_every_field_and_a_survey_asks_the_same_question():
    write({"win": [T, F, F, F], "seed": 4, "stats": each(gold=[4, 5, 6, 9]), "state": "timeout"})
    found = cli_json("game", "games")
    read_as = {field["name"]: field["read_as"] for field in found["fields"]}
    assert read_as == {
        "scores": ["the score"],
        "win": ["the winner"],
        "seed": [],
        "stats.gold": ["a metric"],
        "state": [],
    }
    assert "Not read: seed and state." in cli("game", "games").stdout
    assert found["concerns"][0] in cli_json("survey", "games")["concerns"]


def answer(key, found):
    describe(re.search(rf"`({key}[^`]* = [^`]+)`", found.doubts()[0].text)[1])
    return read_episodes("games")


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        ({"finished": F}, {}),
        ({"crashed_slot": 0}, {"crashed_slot": -1}),
        ({"crashed": [0]}, {"crashed": []}),
        ({"status": "Cancelled: no show"}, {"status": "done"}),
        ({"status": "Error: engine stopped"}, {"status": "Finished, with no errors."}),
        ({"status": "It stopped after 3 errors"}, {"status": "Finished with no fatal errors"}),
        ({"status": "It hit the final timeout"}, {"status": "Saw no errors, crashes or timeouts"}),
        ({"status": "Player 1 did not join, so we aborted"}, {"status": "done"}),
    ],
)
def test_the_offered_line_fails_just_the_bad_game(bad, good):
    found = answer("failed_when", write(bad, good))
    assert ([episode.dead for episode in found.episodes], found.doubts()) == ([T, F], [])
    assert write(good, folder="clean").usable


def test_the_offered_line_keeps_the_seats_that_were_known_to_stop():
    found = answer("dead_seats", write({"disconnected": [F, T, F, F], "crashed_slot": 0}))
    assert ([seat.at_fault for seat in found.episodes[0].seats], found.doubts()) == ([T, T, F, F], [])
    assert "crashed_slot" in cli("game", "games").stdout


def test_an_answer_can_stand_beside_an_inline_table():
    describe('failed_when.state = ["x"]\nfailed_when = { why = ["y"] }\n[metrics.score]\nbetter = "higher"')
    found = write({"state": "x", "why": "a"}, {"state": "a", "why": "y"}, {"state": "a", "why": "a"})
    assert [episode.excluded for episode in found.episodes] == ["x", "y", None]


def test_the_line_for_a_field_that_some_games_lack_never_fails_a_zero():
    found = write({"stop": "aborted"}, {"stop": 0}, {})
    answer("failed_when", found)
    assert [bool(episode.excluded) for episode in read_episodes("games").episodes] == [T, F, F]


def test_the_template_for_a_scoreline_reads_it_once_it_is_filled_in():
    games = [{"result": "1-0", "scores": [3, 12]}, {"result": "0-1", "scores": [20, 5]}]
    (doubt,) = write(*games).doubts()
    winner, teams = re.search(r"write (winner = \S+) and fill in this template, `([^`]+)`", doubt.text).groups()
    describe("\n".join([winner, teams.replace("…", "0", 1).replace("…", "1")]))
    assert [letters(episode) for episode in read_episodes("games").episodes] == ["wl", "lw"]


@pytest.mark.parametrize(
    ("message", "pattern", "fails"),
    [
        ("Player 1 did not connect - game aborted", "*aborted*", T),
        ("Player 1 did not connect! Game aborted", "*aborted*", T),
        ("Player 1 did not respond (timeout)", "*timeout*", T),
        ("Player 1 did not join and crashed", "*crash*", T),
        ("Game not finished due to an error", "*error*", T),
        ("No move received before the timeout", "*timeout*", T),
        ("No reply, seat 1 crashed or disconnected", "*crash*", T),
        ("no-show forfeit", "*forfeit*", T),
        ("Player 1 did not connect", "*connect*", T),
        ("Finished without a single error", "*error*", F),
        ("No agent crashed", "*crash*", F),
        ("Saw no errors, crashes or timeouts", "*crash*", F),
    ],
)
def test_only_a_plain_denial_keeps_a_message_from_failing_its_game(message, pattern, fails):
    describe(f'failed_when.note = ["{pattern}"]')
    assert bool(write({"note": message}).episodes[0].excluded) == fails
