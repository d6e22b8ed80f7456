import errno
import gzip
import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from coworld_artifacts.episode_folder import EpisodeFolder
from coworld_artifacts.selection import Selection
from coworld_artifacts.storage import Storage
from coworld_shared.errors import PlatformError
from coworld_shared.loopback import Handler, serving
from coworld_shared.platform.models import Artifact, EpisodeRow
from support import (
    BASE,
    cli,
    cli_json,
    contents,
    copy,
    edit,
    error_of,
    kill_at_random_points,
    load,
    request_body,
    spawn,
)


def fetch(*args, code=0, out="got"):
    return cli_json("fetch", *args, "--interval", 0.2, "--out", out, code=code)


def totals(result):
    return tuple(result[key] for key in ("requested", "finished", "fetched", "missing"))


@pytest.fixture
def requested(serve):
    """A sandbox with one request in it."""

    def start(episodes=4, **switches):
        sandbox = serve(**switches)
        return sandbox, sandbox.state.create(request_body(episodes=episodes)).id

    return start


def test_everything_readable_arrives_byte_for_byte_with_a_state_for_each_artifact(requested):
    _, xreq = requested()
    assert totals(fetch("--xreq", xreq)) == (4, 4, 4, 0)
    recorded = BASE / "ab_base-001"
    folder = Path("got", load(recorded / "episode.json")["id"])
    for ours, theirs in (
        ("results.json",) * 2,
        ("replay.replay", "replay.z"),
        ("events.jsonl.zst", "trace-24.jsonl.zst"),
    ):
        assert (folder / ours).read_bytes() == (recorded / theirs).read_bytes()
    assert load(folder / "episode.json")["experience_request_id"] == xreq
    assert {
        (line["category"], line.get("slot")): line["state"] for line in load(folder / "fetch.json")["artifacts"]
    } == {
        ("results", None): "saved",
        ("replay", None): "saved",
        ("events", None): "saved",
        ("error_info", None): "not_produced",
        ("game_logs", None): "saved",
        ("player_logs", 0): "saved",
        ("player_artifact", 0): "not_produced",
        ("player_status", None): "not_produced",
        ("annotations", None): "not_produced",
    }


@pytest.mark.parametrize(
    "fault",
    ["rate-limit", "server-error", "new-404", "late-files", "expired-url", "cut-download", "hostile-name"],
)
@pytest.mark.usefixtures("quick_retries")
def test_after_a_fault_the_folder_equals_an_undisturbed_one(requested, fault, tmp_path):
    sandbox, xreq = requested()
    fetch(xreq, out="calm")
    sandbox.state.switches.faults[fault] = 2
    fetch(xreq, "--watch", out="a/b/stormy")
    assert sandbox.state.switches.faults[fault] == 0
    assert contents(Path("a/b/stormy")) == contents(Path("calm"))
    assert len(contents(Path("a"))) == len(contents(Path("calm")))


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_killed_at_random_points_the_folder_still_equals_an_undisturbed_one(requested, seed):
    sandbox, xreq = requested(24, latency=0.005)
    fetch(xreq, out="calm")
    kill_at_random_points(sandbox, ("fetch", xreq, "--out", "stormy", "--workers", 4), seed, most_calls=30)
    assert contents(Path("stormy")) != contents(Path("calm"))
    fetch(xreq, out="stormy")
    assert contents(Path("stormy")) == contents(Path("calm"))


def test_a_rerun_transfers_only_what_is_torn_or_newly_wanted(requested):
    sandbox, xreq = requested()
    fetch(xreq, "--no-logs")
    calm, calls = contents(Path("got")), sandbox.state.calls
    first, second, third, _ = sorted(Path("got").glob("ereq_*"))
    (first / "replay.replay").write_bytes(bytes((first / "replay.replay").stat().st_size))
    (second / "results.json").unlink()
    (third / "episode.json").write_text('{"id": "ere')
    assert "cut or changed" in error_of("inspect", first, code=2)
    calls.clear()
    fetch(xreq, "--no-logs")
    assert (calls["storage"], contents(Path("got"))) == (2, calm)
    fetch(xreq)
    assert calls["storage"] == 2 + 8
    fetch(xreq, "--force", "--include", "results")
    assert calls["storage"] == 2 + 8 + 4


@pytest.mark.parametrize("faults", [{}, {"feed-down": 99}, {"feed-expired": 1}], ids=["feed", "polling", "expired"])
def test_watching_streams_episodes_as_they_finish(requested, faults):
    sandbox, xreq = requested(pace=0.15, faults=faults)
    assert fetch(xreq, code=1)["finished"] < 4
    assert totals(fetch(xreq, "--watch")) == (4, 4, 4, 0)
    assert sandbox.state.calls["changes"] > 0


def test_a_straggler_ends_at_the_deadline_and_is_counted_everywhere(requested):
    sandbox, xreq = requested(faults={"straggler": 1})
    result = fetch(xreq, "--watch", "--deadline", 0.01, code=1)
    assert (totals(result), result["gaps"][0]["why"]) == ((4, 3, 3, 1), "still running")
    assert cli_json("survey", "got")["episodes"] == {"requested": 4, "found": 3, "usable": 3, "excluded": {}}
    sandbox.state.batches[xreq].plays[0].ends = 0
    assert totals(fetch(xreq)) == (4, 4, 4, 0)


def test_results_that_are_late_are_not_mistaken_for_results_that_are_absent(requested):
    _, xreq = requested(faults={"late-files": 1})
    assert totals(fetch(xreq, code=1)) == (4, 4, 3, 1)
    assert cli_json("survey", "got")["episodes"]["excluded"] == {"still_downloading": 1}


@pytest.mark.parametrize("fault", ["forbidden-results", "no-results"])
def test_without_results_the_rest_arrives_and_analysis_says_what_it_lacks(requested, fault):
    _, xreq = requested(faults={fault: 99})
    assert {gap["category"] for gap in fetch(xreq, "--watch", code=1)["gaps"]} == {"results"}
    assert len(list(Path("got").glob("*/replay.replay"))) == 4
    surveyed = cli_json("survey", "got")
    assert surveyed["episodes"]["usable"] == 4
    assert any("no results file" in caution for caution in surveyed["cautions"])


def test_rivals_logs_are_no_gap(requested):
    _, xreq = requested(faults={"rival-logs": 99})
    assert fetch(xreq)["gaps"] == []


@pytest.mark.usefixtures("quick_retries")
def test_a_transfer_that_keeps_failing_is_a_gap_that_never_shows_its_url(requested):
    _, xreq = requested(1, faults={"expired-url": 99})
    text = cli("fetch", xreq, "--max-attempts", 2, "--include", "replay", code=1).output
    assert "Missing 1 replay file: storage answered HTTP 403" in text
    assert "signature" not in text


def test_the_token_never_goes_to_storage(requested, login):
    sandbox, xreq = requested(token="usr_hush")  # the sandbox's storage refuses a call that carries one
    login(sandbox.url, "usr_hush")
    assert totals(fetch(xreq)) == (4, 4, 4, 0)


def test_a_full_disk_is_foreseen_or_else_stops_cleanly(requested, monkeypatch):
    sandbox, xreq = requested()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000))
        assert "1.0 KB free" in error_of("fetch", xreq, "--out", "got", code=1)
        assert sandbox.state.calls["storage"] == 0

    def no_room(self, artifact, scratch):
        scratch.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Storage, "_stream", no_room)
        assert "The disk is full" in error_of("fetch", xreq, "--out", "got", code=1)
    assert not list(Path("got").rglob("*.part"))
    fetch(xreq)
    fetch(xreq, out="calm")
    assert contents(Path("got")) == contents(Path("calm"))


def test_selectors_repeat_and_mix_and_a_link_will_do(requested):
    sandbox, xreq = requested()
    history = [play for play in sandbox.state.all_plays() if play.round_id]
    one, round_id = history[-1].id, history[0].round_id
    in_round = {play.id for play in history if play.round_id == round_id}
    link = f"https://platform.invalid/observatory/v2?tab=overview&detail=episode-request:{one}"
    fetch("--xreq", xreq, "--round", round_id, "--ereq", link, "--episode", one, "--include", "results")
    expected = in_round | {one} | {play.id for play in sandbox.state.batches[xreq].plays}
    assert {folder.name for folder in Path("got").glob("ereq_*")} == expected


def test_a_policy_gives_its_newest_episodes_with_their_game_version_and_owns_up_to_the_cut(serve):
    serve()
    result = fetch("--policy", "rookie", "--version", 2, "-n", 5, "--include", "results")
    assert "rookie:v2 has more episodes than the newest 5" in result["notes"][0]
    rows = [load(file) for file in Path("got").glob("*/episode.json")]
    assert {(row["participants"][0]["version"], row["coworld_version"]) for row in rows} == {(2, "934010b")}
    assert sorted(row["created_at"][17:19] for row in rows) == ["19", "20", "21", "22", "23"]
    everything = fetch("--division", "competition", "--league", "Crewrift", "-n", 0, "--include", "results")
    assert (everything["fetched"], everything["notes"]) == (48, [])


def test_watching_a_handle_picks_up_parts_that_are_sent_later(serve):
    sandbox = serve(clone=True)
    Path("body.json").write_text(json.dumps(request_body(episodes=105)))
    error_of("request", "create", "body.json", "--budget", 100, code=1)
    (handle,) = (folder.name for folder in Path(".coworld-skills/requests").glob("batch_*"))
    assert totals(fetch(handle, "--include", "results", code=1)) == (105, 1, 1, 104)
    before = sandbox.state.calls["request"]
    with spawn(
        "fetch", handle, "--include", "results", "--out", "got", "--watch", "--interval", 0.2, "--json"
    ) as watcher:
        while sandbox.state.calls["request"] == before:
            time.sleep(0.01)
        cli("request", "create", "body.json")
        assert totals(json.loads(watcher.communicate(timeout=120)[0])) == (105, 105, 105, 0)
    assert [len(batch.plays) for batch in sandbox.state.batches.values()] == [1, 97, 7]


@pytest.mark.parametrize("row_was_replaced", [False, True])
def test_an_episode_that_the_platform_retried_gets_its_files(serve, row_was_replaced):
    request = serve(faults={"retried": 1}).state.create(request_body(episodes=1))
    assert fetch(request.id)["statuses"] == {"failed": 1}
    folder = Path("got", request.plays[0].id)
    if row_was_replaced:
        edit(folder / "episode.json", status="completed", error_type=None)
    assert totals(fetch(request.id)) == (1, 1, 1, 0)
    assert (folder / "replay.replay").stat().st_size > 1000
    assert cli_json("survey", "got")["episodes"]["usable"] == 1


def test_secrets_in_an_error_reach_no_file_and_no_output(serve):
    request = serve(faults={"leaky-error": 1}).state.create(request_body(episodes=3))
    said = cli("fetch", request.id, "--out", "got").output + cli("build", "got", "--out", "built").output
    said += cli("query", "built", "SELECT * FROM episodes", "--json").output + cli("survey", "got", "--json").output
    assert "Seat 0 lost ws://game.invalid/player" in said
    assert "hush" not in said
    assert not [name for name, content in contents(Path()).items() if b"hush" in content]


def test_secrets_in_a_row_that_is_already_on_disk_are_not_shown(games):
    error = "seat key k3y-0f-s3at-0 was refused"
    edit(min(games.iterdir()) / "episode.json", status="failed", error=error, game_config={"tokens": ["k3y-0f-s3at-0"]})
    said = cli("build", games, "--json").output
    assert "seat key <hidden> was refused" in said


def test_a_failed_episode_keeps_its_row_and_error(serve, tmp_path):
    edit(copy(BASE / "ab_base-001", tmp_path / "g") / "episode.json", status="failed", error_type="worker_oom")
    sandbox = serve(tmp_path / "g")
    result = fetch(sandbox.state.create(request_body(episodes=1)).id)
    assert (totals(result), result["statuses"]) == ((1, 1, 1, 0), {"failed": 1})
    assert load(next(Path("got").glob("*/error_info.json")))["error_type"] == "worker_oom"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "Say what to fetch"),
        (["--pool", "p"], "no longer has pools"),
        (["--xreq", "xreq_123"], "not an id"),
        (["--policy", "nobody"], "no policy named nobody"),
        (["--round", "round_00000000-0000-0000-0000-000000000000"], "does not have"),
        (["batch_0123456789"], "only in the repo that made it"),
    ],
)
def test_bad_input_gets_one_clear_message(serve, args, words):
    serve()
    assert words in error_of("fetch", *args, code=2)


def test_encoded_content_is_checked_as_stored_then_decoded_and_a_printed_log_is_unwrapped(tmp_path):
    stored = gzip.compress(repr("línea 1\nline 2\n".encode()).encode())

    class Store(Handler):
        def do_GET(self):
            self.reply(200, stored, "text/plain", {"Content-Encoding": "gzip"})

    with serving(Store) as url:
        assert httpx.get(url, trust_env=False).content != stored  # a plain read would have counted the wrong bytes
        log = Artifact("e", "game_logs", None, "a", "1", "game.log", "ready", "gzip", len(stored), None, url, None)
        Storage(url, 1).save(log, tmp_path / "game.log")
    assert (tmp_path / "game.log").read_text(encoding="utf-8") == "línea 1\nline 2\n"


def test_a_saved_row_holds_no_secrets_and_an_id_cannot_be_a_path(tmp_path):
    config = {"tokens": ["hush"], "slots": [{"role": "crew", "token": "hush"}]}
    links = {"replay_url": "https://store.invalid/r?sig=hush", "live_url": "wss://live.invalid/hush"}
    row = EpisodeRow.parse({"id": "ereq_1", "game_config": config, **links})
    EpisodeFolder(tmp_path, row, []).open()
    saved = {"id": "ereq_1", "game_config": {"slots": [{"role": "crew"}]}, "replay_url": "https://store.invalid/r"}
    assert load(tmp_path / "ereq_1" / "episode.json") == saved
    with pytest.raises(PlatformError, match="cannot name a folder"):
        EpisodeFolder(tmp_path, replace(row, id="../up"), [])


def test_the_files_of_a_failed_try_do_not_stay_beside_the_next(serve):
    request = serve(faults={"retried": 1}).state.create(request_body(episodes=1))
    fetch(request.id)
    folder = Path("got", request.plays[0].id)
    log = folder / "logs" / "policy_agent_0.log"
    log.parent.mkdir(exist_ok=True)
    log.write_text("It crashed.")
    line = {"category": "player_logs", "state": "saved", "slot": 0, "path": "logs/policy_agent_0.log"}
    edit(folder / "fetch.json", artifacts=[line])
    fetch(request.id, "--no-logs")
    assert not log.exists()


def test_divisions_of_one_name_in_two_leagues_get_two_folders():
    names = {Selection(divisions=("Competition",), league=league).folder_name for league in ("Duel", "Duel Prime")}
    assert len(names) == 2
