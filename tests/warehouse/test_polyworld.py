"""The row contract of references/polyworld.md. Rows are made from recorded MettaGrid games by none of our code."""

import json
import zlib

import pytest

from support import GAMES, asker, built, cli, cli_json, error_of, load, outside_data, stand_in

RECORDED = sorted((GAMES / "cogs-vs-clips").iterdir())
ORES = ("carbon", "oxygen", "germanium", "silicon")
GEAR = {"miner": 1, "aligner": 2, "scrambler": 3, "scout": 4}
FIGURES = "deaths, longest_stillness_ticks, junctions_aligned"


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def hosted(folder, scores, ticks, policies=None):
    """A Polyworld game as it is downloaded."""
    folder.mkdir(parents=True)
    policies = policies or ["me"] * len(scores)
    variant = "polyworld-four-score" if len(scores) == 32 else "polyworld-machina-daily"
    seats = [{"position": slot, "policy_name": name, "version": 1} for slot, name in enumerate(policies)]
    episode = {"id": folder.name, "status": "completed", "coworld_name": "cogs_vs_clips", "variant_name": variant}
    (folder / "episode.json").write_text(json.dumps(episode | {"participants": seats}))
    (folder / "results.json").write_text(json.dumps({"scores": scores, "ticks": ticks, "outcome": "time_limit"}))
    (folder / "replay").write_bytes(b"POLYWORLDREPLAY\2\0\5\0\x0d\0cogs_vs_clips" + folder.name.encode())
    return folder


def row(ts, player, key, **value):
    return {"ts": ts, "player": player, "key": key, "value": value}


def changes(field):
    """By the engine's step, which is one more than the replay's tick."""
    is_series = field and isinstance(field[0], list) and isinstance(field[0][1], list)
    return {tick + 1: value for tick, value in field} if is_series else {1: field}


def every_state(replay, agent):
    places = changes(agent["location"])
    stocks = changes(agent["inventory"])
    place = stock = None
    for step in range(1, replay["max_steps"] + 1):
        place = places.get(step, place)
        stock = stocks.get(step, stock)
        held = {replay["item_names"][item]: amount for item, amount in stock or ()}
        state = {"x": place[0], "y": place[1], "hp": held.get("hp", 0), "hearts": held.get("heart", 0)}
        state["gear"] = next((number for name, number in GEAR.items() if name in held), 0)
        yield step, state | {"cargo": [held.get(ore, 0) for ore in ORES]}


def as_polyworld(game, folder, *, logs):
    """The recorded game with a log for each seat, or else with a trace. Returns its junctions' ids by place."""
    truth = load(game / "truth.json")
    packed = next(game.glob("replay*")).read_bytes()
    replay = json.loads(packed if packed.startswith(b"{") else zlib.decompress(packed, 47))
    steps = truth["steps"]
    hosted(folder, [truth["junction_ticks_held"]["cogs"] / steps] * 8, steps)
    aligners = {(each["engine_step"], each["junction_id"]): each["slot"] for each in truth["alignments"]}
    rows = []
    ids = {}
    for thing in replay["objects"]:
        if "agent_id" in thing and logs:
            lines = [{"event": "cog", "tick": step} | state for step, state in every_state(replay, thing)]
            write_lines(folder / f"policy_agent_{thing['agent_id']}.log", lines[:-1])
        elif "agent_id" in thing:
            rows += [row(step, thing["agent_id"], "cog", **state) for step, state in every_state(replay, thing)]
        elif thing["type_name"] == "junction":
            x, y = thing["location"]
            ids[x, y] = thing["id"]
            for step, tags in ({1: []} | changes(thing["tag_ids"])).items():
                owners = [who for who, tag in ((0, "net:cogs"), ("clips", "net:clips")) if replay["tags"][tag] in tags]
                rows.append(
                    row(step, aligners.get((step, thing["id"])), "junction", x=x, y=y, owner=[*owners, None][0])
                )
    if not logs:
        write_lines(folder / "trace.jsonl", [*sorted(rows, key=lambda each: each["ts"]), row(steps, None, "end")])
    return ids


def check_seats(ask, truth, unseen_deaths, unseen_steps):
    """A log does not see the last step."""
    last = truth["steps"] - unseen_steps
    died = {(death["engine_step"] - 1, death["slot"]) for death in truth["deaths"] if death["engine_step"] <= last}
    found = set(ask("SELECT ts, slot FROM agent_deaths"))
    assert (found - died, len(died - found)) == (set(), unseen_deaths)
    measured = {(slot, name): value for slot, name, value in ask("SELECT slot, metric, numerator FROM seat_metrics")}
    for slot, agent in enumerate(truth["agents"]):
        aligned = [each for each in truth["alignments"] if each["slot"] == slot and each["engine_step"] <= last]
        assert measured[slot, "junctions_aligned"] == len(aligned)
        assert measured[slot, "deaths"] == sum(own == slot for _, own in found)
        assert 0 <= agent["max_steps_without_motion"] - measured[slot, "longest_stillness_ticks"] <= 18 + unseen_steps
        assert measured[slot, "junction_ticks"] == truth["junction_ticks_held"]["cogs"]


def check_a_trace(tmp_path, game, unseen_deaths=0):
    truth = load(game / "truth.json")
    ids = as_polyworld(game, tmp_path / "traced", logs=False)
    ask = built(tmp_path / "w", tmp_path / "traced")
    check_seats(ask, truth, unseen_deaths, 0)
    held = truth["junction_ticks_held"]
    totals = (truth["num_junctions"], held["cogs"], held["clips"])
    assert ask("SELECT junctions, cogs_ticks, clips_ticks FROM territory") == [totals]
    aligned = ask(
        "SELECT ts + 1, slot, x, y FROM alignments JOIN (FROM junctions WHERE tick_start = 0) USING (junction)"
    )
    assert sorted((step, slot, ids[x, y]) for step, slot, x, y in aligned) == sorted(
        (each["engine_step"], each["slot"], each["junction_id"]) for each in truth["alignments"]
    )
    gained = [sum(agent["gained"].get(ore, 0) for ore in ORES) for agent in truth["agents"]]
    assert ask("SELECT list(cargo_gained ORDER BY slot) FROM agents") == [(gained,)]
    last = truth["snapshots"][-1]
    where = ask(
        f"SELECT x, y FROM positions WHERE {last['engine_step'] - 1} - ts BETWEEN 0 AND ticks - 1 ORDER BY slot"
    )
    assert where == [tuple(agent["location"]) for agent in last["agents"]]
    everything = "SELECT slot, metric, numerator, denominator FROM seat_metrics WHERE metric != 'score' ORDER BY ALL"
    assert ask(everything) == built(tmp_path / "original", game)(everything)


def check_logs(tmp_path, game, unseen_deaths=0):
    as_polyworld(game, tmp_path / "logged", logs=True)
    ask = built(tmp_path / "of-logs", tmp_path / "logged")
    check_seats(ask, load(game / "truth.json"), unseen_deaths, 1)
    assert ask("FROM seat_metrics WHERE metric IN ('mean_hold_ticks', 'own_junction_ticks')") == []


@pytest.mark.parametrize("check", [check_a_trace, check_logs])
@pytest.mark.parametrize("game", RECORDED, ids=lambda path: path.name)
def test_rows_give_back_the_running_engines_own_counters(tmp_path, game, check):
    check(tmp_path, game)


@pytest.mark.slow
def test_so_do_those_of_every_recorded_game(tmp_path):
    for game in outside_data("recorded", "cogs-vs-clips").glob("*/*/"):
        for check in (check_a_trace, check_logs):
            check(tmp_path / game.name, game, unseen_deaths=int(game.name == "full_scramble_s12"))


def own_lines(deaths=1):
    """A game of 20 ticks. It aligns at tick 3, last moves at tick 5, and dies with its last heart at tick 10."""
    for tick in range(20):
        hp = 0 if tick in (10, 14, 18)[:deaths] else 50
        hearts = (tick < 3) + (tick < 10)
        yield {
            "event": "cog",
            "tick": tick,
            "x": min(tick, 5),
            "y": 2,
            "hp": hp,
            "gear": 2 * (tick < 11),
            "hearts": hearts,
        }


def annotation(time, **figures):
    return {"schema_version": 1, "time": time, "kind": "intent", "function": "cog_totals", "args": figures}


def test_the_score_gives_each_teams_junction_ticks_and_nothing_else_is_made_up(tmp_path):
    game = hosted(tmp_path / "g", [37.2767] * 8 + [0.0003] * 8 + [0.0] * 8 + [4.2159] * 8, 10000)
    ask = built(tmp_path / "w", game)
    teams = "SELECT DISTINCT slot // 8, numerator FROM seat_metrics WHERE metric = 'junction_ticks' ORDER BY ALL"
    assert ask(teams) == [(0, 372767), (1, 3), (2, 0), (3, 42159)]
    assert ask(f"SELECT DISTINCT {FIGURES}, left_out FROM agents") == [(None, None, None, None)]
    assert "ships no expander" in cli_json("build", game, "--out", tmp_path / "w")["warnings"][0]
    assert "ships no expander" in error_of("view", game, code=2)


def test_a_local_game_is_known_by_its_tape(tmp_path):
    game = hosted(tmp_path / "g", [1.5] * 8, 100)
    (game / "episode.json").unlink()
    assert built(tmp_path / "w", game)("SELECT DISTINCT team_junction_ticks FROM agents") == [(150,)]


def test_a_seat_is_measured_only_if_it_told_of_the_whole_game(tmp_path):
    game = hosted(tmp_path / "g", [1.0] * 32, 20)
    whole = list(own_lines())
    logs = {
        0: whole,
        1: whole[:12],
        2: whole[::2],
        3: [*whole[:7], whole[7] | {"hp": "full"}, *whole[8:]],
        4: [{"event": "died", "tick": 4}],
        5: whole[:12],
        6: [{"event": "cog_totals", "tick": 19, "deaths": 0}],
        7: [{"event": "cog_totals", "tick": 12, "deaths": 0}],
        8: [{"event": "cog_totals", "tick": 19, "deths": 0}],
    }
    for slot, lines in logs.items():
        write_lines(game / f"policy_agent_{slot}.log", lines)
    totals = annotation(19, deaths=2, longest_stillness_ticks=7, junctions_aligned=3)
    write_lines(game / "policy_annotations_5.jsonl", [totals])
    ask = built(tmp_path / "w", game)
    assert ask(f"SELECT slot, {FIGURES} FROM agents WHERE coalesce({FIGURES}) IS NOT NULL ORDER BY slot") == [
        (0, 1, 14, 1),
        (5, 2, 7, 3),
        (6, 0, None, None),
    ]
    assert ask("SELECT slot, ts, gear_lost, cargo_lost FROM agent_deaths") == [(0, 9, "aligner", None)]
    assert ask("SELECT count(cargo_gained), count(death_loop) FROM agents") == [(0, 0)]
    why = dict(ask("SELECT slot, left_out FROM agents WHERE left_out IS NOT NULL"))
    words = {1: "stop at tick 11 of 20", 2: "for tick 1,", 3: "$.hp", 7: "for tick 19", 8: "none of deaths"}
    assert {slot: words[slot] in text for slot, text in why.items()} == dict.fromkeys(words, True)


def test_logs_that_arrive_after_a_build_are_measured_by_the_next(tmp_path):
    game = hosted(tmp_path / "g", [1.0] * 8, 20)
    built(tmp_path / "w", game)
    write_lines(game / "policy_agent_0.log", own_lines(2))
    assert built(tmp_path / "w", game)("SELECT slot, numerator FROM seat_metrics WHERE metric = 'deaths'") == [(0, 2)]


def four_teams():
    """100 ticks. Team 0 holds the first junction for 30, team 1 takes it for the last 61, and team 3 has one for 51."""
    state = {"hp": 50, "gear": 2, "hearts": 1, "cargo": [0, 0, 0, 0]}
    rows = [row(0, slot, "cog", x=3 + 2 * (slot % 8), y=3 + 5 * (slot // 8), **state) for slot in range(32)]
    rows += [row(0, None, "junction", x=x, y=10, owner=None) for x in (1, 10, 20)]
    return [
        *rows,
        row(0, None, "object", type="wall", x=22, y=22),
        row(10, 2, "junction", x=1, y=10, owner=0),
        row(20, 9, "cog", x=2, y=10, **state | {"cargo": [4, 0, 0, 1]}),
        row(20, 1, "cog", x=1, y=9, **state),
        row(40, None, "junction", x=1, y=10, owner=1),
        row(50, 31, "junction", x=20, y=10, owner=3),
        row(60, 17, "cog", x=5, y=13, **state | {"hp": 0, "gear": 0, "hearts": 0}),
        row(70, 4, "waved", at=5),
        row(100, None, "end"),
    ]


def four_score(folder, rows):
    policies = [name for name in ("me", "b", "c", "d") for _ in range(8)]
    game = hosted(folder, [score for score in (0.3, 0.61, 0.0, 0.51) for _ in range(8)], 100, policies)
    write_lines(game / "trace.jsonl", rows)
    return game


def test_four_teams_from_a_program_reach_the_tables_the_recipes_and_the_viewer(tmp_path):
    game = four_score(tmp_path / "g", four_teams())
    (game / "trace.jsonl").rename(tmp_path / "rows")
    program = stand_in(tmp_path / "program", f"say(open({str(tmp_path / 'rows')!r}, 'rb').read())")
    cli("build", game, "--out", tmp_path / "w", "--expand-replay", program)
    ask = asker(tmp_path / "w")
    assert ask("SELECT ts, slot, held_ticks, method FROM alignments ORDER BY ts") == [
        (9, 2, 30, "stated"),
        (39, 9, 61, "adjacent"),
        (49, 31, 51, "stated"),
    ]
    assert ask("SELECT DISTINCT team, team_junction_ticks FROM agents ORDER BY 1") == [
        (0, 30),
        (1, 61),
        (2, 0),
        (3, 51),
    ]
    assert ask("SELECT slot, zero_hp_ticks, gear_lost FROM agent_deaths") == [(17, 41, "aligner")]
    assert ask("SELECT ts, slot FROM events WHERE key = 'waved'") == [(70, 4)]
    for recipe, figure in (("territory", "61"), ("recovery", "c:v1"), ("throughput", "0.5")):
        assert figure in cli("query", tmp_path / "w", "--recipe", recipe).stdout
    timeline = cli("query", tmp_path / "w", "--recipe", "timeline", "-p", "episode=g").stdout
    assert timeline.index("alignment") < timeline.index("death") < timeline.index("waved")
    cli("view", game, "--warehouse", tmp_path / "w", "--out", tmp_path / "v.html")
    assert '[49,20,10,"yellow",null]' in (tmp_path / "v.html").read_text().replace(" ", "")


def replaced(place, new):
    rows = four_teams()
    rows[place : place + 1 or None] = new
    return rows


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (replaced(-1, []), "no `end` row"),
        (replaced(-1, [row(99, None, "end")]), "the game had 100 ticks"),
        (replaced(-4, [row(51, 31, "junction", x=20, y=10, owner=3)]), "50 junction-ticks in the rows, and 51"),
        (replaced(-4, [row(50, 31, "junction", x=20, y=10, owner=4)]), "no team 4"),
        (replaced(-4, [row(50, 0, "junction", x=20, y=10, owner=3)]), "seat 0 is not of team 3"),
        (replaced(-4, [row(50, 31, "junction", x=21, y=10, owner=3)]), "no row at tick 0"),
        (replaced(-4, [row(5, 31, "junction", x=20, y=10, owner=3)]), "follows tick 40"),
        (replaced(5, []), "seat 5 has no `cog` row"),
        (replaced(5, [row(0, 32, "cog")]), "from 0 to 31"),
        (replaced(5, [row(0, 5, "cog", x=1, y=1, hp=1, gear=0, hearts=0)]), "no `cargo`"),
        (replaced(5, [row(0, 5, "cog", x=1, y=1, hp=1, gear=9, hearts=0)]), "$.gear"),
        ([each for each in four_teams() if each["key"] != "junction"], "no `junction` row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rows_that_break_the_contract_or_miss_the_score_are_refused(tmp_path, rows, reason):
    ask = built(tmp_path / "w", four_score(tmp_path / "g", rows))
    assert reason in ask("SELECT detail FROM episodes")[0][0]
    assert ask("SELECT count(*) FROM positions") == [(0,)]


def test_a_survey_and_a_comparison_need_only_the_score_and_our_own_lines(tmp_path):
    for arm, deaths, score in (("old", 2, 1.0), ("new", 0, 3.0)):
        for number in range(8):
            game = hosted(tmp_path / arm / f"{arm}{number}", [score + number / 20] * 8, 20, [arm] * 8)
            write_lines(game / "policy_agent_0.log", own_lines(deaths + number % 2))
    for target in ("deaths", "junction_ticks"):
        assert (
            cli_json("ab", "compare", tmp_path / "old", tmp_path / "new", "--target", target)["verdict"] == "improved"
        )
    cli("build", tmp_path / "old")
    metrics = cli_json("survey", tmp_path / "old", "--out", tmp_path / "s.html")["policies"][0]["metrics"]
    assert {"deaths", "junction_ticks"} <= metrics.keys()
    write_lines(tmp_path / "new" / "new0" / "policy_agent_0.log", list(own_lines())[:9])
    said = cli("ab", "compare", tmp_path / "old", tmp_path / "new", "--target", "deaths").stdout
    assert "could not be used in 1 of its games" in said
    assert "Behaviour metrics leave out" not in said
