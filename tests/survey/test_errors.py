"""Errors in our own seats' logs: which stopped a seat, and how they are told."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_survey import errors
from coworld_survey.errors import errors_in
from support import cli, cli_json, error_of, spawn, write_duels

ACT = "import logging, sys, traceback\ndef act(): return {}['role']\n"
PYTHON = """Traceback (most recent call last):
  File "/app/bot.py", line 90, in <module>
    main()
  File "/app/bot.py", line 41, in act
    seen[name]
KeyError: 'red'
"""
CAUGHT = PYTHON.replace("<module>", "step") + "tick 2\n"
HANG_UP = PYTHON.replace("KeyError: 'red'", "websockets.exceptions.ConnectionClosedError: no close frame received")
NIM = """Traceback (most recent call last)
/app/bot.nim(80)          bot
/app/bot.nim(12)          choose
/nim/lib/system/fatal.nim(53) sysFatal
Error: unhandled exception: index 5 not in 0 .. 3 [IndexDefect]
"""
BASIC = "Player slot 0 started.\n\nBASIC error: division by zero at line 12\n\nPlayer slot 0 completed.\n"
KEY_ERROR = "KeyError in act (bot.py)"
RUNNING = {"state": "running"}
FAILED = {"state": "exited", "exit_code": 1, "reason": "Error"}
LEFT = {"state": "exited", "exit_code": 0}


def games(logs, outcomes=None, status=None, root="g", policy="p:v1"):
    write_duels(Path(root), policy, outcomes or [1] * len(logs))
    for folder, log in zip(sorted(Path(root).iterdir()), logs, strict=True):
        if log is not None:
            (folder / "policy_agent_0.log").write_bytes(log.encode() if isinstance(log, str) else log)
        if status:
            players = [{"slot": slot, **each} for slot, each in enumerate(status)]
            (folder / "player_status.json").write_text(json.dumps({"schema_version": "1", "players": players}))
    return Path(root)


def told(folder):
    """Each signature with its fate, in one game. The metric must agree."""
    (episode,) = read_episodes(folder).episodes
    kinds = errors_in([episode], "p:v1").kinds
    assert [seat.at_fault for seat in episode.seats] == [any(kind.stopped for kind in kinds), False]
    return {k.signature: "stopped" if k.stopped else "unclear" if k.unclear else "carried on" for k in kinds}


@pytest.mark.parametrize(
    ("program", "fate"),
    [
        ("act()", "stopped"),
        ("try: 1 / 0\nexcept Exception: act()", "stopped"),
        ("def f():\n try: act()\n except Exception: logging.exception('x')\nf()\nprint('on')", "carried on"),
        ("def f():\n try: act()\n except Exception: traceback.print_exc()\nf()", "unclear"),
        ("for _ in range(2):\n try: act()\n except Exception: traceback.print_exc()", "unclear"),
        ("import threading\nt = threading.Thread(target=act)\nt.start()\nt.join()", "unclear"),
        (
            "import json\ntry: act()\nexcept Exception: print(json.dumps({'e': traceback.format_exc()}))\nprint('on')",
            "carried on",
        ),
    ],
)
def test_what_python_really_prints(program, fate):
    Path("bot.py").write_text(ACT + program)
    ran = subprocess.run([sys.executable, "-u", "bot.py"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert (ran.returncode != 0) == (fate == "stopped")
    assert told(games([ran.stdout])) == {KEY_ERROR: fate}


@pytest.mark.parametrize(
    ("log", "status", "expected"),
    [
        (BASIC, None, {"BASIC error: division by zero at line N": "stopped"}),
        (NIM, None, {"IndexDefect in choose (bot.nim)": "stopped"}),
        ("SIGSEGV: Illegal storage access. (Attempt to read from nil?)\n", None, {"SIGSEGV": "stopped"}),
        (NIM.rpartition("/nim/lib")[0] + "tick 2\n", None, {"A stack trace in choose (bot.nim)": "carried on"}),
        ("red says: BASIC error: ha\nblue says: Traceback (most recent call last):\nok\n", None, {}),
        (CAUGHT + PYTHON, None, {KEY_ERROR: "stopped"}),
        (PYTHON + "buffered\n", None, {KEY_ERROR: "unclear"}),
        (PYTHON + "buffered\n", [FAILED], {KEY_ERROR: "stopped"}),
        (PYTHON, [RUNNING], {KEY_ERROR: "carried on"}),
        (PYTHON, [LEFT], {KEY_ERROR: "unclear"}),
        (HANG_UP, [FAILED], {"websockets.exceptions.ConnectionClosedError in act (bot.py)": "unclear"}),
        (
            CAUGHT,
            [FAILED | {"exit_code": 137, "reason": "OOMKilled"}],
            {"Exit code 137 (OOMKilled)": "stopped", KEY_ERROR: "carried on"},
        ),
        (None, [FAILED], {"Exit code 1": "stopped"}),
        ("fine\n", [RUNNING, FAILED], {}),
        (
            PYTHON,
            [FAILED | {"finished_at": "2026-01-01T00:05:02Z"}, LEFT | {"finished_at": "2026-01-01T00:05:00Z"}],
            {KEY_ERROR: "unclear"},
        ),
        (gzip.compress(PYTHON.encode()), None, {KEY_ERROR: "stopped"}),
        (PYTHON.replace("\n", "\r\n").encode("utf-16"), None, {KEY_ERROR: "stopped"}),
        (repr(PYTHON.encode()), None, {KEY_ERROR: "stopped"}),
    ],
    ids=range(18),
)
def test_what_shows_that_a_seat_stopped(log, status, expected):
    assert told(games([log], status=status)) == expected


def test_a_game_that_died_of_something_else_blames_nobody():
    folder = games([PYTHON], [None])
    row = folder / "game-0000" / "episode.json"
    row.write_text(row.read_text().replace("player_error", "game_unhealthy"))
    assert told(folder) == {KEY_ERROR: "unclear"}


def test_another_episodes_log_is_not_this_ones():
    folder = games([None])
    (folder / "game-0000" / "ereq_00000000-0000-4000-8000-000000000000-policy_agent_0.log").write_text(PYTHON)
    assert told(folder) == {}


def test_errors_anywhere_in_a_long_log_and_a_cut_that_is_said(monkeypatch):
    across_blocks = "x" * ((1 << 20) - 60) + "\n" + CAUGHT.replace("KeyError", "TypeError")
    folder = games([across_blocks + "tick\n" * 600_000 + PYTHON])
    assert told(folder) == {KEY_ERROR: "stopped", "TypeError in act (bot.py)": "carried on"}
    assert "only in part" not in errors_in(read_episodes(folder).episodes, "p:v1").summary
    monkeypatch.setattr(errors, "_READ_WHOLE_BYTES", 1 << 20)
    assert told(folder) == {KEY_ERROR: "stopped"}
    assert "only in part" in errors_in(read_episodes(folder).episodes, "p:v1").summary


def test_a_survey_groups_counts_and_hides_secrets():
    leaky = PYTHON.replace("41", "43").replace("'red'", "'<script>' token=SESAME")
    absent = "No logs collected for pod p container player: the pod was deleted before log collection.\n"
    folder = games([PYTHON, CAUGHT * 3, leaky, "fine\n", absent], [1, 1, 0, 0, 1])
    found = cli_json("survey", folder, "--highlight", "p:v1")
    (report,) = found["errors"]
    (kind,) = report["kinds"]
    assert (report["games"], report["games_with_logs"], kind["games"], kind["stopped"]) == (5, 4, 3, 2)
    assert Path(kind["path"]) == Path("g/game-0002/policy_agent_0.log").absolute()
    metrics = next(row["metrics"] for row in found["policies"] if row["policy"] == "p:v1")
    assert (metrics["ops_fail_rate"]["value"], metrics["score"]["value"]) == (2 / 5, 3 / 5)
    text = cli("survey", folder, "--highlight", "p:v1", "--out", "page.html").stdout
    page = Path("page.html").read_text()
    for output in (text, page, json.dumps(found)):
        assert KEY_ERROR in output
        assert "SESAME" not in output
    assert "No log could be read for 1 of its 5 seats" in text
    assert "<script>" not in page


def test_when_every_game_died_the_error_says_why():
    assert KEY_ERROR in error_of("survey", games([PYTHON] * 2, [None] * 2), code=2)


@pytest.mark.parametrize("outcome", [1, None], ids=["completed", "all dead"])
def test_the_dashboard_fetches_logs_and_shows_their_errors(serve, outcome):
    sandbox = serve(games([PYTHON] * 2, [outcome] * 2))
    roster = [{"player": {"policy_ref": name}, "slot": slot} for slot, name in enumerate(["p:v1", "rival:v1"])]
    request = sandbox.state.create({"target": {"league_name": "Duel"}, "roster": roster, "num_episodes": 2})
    process = spawn("dashboard", request.id)
    try:
        page = httpx.get(process.stdout.readline().split()[-1], trust_env=False).text
    finally:
        process.kill()
        process.communicate()
    assert f"<b>{KEY_ERROR}</b>" in page
    assert "In 2 games: the seat stopped playing." in page


def compared(base_logs, cand_logs, *args, base=(0, 0, 0, 1) * 10, cand=(1, 1, 1, 0) * 10):
    games(base_logs, base, root="base")
    games(cand_logs, cand, root="cand", policy="p:v2")
    return cli_json("ab", "compare", "base", "cand", *args)


def test_a_guard_sees_stops_and_the_games_stay_in_the_target():
    found = compared([CAUGHT] * 40, [BASIC, "fine\n"] * 20, "--target", "score", "--guard", "ops_fail_rate")
    assert (found["verdict"], found["deltas"][0]["n_cand"]) == ("improved", 40)
    assert [(guard["passed"], guard["diff"]) for guard in found["guards"]] == [(False, 0.5)]
    assert [found["errors"][arm]["games_stopped"] for arm in ("baseline", "candidate")] == [0, 20]
    Path("c.json").write_text(json.dumps(found))
    cli("ab", "report", "c.json", "--out", "again.html")
    assert "division by zero" in Path("again.html").read_text()


def test_the_baselines_stops_do_not_excuse_a_candidate_that_dies_when_losing():
    found = compared([BASIC, "ok\n"] * 30, ["ok\n"] * 60, "--target", "score", base=(0, 1) * 30, cand=(None, 1) * 30)
    assert found["verdict"] == "inconclusive"
    assert "Dropping those games" in found["withheld"]


def test_an_arm_without_logs_is_not_cleaner():
    found = compared([BASIC] * 36 + ["ok\n"] * 4, [None] * 40, "--target", "ops_fail_rate")
    assert found["verdict"] == "inconclusive"
    assert any("flatters the candidate" in caution for caution in found["cautions"])


def test_an_arm_with_more_logs_is_not_worse():
    found = compared([None] * 40, [BASIC] * 36 + ["ok\n"] * 4, "--target", "ops_fail_rate")
    assert found["verdict"] == "inconclusive"


def test_in_a_duel_our_own_crashes_point_at_our_policy():
    write_duels(Path("duels"), "p:v1", [1, 0, None] * 12)
    assert "The failures cluster on p:v1" in cli("survey", "duels", "--highlight=p:v1").stdout


@pytest.mark.parametrize(
    ("record", "signature"),
    [
        ({"event": "exception", "error": "IndexError: list index out of range"}, "IndexError, logged as JSON"),
        ({"level": "ERROR", "msg": "KeyError('red')"}, "KeyError, logged as JSON"),
        ({"error": {"type": "json.decoder.JSONDecodeError"}}, "JSONDecodeError, logged as JSON"),
        ({"event": "exception", "why": "boom"}, "An exception, logged as JSON"),
        ({"event": "turn", "error": None, "aim_error": 0.4}, None),
        ({"event": "chat", "text": "KeyError: you lose"}, None),
    ],
)
def test_an_exception_in_a_json_line_is_an_error_that_hides_no_crash(record, signature):
    line = json.dumps(record) + "\n"
    games([line, PYTHON.replace("<module>", "step") + line + BASIC + line])
    logged, crashed = read_episodes("g").episodes
    assert [kind.signature for kind in errors_in([logged], "p:v1").kinds] == [signature] * bool(signature)
    assert (logged.seats[0].at_fault, crashed.seats[0].at_fault) == (False, True)
