import re
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_shared.files import locked
from coworld_shared.games.metrics import Traits
from coworld_shared.games.registry import known_games
from coworld_survey.phrases import does
from coworld_survey.survey import survey
from coworld_warehouse.definitions.metrics import built_in_metrics, find_metric
from support import BASE, CREWRIFT, GAMES, asker, cli, cli_json, error_of, load, outside_data, write_episode


def row(result, policy, group):
    (found,) = [entry for entry in result["policies"] if (entry["policy"], entry["group"]) == (policy, group)]
    return found


def test_dead_games_are_excluded_and_explained():
    result = cli_json("survey", CREWRIFT / "ops")
    excluded = {"connect_timeout": 2, "disconnect_timeout": 1}
    assert result["episodes"] == {"requested": None, "found": 5, "usable": 2, "excluded": excluded}
    assert row(result, "rookie:v1", "imposter")["metrics"]["win_rate"]["value"] == 0.5  # its loss scored 0, and is kept
    assert row(result, "skipper:v1", "all")["metrics"]["ops_fail_rate"]["value"] == 1 / 5
    assert "a seat disconnected and never came back; at fault: skipper:v1" in cli("survey", CREWRIFT / "ops").stdout


def test_every_recorded_ops_game_is_accounted_for():
    for batch in ("ops", "legacy_ops"):
        counted = cli_json("survey", outside_data("recorded", "crewrift", batch))["episodes"]
        assert (counted["usable"], counted["excluded"]) == (3, {"connect_timeout": 2, "disconnect_timeout": 1})


def test_episodes_and_seats_are_counted_apart_and_a_role_has_only_its_metrics():
    result = cli_json("survey", BASE)
    steady = row(result, "steady:v3", "all")
    assert (steady["episodes"], steady["seats"]) == (24, 48)
    files = [load(file) for file in BASE.glob("*/results.json")]
    tasks = [r["tasks"][slot] for r in files for slot in (1, 7) if r["crew"][slot]]
    crew = row(result, "steady:v3", "crew")["metrics"]
    assert crew["tasks"]["value"] == pytest.approx(sum(tasks) / len(tasks))
    assert crew["tasks"]["low"] < crew["tasks"]["value"] < crew["tasks"]["high"]
    assert "kills" not in crew


def test_where_nobody_ever_wins_there_is_no_win_rate(tmp_path):
    for index in range(3):
        write_episode(tmp_path / "coop", index, ["a:v1", "a:v1"], {"scores": [index, index]})
    assert set(row(cli_json("survey", tmp_path / "coop"), "a:v1", "all")["metrics"]) == {"score", "ops_fail_rate"}


def test_json_may_come_before_the_folder():
    assert '"usable": 24' in cli("survey", "--json", BASE).stdout


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["."], "No episodes in ."),
        ([CREWRIFT / "ops" / "ops-001"], "1 connect_timeout"),
        ([BASE, "--highlight", "nobody"], "holds no seat"),
        ([BASE, GAMES / "paintarena"], "different games"),
    ],
)
def test_bad_input_gets_one_clear_message(args, words):
    assert words in error_of("survey", *args, code=2)


def test_scores_of_two_eras_are_never_one_number_and_a_version_can_be_chosen():
    both = (CREWRIFT / "legacy", CREWRIFT / "field")
    result = cli_json("survey", *both)
    assert {name for name in row(result, "rookie:v1", "all")["metrics"] if "score" in name} == {
        "score (summed rewards)",
        "score (win points)",
    }
    assert any("mix game versions" in caution for caution in result["cautions"])
    assert cli_json("survey", *both, "--game-version", "934010b")["episodes"]["excluded"] == {"other_game_version": 1}


def test_the_benchmark_summary_names_the_games_in_the_tail(tmp_path):
    games = [
        write_episode(tmp_path / "g", n, ["a:v1", "b:v1"], {"scores": [s, 11]})
        for n, s in enumerate([9, 10, 11, 12, 13, -90])
    ]
    summary = cli_json("survey", tmp_path / "g", "--highlight", "a")["benchmark"]
    figures = [
        summary[key]
        for key in ("mean", "median", "minimum", "maximum", "mean_of_best", "first_alone", "tied_for_first")
    ]
    assert figures == pytest.approx([-35 / 6, 10.5, -90, 13, 11.5, 2, 1])
    assert summary["tail"] == summary["worst"][:1] == [[load(games[-1] / "episode.json")["id"], -90]]


def test_a_place_is_taken_against_rivals_and_never_against_a_teammate_or_nobody(tmp_path):
    teams = {"team": ["red", "red", "blue", "blue"], "scores": [5, 9, 6, 6]}
    write_episode(tmp_path / "g", 0, ["a:v1", "b:v1", "c:v1", "d:v1"], teams)
    write_episode(tmp_path / "g", 1, ["a:v1"] * 4, teams)
    summary = cli_json("survey", tmp_path / "g", "--highlight", "a")["benchmark"]
    assert (summary["first_alone"], summary["tied_for_first"], summary["with_rivals"]) == (1, 0, 1)


def test_the_short_list_is_about_the_highlighted_policy_and_each_reason_has_its_number():
    picks = cli_json("survey", BASE)["watch"]
    assert 0 < len(picks) <= 8
    for pick in picks:
        assert "0 kills" in pick["reason"]
        assert load(Path(pick["folder"]) / "results.json")["kills"][0] == 0
    assert cli_json("survey", GAMES / "paintarena", "--highlight", "greedy")["watch"][0]["reason"].endswith(
        "tiles, of 96."
    )


def test_the_command_line_that_people_type_with_reasons_as_they_save_them(tmp_path):
    Path("why.json").write_text('{\r\n  "ab_base-002/": "Look at <b>this</b>.", // mine\r\n}', encoding="utf-16")
    cli(
        "survey",
        BASE,
        "--out",
        "s.html",
        "--title",
        "T<",
        "--highlight",
        "Rookie",
        "--reasons",
        "why.json",
        "--json",
        "s.json",
        "--mint-replays",
    )
    assert load(Path("s.json"))["watch"][0]["reason"] == "Look at <b>this</b>."
    assert "Look at &lt;b&gt;this" in Path("s.html").read_text()
    Path("why.json").write_text('{"ab_bass-002": "x"}')
    assert "Did you mean ab_base-002?" in error_of("survey", BASE, "--reasons", "why.json", code=2)


def test_a_warehouse_built_without_out_is_found_and_adds_behaviour_and_viewers(games):
    cli("build", games)
    result = cli_json("survey", games, "--out", "s.html")
    assert "kill_conversion" in row(result, "rookie:v1", "imposter")["metrics"]
    assert len(list(Path("s-games").iterdir())) == len(result["watch"]) > 0


def test_cogs_vs_clips_has_no_winners_and_its_own_metrics():
    cli("build", GAMES / "cogs-vs-clips")
    result = cli_json("survey", GAMES / "cogs-vs-clips", "--highlight", "cranky")
    assert {"score", "deaths", "junctions_aligned", "junction_ticks"} <= set(row(result, "cranky:v1", "all")["metrics"])
    assert result["head_to_head"] == []
    assert result["watch"]


def test_teammates_are_not_a_field_a_tie_is_said_and_few_scores_are_the_lowest(tmp_path):
    for n in range(10):
        write_episode(tmp_path / "g", n, ["a:v1", "b:v1"], {"scores": [n, n]}, coworld_name="cogs_vs_clips")
    said = cli("survey", tmp_path / "g").stdout
    assert "are teammates, not a field" in said
    assert "no clear strength or weakness against its teammates" in said
    assert "Its team's score: mean 4.50; game by game, median 4.50, from 0.00 to 9.00.\n" in said
    assert "This is about a:v1, but b:v1 played as many games" in said
    assert re.findall(r"lowest scores: (\S+)", said) == ["0.00", "1.00"]
    assert "as many games" not in cli("survey", tmp_path / "g", "--highlight", "b").stdout


def test_a_small_sample_gets_no_impossible_interval(tmp_path):
    kills = row(cli_json("survey", CREWRIFT / "ops"), "rookie:v1", "imposter")["metrics"]["kills"]
    assert (kills["episodes"], kills["low"], kills["high"]) == (2, None, None)
    said = cli("survey", CREWRIFT / "ops", "--highlight", "rookie").stdout
    assert "too few games" in said
    assert "teammates" not in said
    for n, score in enumerate([0, 0, 0, 0, 10]):
        write_episode(tmp_path / "g", n, ["a:v1", "b:v1"], {"scores": [score, 1]})
    score = row(cli_json("survey", tmp_path / "g"), "a:v1", "all")["metrics"]["score"]
    assert (score["low"], score["high"]) == pytest.approx((0, 7.553), abs=0.001)


def test_games_without_behaviour_are_given_their_real_reason():
    cli("build", CREWRIFT / "ops")
    assert "leave out 1 of 2 games: 1 mid_game_disconnect." in cli("survey", CREWRIFT / "ops").stdout


def test_ticks_and_the_next_command_can_be_copied(games):
    assert cli("survey", games).stdout.endswith("games\n")
    cli("build", games)
    said, picks = cli("survey", games).stdout, cli_json("survey", games)["watch"]
    ticks = [(Path(pick["folder"]).name, str(pick["tick"])) for pick in picks if pick["tick"] is not None]
    assert re.findall(r"([\w-]+) --tick (\d+)\n", said) == ticks != []
    assert said.endswith("--recipes\n")


@pytest.mark.parametrize(
    ("better", "for_a_win", "called"),
    [
        ("higher", 4, ["strength"]),
        ("lower", -4, ["weakness"]),
        ("neither", 4, []),
        ("higher", -4, []),  # winners have less of it, so these games do not show that more is better
        ("lower", 4, []),
    ],
)
def test_a_lead_is_a_strength_only_at_the_better_end_of_a_metric(tmp_path, sample_warehouse, better, for_a_win, called):
    value = f"9 * (slot = 0)::INT + {for_a_win} * win::INT + hash(episode_id, slot) % 2"
    sql = f"SELECT episode_id, slot, {value} AS numerator, 1 AS denominator"
    (tmp_path / "mine.sql").write_text(f"-- better: {better}\n{sql} FROM episode_players")
    flags = ("--highlight", "rookie:v1", "--warehouse", sample_warehouse, "--metric", tmp_path / "mine.sql")
    (lead,) = (x for x in cli_json("survey", BASE, *flags)["leads"] if (x["metric"], x["kind"]) == ("mine", "leaders"))
    assert (lead["direction"], re.findall("strength|weakness", lead["sentence"])) == ("higher", called)


def test_the_headline_says_when_its_rate_is_of_seats_and_not_of_games(tmp_path):
    for index, scores in enumerate([[1, 0, 0], [0, 0, 1]]):
        write_episode(tmp_path / "games", index, ["p:v1", "p:v1", "rival:v1"], {"scores": scores, "win": scores})
    said = cli("survey", tmp_path / "games", "--highlight", "p:v1").stdout
    assert said.startswith("p:v1 wins 25% of its 4 seats in 2 games.")


def test_forced_roles_are_said():
    assert "A role was forced in 24 of 24 games" in cli("survey", BASE).stdout


def test_a_metric_of_events_builds_its_warehouse_which_then_serves_the_folders_below(games):
    Path("ends.sql").write_text("SELECT episode_id, slot, 7 AS numerator, 1 AS denominator FROM seats")
    assert cli_json("survey", games)["warehouse"] is None
    surveyed = cli_json("survey", games, "--metric", "ends.sql")
    assert surveyed["policies"][0]["metrics"]["ends"]["value"] == 7
    with locked(Path(surveyed["warehouse"])):  # as a long build would hold it
        assert cli_json("survey", games / "ab_base-001", "--metric", "ends.sql")["warehouse"] == surveyed["warehouse"]


def test_rare_wins_are_no_outliers_but_a_freak_among_them_is(tmp_path):
    for index in range(40):
        won = index % 6 == 0
        score = 900 if index == 6 else 100 * won + index % 7
        write_episode(tmp_path / "g", index, ["p:v1", "r:v1"], {"scores": [score, 0], "win": [won, not won]})
    tail = cli_json("survey", tmp_path / "g", "--highlight", "p:v1")["benchmark"]["tail"]
    assert [score for _, score in tail] == [900]


def test_a_page_has_one_mean_score_where_a_policy_holds_more_seats_in_some_games(tmp_path):
    for index, seats in enumerate([3, 1] * 3):
        write_episode(tmp_path / "g", index, ["p:v1"] * seats + ["r:v1"] * (4 - seats), {"scores": [seats] * 4})
    text = cli("survey", tmp_path / "g", "--highlight", "p:v1").stdout
    assert ("scores 2.50 on average" in text, "mean 2.50" in text) == (True, True)


def test_every_built_in_metric_with_a_better_end_has_words_of_its_own():
    everything = Traits(names_winner=True, counts_turns=True)
    metrics = [metric for game in known_games() for metric in built_in_metrics(game, everything)]
    assert [m.name for m in metrics if m.better != "neither" and does(m, 1).startswith("it is higher on")] == []
    assert does(find_metric("idle_share"), -1, "crew") == "as crew it idles less"


def test_a_game_whose_winner_is_unknown_is_neither_a_loss_nor_a_draw():
    for index in range(60):
        known = {"winner": 0, "moves": [10 + index % 3, 5]} if index < 20 else {"moves": [30 + index % 3, 5]}
        write_episode(Path("games"), index, ["a:v1", "b:v1"], {"scores": [5 + index, 1]} | known)
    found = survey(read_episodes("games"), highlight="a:v1")
    assert found.head_to_head["a:v1", "b:v1"].value == 1
    assert not [lead for lead in found.leads if lead.kind == "wins"]


def test_a_survey_of_one_game_version_leaves_the_others_events_in_the_warehouse():
    for index in range(4):
        game = write_episode(Path("g"), index, ["a:v1", "b:v1"], {"scores": [index, 1]}, coworld_version=f"{index % 2}")
        (game / "events.json").write_text('[{"tick": 1, "kind": "hit", "seat": 0}]')
    folder = cli_json("build", "g")["warehouse"]
    cli("survey", "g", "--game-version=1", "--metric=event:hit")
    assert asker(folder)("SELECT count(*) FROM events") == [(4,)]
