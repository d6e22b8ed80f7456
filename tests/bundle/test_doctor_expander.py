import itertools
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import BASE, GAMES, cli, cli_json, copy, stand_in

pytestmark = pytest.mark.usefixtures("docker")
COMMIT = "0123456789abcdef0123456789abcdef01234567"
PARTS = """
import json
for line in trace().splitlines():
    if json.loads(line)["ts"] < TICK:
        say(line + b"\\n")
for key, value in (("trace_warning", {"fail_tick": TICK}), ("trace_complete", {"complete": False})):
    say(json.dumps({"ts": TICK, "player": -1, "key": key, "value": value}).encode() + b"\\n")
sys.exit(1)"""
MID_GAME = PARTS.replace("TICK", "700")
AT_THE_START = PARTS.replace("TICK", "3")


@pytest.fixture(autouse=True)
def takes(monkeypatch):
    """Sets how long every run of an expander seems to take."""

    def set_clock(seconds):
        clock = SimpleNamespace(perf_counter=itertools.count(0, seconds).__next__)
        monkeypatch.setattr("coworld_bundle.doctor.expanders.time", clock)

    set_clock(0.15)
    return set_clock


def check(name, *flags, code=0):
    (found,) = [each for each in cli_json("doctor", *flags, code=code)["checks"] if each["name"] == name]
    return SimpleNamespace(**found)


def tried(body, code=0):
    return check("expander", "--expand-replay", stand_in(Path("expand").absolute(), body), code=code)


def download(*numbers):
    for number in numbers:
        copy(BASE / f"ab_base-00{number}", Path(f".coworld-skills/episodes/league/ereq_{number}").absolute())


@pytest.mark.usefixtures("quick_retries")
def test_the_source_is_printed_or_said_to_be_unknown(serve):
    offline = check("source", code=1)
    assert (offline.state, "could not be read" in offline.detail) == ("skip", True)
    game = serve().state.catalogue.worlds[0].manifest["game"]
    assert "has no game.runnable.source_url" in check("source").detail
    game["runnable"] = {"source_url": f"https://example.com/us/crewrift/tree/{COMMIT}/src"}
    for flags in ([], ["--league", "Crewrift"]):
        text = cli("doctor", *flags).stdout
        assert f"built from https://example.com/us/crewrift at commit {COMMIT}." in text
        assert "ships its own script" in text
    game["runnable"] = {"source_url": "https://example.com/us/crewrift/tree/main"}
    assert "names no commit" in check("source").detail


def test_a_sample_shows_speed_and_breakage_but_never_the_version(serve, takes):
    serve()
    fast = tried("say(trace())")
    assert fast.state == "ok"
    assert "sample in 0.15 s" in fast.detail
    assert "cannot show whether this one matches" in fast.detail
    assert tried(AT_THE_START).state == "warn"
    assert "put it back" in tried("sys.exit('map.json: No such file or directory')").detail
    takes(1.5)
    slow = tried("say(trace())")
    assert (slow.state, "looks unoptimised" in slow.detail) == ("warn", True)


def test_it_takes_three_mid_game_failures_to_blame_the_version(serve):
    serve()
    download(1)
    one = tried(MID_GAME)
    assert (one.state, "another version" in one.detail) == ("warn", False)
    assert tried(AT_THE_START, code=1).state == "fail"
    assert "it has moved" in tried("sys.exit('it has moved')", code=1).detail
    download(2, 3)
    assert "another version" in tried(MID_GAME, code=1).detail
    Path("expand.calls").unlink()
    second = tried(f"if len(open(sys.argv[0] + '.calls').readlines()) > 1:\n    say(trace()); sys.exit()\n{MID_GAME}")
    assert (second.state, "did not read 1 newer game" in second.detail) == ("ok", True)


def test_one_of_several_may_be_for_another_version(serve, tmp_path):
    serve()
    download(1)
    programs = [stand_in(tmp_path / "old", AT_THE_START), stand_in(tmp_path / "new", "say(trace())")]
    found = cli_json("doctor", *(f"--expand-replay={program}" for program in programs))["checks"]
    assert [each["state"] for each in found if each["name"] == "expander"] == ["warn", "ok"]


def test_an_installed_expander_is_really_run_whatever_traces_are_at_hand(serve, tmp_path, monkeypatch):
    serve()
    download(1)
    program = stand_in(tmp_path / "expand", "say(trace())")
    cli("build", ".coworld-skills/episodes/league", "--expand-replay", program, "--events-only", "--workers", 1)
    monkeypatch.setenv("CREWRIFT_EXPAND_REPLAY", str(program))
    assert "reads ereq_" in check("expander").detail
    assert len(Path(f"{program}.calls").read_text().splitlines()) == 2


def test_the_sandboxs_games_do_not_judge_the_version(serve):
    serve()
    cli("fetch", "--policy", "rookie:v1", "-n", 1)
    skewed = tried("trace = lambda: b''" + AT_THE_START)
    assert (skewed.state, "sandbox's recordings cannot show" in skewed.detail) == ("warn", True)


def test_players_of_cogs_vs_clips_are_not_sent_to_look_for_one(serve):
    league = serve(GAMES / "cogs-vs-clips").state.catalogue.worlds[0].name
    found = check("expander", "--league", league)
    assert (found.state, found.fix) == ("skip", None)
