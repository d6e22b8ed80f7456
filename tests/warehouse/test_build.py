import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

from coworld_warehouse.query import Warehouse
from coworld_warehouse.storage import store
from support import (
    BASE,
    GAMES,
    asker,
    built,
    cli,
    cli_json,
    contents,
    copy,
    edit,
    error_of,
    request_body,
    require_program,
    spawn,
    stand_in,
    trace_rows,
    write_duels,
    write_trace,
)

ask = asker("w")


def everything(warehouse):
    """A fingerprint of every table, whatever the order of its rows."""
    query = asker(warehouse)
    names = [name for (name,) in query("SELECT view_name FROM duckdb_views() WHERE schema_name = 'stored'")]
    assert "kills" in names
    return query(
        " UNION ALL ".join(f"SELECT '{n}', count(*), sum(hash(t)) FROM stored.{n} AS t" for n in names) + " ORDER BY 1"
    )


def test_it_counts_what_it_built_and_leaves_the_input_alone(games):
    before = contents(games)
    counted = cli_json("build", "--episodes", games, "--out", "w")["episodes"]
    assert counted == {"requested": None, "found": 3, "usable": 3, "excluded": {}}
    assert contents(games) == before


def test_only_what_is_new_or_changed_is_built(games, tmp_path):
    assert cli_json("build", games, "--out", "w")["built"] == 3
    assert cli_json("build", copy(games, tmp_path / "moved"), "--out", "w")["built"] == 0
    edit(games / "ab_base-002" / "results.json", disconnect_timeout=[1] + [0] * 7)
    assert cli_json("build", games, "--out", "w")["built"] == 1
    assert ask("SELECT (SELECT count(*) FROM episodes), count(DISTINCT episode_id) FROM kills") == [(3, 2)]
    assert cli_json("build", games, "--out", "w", "--events-only")["built"] == 2


def test_a_lost_file_or_catalog_is_repaired(games):
    cli("build", games, "--out", "w")
    whole = everything("w")
    next(Path("w/tables/kills").iterdir()).unlink()
    assert "Run `build` again" in error_of("query", "w", "FROM kills", code=2)
    cli("build", games, "--out", "w")
    assert everything("w") == whole
    Path("w/warehouse.duckdb").unlink()
    assert cli_json("build", games, "--out", "w")["built"] == 0
    assert Path("w/warehouse.duckdb").exists()


@pytest.mark.parametrize(
    "swap", [None, ('{"task":', '{"task":,'), ('"x":165,', '"x":"east",')], ids=["cut", "json", "type"]
)
def test_one_bad_episode_never_stops_the_rest(games, swap):
    game = games / "ab_base-003"
    if swap:
        write_trace(game, trace_rows(game))
        (game / "trace.jsonl").write_text((game / "trace.jsonl").read_text().replace(*swap, 3))
    else:
        (game / "trace-24.jsonl.zst").write_bytes((game / "trace-24.jsonl.zst").read_bytes()[:-9000])
    result = cli_json("build", games, "--out", "w")
    assert (result["episodes"]["usable"], len(result["excluded"])) == (2, 1)
    assert ask("SELECT count(DISTINCT episode_id) FROM events") == [(2,)]


def test_nothing_usable_is_a_failure(games):
    for trace in games.glob("*/trace*"):
        trace.write_bytes(trace.read_bytes()[:-9000])
    assert "3 lost only their events" in cli("build", games, code=1).stdout
    assert "nothing to query" in cli("build", write_duels(Path("dead"), "p:v1", [None]), code=1).stdout


def test_the_number_of_files_does_not_grow_with_each_episode(tmp_path):
    for episodes in range(1, 13):
        built("w", write_duels(tmp_path / "duels", "p:v1", [1] * episodes))
    assert len(list(Path("w/tables/episodes").iterdir())) == 2  # 12 is 8 + 4
    assert ask("SELECT count(*), count(DISTINCT episode_id) FROM episode_players") == [(24, 12)]


def test_built_in_pieces_or_all_at_once_the_tables_are_the_same(games):
    for game in sorted(games.iterdir()):
        built("w", game)
    built("whole", games)
    assert everything("w") == everything("whole")


def test_any_duckdb_client_can_open_it_after_it_is_moved(games, tmp_path):
    built("w", games, GAMES / "paintarena")
    kills = ask("SELECT count(*) FROM kills")
    moved = shutil.move("w", tmp_path / "it's [moved] é")
    with duckdb.connect(moved / "warehouse.duckdb", read_only=True) as client:
        assert client.sql("SELECT count(*) FROM events WHERE key = 'kill'").fetchall() == kills
    with duckdb.connect() as client:
        client.execute("SET VARIABLE warehouse = ?", [str(moved)])
        client.execute(f"ATTACH $${moved / 'warehouse.duckdb'}$$ AS w (READ_ONLY); USE w")
        assert client.sql("SELECT count(*) FROM kills").fetchall() == kills


def test_a_reader_follows_files_that_a_build_merged_away(games):
    first, second, _ = sorted(games.iterdir())
    built("w", first)
    with Warehouse("w") as reader:
        assert reader.rows("SELECT count(*) FROM seats") == [(8,)]
        built("w", second)
        assert reader.rows("SELECT count(*) FROM seats") == [(16,)]


@pytest.mark.parametrize("step", ["views.write_catalog", "store.Store.save"])
def test_a_crash_inside_a_commit_leaves_the_old_warehouse_whole(games, monkeypatch, step):
    built("w", games / "ab_base-001")
    before = everything("w")
    with monkeypatch.context() as patch:
        patch.setattr(f"coworld_warehouse.storage.{step}", lambda *_: sys.exit(9))
        with pytest.raises(SystemExit):
            built("w", games / "ab_base-002")
    assert everything("w") == before
    built("w", games / "ab_base-001")
    with duckdb.connect("w/warehouse.duckdb", read_only=True) as client:
        assert client.sql("SELECT count(*) FROM seats").fetchall() == [(8,)]


@pytest.mark.slow
def test_a_kill_loses_at_most_a_batch_and_two_builders_cannot_corrupt_each_other(tmp_path):
    for game in sorted(BASE.iterdir())[:8]:
        copy(game, tmp_path / "eight" / game.name)
    flags = (tmp_path / "eight", "--expand-replay", stand_in(tmp_path / "x", "say(trace())"), "--workers", 1, "--json")
    with spawn("build", *flags, "--out", "w") as first:
        while not Path("w/manifest.json").exists() or not store.Store.open(Path("w")).records:
            assert first.poll() is None
            time.sleep(0.01)
        first.kill()
    assert ask("SELECT count(*), (SELECT count(*) FROM seats) FROM episodes") == [(2, 16)]
    rivals = [spawn("build", *flags, "--out", "w") for _ in range(2)]
    outputs = [rival.communicate() for rival in rivals]
    assert [rival.returncode for rival in rivals] == [0, 0], outputs
    assert sorted(json.loads(out)["built"] for out, _ in outputs) == [0, 6]
    cli("build", *flags, "--out", "calm")
    assert everything("w") == everything("calm")
    assert not list(store.Store.open(Path("w")).strays())


def test_the_usual_warehouse_moves_with_the_repository(games, tmp_path, monkeypatch):
    games.rename("games")
    assert cli_json("build", "games")["built"] == 3
    monkeypatch.chdir(Path.cwd().rename(tmp_path / "moved") / "games")
    assert cli_json("build", ".")["built"] == 0


def test_the_usual_warehouse_is_found_in_any_order_and_beside_any_comparison(games):
    one, two, _ = sorted(games.iterdir())
    cli("build", one, two)
    (games / "comparison.json").write_text("{}")
    assert cli_json("survey", two, one)["warehouse"]


@pytest.mark.slow
def test_local_processes_give_the_same_tables(games):
    cli("build", games, "--out", "w", "--workers", 2)
    cli("build", games, "--out", "one", "--workers", 1)
    assert everything("w") == everything("one")


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_tables(games, tmp_path):
    dask = require_program("dask", "run `./run --extra distributed pytest`")
    # The first call kills the worker that made it, in the middle of its shard.
    murder = f"try: os.mkdir({str(tmp_path / 'done')!r}); os.kill(os.getppid(), 9); sys.exit(1)\n"
    murder += "except FileExistsError: pass\n"
    flags = (games, "--expand-replay", stand_in(tmp_path / "x", f"{murder}say(trace())"))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    local, found = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"], tmp_path / "at.json"
    cluster = [subprocess.Popen([dask, "scheduler", *local, "--port", "0", "--scheduler-file", found], **quiet)]
    try:
        worker = [dask, "worker", *local, "--scheduler-file", found, "--no-nanny", "--nthreads", "1"]
        cluster += [subprocess.Popen(worker, **quiet) for _ in range(2)]
        while not (found.exists() and found.read_text().endswith("}")):
            assert cluster[0].poll() is None
            time.sleep(0.1)
        address = json.loads(found.read_text())["address"]
        from distributed import Client

        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        assert cli_json("build", *flags, "--out", "w", "--scheduler", address)["episodes"]["usable"] == 3
        assert sorted(process.poll() or 0 for process in cluster) == [-9, 0, 0]
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    cli("build", *flags, "--out", "local", "--workers", 1)
    assert everything("w") == everything("local")


def test_build_takes_platform_selectors(serve):
    xreq = serve().state.create(request_body(episodes=2)).id
    result = cli_json("build", "--xreq", xreq, "--policy", "rookie:v2", "-n", 1, "--out", "w")
    assert result["episodes"] == {"requested": 3, "found": 3, "usable": 3, "excluded": {}}


def test_stream_builds_in_batches_while_a_straggler_runs_and_then_resumes(serve):
    batch = serve(faults={"straggler": 1}).state.create(request_body(episodes=3))
    flags = ("stream", "--xreq", batch.id, "--out", "w", "--batch-n", 2, "--interval", 0.1)
    waited = cli(*flags, "--deadline", 0.005, code=1)
    assert "w: 3 requested, 2 found, 2 usable" in waited.stderr  # said while it was still watching
    batch.plays[0].ends = 0
    result = cli_json(*flags)
    assert (result["built"], result["episodes"]["usable"]) == (1, 3)
