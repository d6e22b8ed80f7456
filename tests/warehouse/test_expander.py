import json
import sys
import zlib
from pathlib import Path

import pytest

from support import (
    BASE,
    CREWRIFT,
    asker,
    cli,
    cli_json,
    copy,
    edit,
    load,
    outside_data,
    stand_in,
    trace_rows,
    write_trace,
)

ask = asker("w")
SKEWED = """
for key, value in (("trace_warning", '"fail_tick":33'), ("trace_complete", '"complete":false')):
    print('{"ts":33,"player":-1,"key":"%s","value":{%s}}' % (key, value))
sys.exit(1)"""


def build(games, *expanders, code=0, flags=()):
    named = [f"--expand-replay={expander}" for expander in expanders]
    return cli_json("build", games, "--out", "w", "--workers", 1, *named, *flags, code=code)


def calls(expander):
    return Path(f"{expander}.calls").read_text().splitlines()


def test_a_new_cadence_or_expander_is_built_again_and_none_loses_nothing(games, tmp_path):
    one, other = stand_in(tmp_path / "expand replay", "say(trace())"), stand_in(tmp_path / "other", "say(trace()) ")
    game, coarse = games / "ab_base-001", ["--snapshot-every", 24]
    steps = [(one, coarse), (one, coarse), (one, []), (other, []), (other, ["--events-only"])]
    assert [build(game, expander, flags=flags)["built"] for expander, flags in steps] == [1, 0, 1, 1, 1]
    assert [call.rpartition(" ")[0] for call in calls(one)] == [f"--format jsonl --snapshot-every {n}" for n in (24, 1)]
    assert calls(other) == [f"--format jsonl --snapshot-every 1 {game / 'replay.z'}"]
    assert build(game)["built"] == 0


def test_of_several_expanders_the_one_whose_hashes_pass_is_used_and_recorded(games, tmp_path):
    stale, right = stand_in(tmp_path / "stale", SKEWED), stand_in(tmp_path / "right", "say(trace())")
    assert build(games, stale, code=1)["episodes"]["excluded"] == {"expander_mismatch": 3}
    assert ask("SELECT DISTINCT hash_failed FROM episodes") == [(True,)]
    assert build(games, stale, code=1)["built"] == 0  # a hash failure is tried again only under another expander
    assert build(games, stale, right)["episodes"]["usable"] == 3
    assert ask("SELECT DISTINCT split_part(expander, '@', 1) FROM episodes") == [("right",)]
    assert build(games, right)["built"] == 0


def test_a_mismatch_is_reported_after_the_first_batch(games, tmp_path):
    result = cli("build", games, "--workers", 1, "--expand-replay", stand_in(tmp_path / "stale", SKEWED), code=1)
    assert "2 of 2 replays fail their hashes" in result.stderr


def test_a_disconnect_is_not_blamed_on_the_expander():
    result = build(CREWRIFT / "ops")
    assert result["episodes"]["excluded"] == {"connect_timeout": 2, "disconnect_timeout": 1, "mid_game_disconnect": 1}
    assert "seat 2" in result["excluded"][0]["detail"]
    assert result["warnings"] == []
    assert ask("SELECT count(DISTINCT episode_id), (SELECT count(*) FROM episode_players) FROM phases") == [(1, 16)]
    assert ask("SELECT DISTINCT key FROM events JOIN episodes USING (episode_id) WHERE hash_failed") == [("chat",)]


@pytest.mark.parametrize(
    ("body", "flags", "reason", "words"),
    [
        ("time.sleep(600)", ["--timeout", 0.5], "expander_timeout", "0.5 s"),
        ("hoard = bytearray(400 << 20)", ["--memory", 200], "expander_failed", "MemoryError"),
        ("say(trace()[:99999]); os.kill(os.getpid(), 9)", [], "expander_failed", "exited with -9"),
        ("print('usage: nope')", [], "unreadable_trace", "line 1 is not JSON"),
    ],
    ids=["hangs", "hoards", "crashes", "babbles"],
)
def test_a_misbehaving_expander_is_stopped_and_named(tmp_path, body, flags, reason, words):
    if "--memory" in flags and sys.platform != "linux":
        pytest.skip("only Linux enforces the memory cap")
    (excluded,) = build(BASE / "ab_base-001", stand_in(tmp_path / "x", body), flags=flags, code=1)["excluded"]
    assert excluded["reason"] == reason
    assert words in excluded["detail"]


def test_a_timeout_is_tried_again_when_the_limit_changes(tmp_path):
    mended = tmp_path / "mended"
    expander = stand_in(tmp_path / "x", f"say(trace()) if os.path.exists({str(mended)!r}) else time.sleep(600)")
    build(BASE / "ab_base-001", expander, flags=["--timeout", 0.3], code=1)
    mended.touch()
    assert build(BASE / "ab_base-001", expander, flags=["--timeout", 0.3], code=1)["built"] == 0
    assert build(BASE / "ab_base-001", expander)["built"] == 1


def test_a_cut_replay_is_told_without_running_the_expander(games, tmp_path):
    replay = games / "ab_base-001" / "replay.z"
    replay.write_bytes(zlib.decompress(replay.read_bytes())[:30001])
    assert build(replay.parent, stand_in(tmp_path / "x", ""), code=1)["episodes"]["excluded"] == {"replay_cut": 1}
    assert not (tmp_path / "x.calls").exists()


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("ok_raw", None),
        ("zlib", None),
        ("corrupt_hash_value", "hash_failed"),
        ("skew_replay_from_4990c72", "expander_mismatch"),
        ("skew_time_limit_old_expander", "expander_mismatch"),
        ("skew_time_limit_old_replay", "expander_mismatch"),
        ("truncated_at_record", "replay_cut"),
        ("truncated_mid_record", "replay_cut"),
        ("source_tree_missing", "expander_failed"),
        ("zlib_truncated", "unreadable_replay"),
        ("not_a_replay", "unreadable_replay"),
        ("empty", "unreadable_replay"),
    ],
)
def test_each_recorded_fault_of_the_real_expander(tmp_path, case, reason):
    recorded, game = outside_data("public", "expander-faults", case), copy(CREWRIFT / "field/field-002", tmp_path / "g")
    (game / "replay.z").write_bytes((recorded / "input.bin").read_bytes())
    code = load(recorded / "case.json")["exit_code"]
    play = f"say(open({str(recorded / 'stdout.txt')!r}, 'rb').read()); sys.exit({code})"
    result = build(game, stand_in(tmp_path / "x", play), code=int(bool(reason)))
    assert list(result["episodes"]["excluded"]) == ([reason] if reason else [])


def test_a_trace_of_another_game_is_caught_by_the_results(games):
    write_trace(games / "ab_base-001", trace_rows(games / "ab_base-002"))
    (excluded,) = build(games)["excluded"]
    assert excluded["reason"] == "results_mismatch"


def test_exclusions_that_fall_on_one_kind_of_game_are_called_biased(tmp_path):
    for game in sorted(BASE.iterdir()):
        folder = copy(game, tmp_path / "all" / game.name)
        if load(folder / "results.json")["win"][0]:
            write_trace(folder, trace_rows(folder)[:50])
    assert any("13 of the 13 set aside were won by imposter" in line for line in build(tmp_path / "all")["warnings"])


def test_without_a_trace_or_an_expander_there_are_results_and_a_clear_word(games):
    (games / "ab_base-001" / "trace-24.jsonl.zst").unlink()
    assert "needs the game's expander" in build(games)["warnings"][0]
    assert ask("SELECT count(DISTINCT episode_id) FROM seat_metrics WHERE metric = 'ejected_rate'") == [(2,)]
    assert "results only" in cli("query", "w", "SELECT 1").stdout


def test_a_polyworld_tape_gives_scores_and_the_same_word(tmp_path):
    game = copy(BASE / "ab_base-001", tmp_path / "g")
    (game / "trace-24.jsonl.zst").unlink()
    (game / "replay.z").write_bytes(b"POLYWORLDREPLAY\2\0\4\0\x0d\0cogs_vs_clips" + bytes(50))
    (game / "results.json").write_text(json.dumps({"scores": [2.5] * 8, "ticks": 10000, "outcome": "time_limit"}))
    edit(game / "episode.json", coworld_name="cogs_vs_clips", participant_scores=[])
    assert "Polyworld" in build(game)["warnings"][0]
    assert ask("SELECT avg(score) FROM episode_players") == [(2.5,)]
