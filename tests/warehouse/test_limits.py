"""Ctrl-C, a full disk, and files that unpack to far more than they seem."""

import gc
import gzip
import json
import os
import signal
import subprocess
import threading
import time
import zipfile
import zlib
from collections import namedtuple
from pathlib import Path

import pyarrow as pa
import pytest

from coworld_artifacts.storage import Storage, TransferError
from coworld_shared import blobs
from coworld_warehouse.building import derive, shard
from coworld_warehouse.query import Warehouse
from support import COMMAND, asker, built, cli, cli_json, error_of, stand_in, write_duels

ENDLESS = "SELECT sum(hash(i)) FROM range(5000000000) AS t(i)"
INTERRUPTED = "Error: Interrupted. Run the same command to carry on.\n"
FULL = "Error: The disk is full. Free some space and run the same command; nothing is lost.\n"
PACKERS = {"gzip": gzip.compress, "zlib": zlib.compress, "zstd": lambda data: pa.compress(data, "zstd", asbytes=True)}
needs_a_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def ctrl_c_soon():
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()


def test_ctrl_c_in_a_query_is_a_keyboard_interrupt(sample_warehouse):
    with Warehouse(sample_warehouse) as opened:
        opened.query("SELECT 1")
        ctrl_c_soon()
        with pytest.raises(KeyboardInterrupt):
            opened.query(ENDLESS)


def test_ctrl_c_in_the_sql_of_a_build_blames_no_episode(monkeypatch):
    def endless(games):
        ctrl_c_soon()
        return [ENDLESS.replace("sum(hash(i))", "'', 0, '', sum(hash(i)), 1")]

    write_duels(Path("g"), "p:v1", [1])
    with monkeypatch.context() as patch:
        patch.setattr(derive, "_behaviour_rows", endless)
        assert error_of("build", "g", "-o", "w", code=1).endswith(INTERRUPTED)
    assert cli_json("build", "g", "-o", "w")["episodes"]["usable"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0.05, 0.2, 0.5, 2])
def test_ctrl_c_at_a_terminal_reaches_the_workers_too(games, tmp_path, delay):
    expander = stand_in(tmp_path / "expand", "time.sleep(8)")
    command = [*COMMAND, "build", games, "-o", "w", "--workers", "3", "--expand-replay", expander]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while not Path("w/manifest.json").exists():
            time.sleep(0.01)
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate()[1] == INTERRUPTED


@needs_a_full_disk
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_under_pyarrow(monkeypatch):
    write_duels(Path("g"), "p:v1", [1])
    monkeypatch.setattr(shard, "table_file", lambda *_: Path("/dev/full"))
    assert error_of("build", "g", "-o", "w", code=1).endswith(FULL)
    gc.collect()


@needs_a_full_disk
def test_a_full_disk_under_duckdb_is_not_bad_sql_or_a_bad_episode(sample_warehouse, monkeypatch):
    with Warehouse(sample_warehouse) as opened, pytest.raises(OSError, match="No space left"):
        opened.using("SELECT 1", lambda relation: relation.to_parquet("/dev/full", use_tmp_file=False))
    write_duels(Path("g"), "p:v1", [1])
    monkeypatch.setattr(derive, "_PARQUET", "; COPY (SELECT 1) TO '/dev/full' (FORMAT parquet, USE_TMP_FILE false)")
    assert error_of("build", "g", "-o", "w", code=1).endswith(FULL)


def test_a_full_disk_is_not_the_expanders_fault(games, tmp_path, monkeypatch):
    expander = stand_in(tmp_path / "expand", "sys.exit(1)")
    monkeypatch.setattr("shutil.disk_usage", lambda path: namedtuple("Usage", "free")(0))
    assert error_of("build", min(games.iterdir()), "--expand-replay", expander, code=1).endswith(FULL)


def test_sql_that_only_speaks_of_a_full_disk_is_bad_sql(sample_warehouse):
    assert "query failed" in error_of("query", sample_warehouse, "SELECT error('No space left on device')", code=2)


@pytest.fixture
def bomb(monkeypatch):
    """Just over the limits, which are lowered to keep this quick. `benchmarks/memory_cost.py` has real ones."""
    monkeypatch.setattr(blobs, "MAX_HELD_BYTES", 8 << 20)
    monkeypatch.setattr(blobs, "MAX_UNPACKED_BYTES", 8 << 20)
    return b'{"ts": 0, "key": "x"}' + b" " * (8 << 20)


@pytest.mark.parametrize("kind", PACKERS)
def test_a_bomb_costs_only_its_episode_or_its_seat(bomb, kind):
    first, second, third = sorted(write_duels(Path("g"), "p:v1", [1, 0, 1]).iterdir())
    (first / "trace.jsonl").write_bytes(PACKERS[kind](bomb))
    (second / "policy_agent_0.log").write_bytes(PACKERS[kind](b'{"event": "before"}\n' + bomb))
    (second / "policy_agent_1.log").write_bytes(PACKERS[kind](b'{"event": "fine"}\n'))
    with zipfile.ZipFile(third / "policy_artifact_0.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.log", bomb)
    text = cli("build", "g", "-o", "w").stdout
    assert "1 episode gave results, but events that cannot be used" in text
    assert "In 2 episodes, a seat's logs are left out. g/game-0001/policy_agent_0.log unpacks to over 8 MB" in text
    assert asker("w")("SELECT slot, event FROM telemetry") == [(1, "fine")]
    assert asker("w")("SELECT slot, lines FROM telemetry_seats") == [(1, 1)]


def test_a_bomb_is_not_downloaded(bomb, monkeypatch):
    monkeypatch.setattr(Storage, "_stream", lambda self, artifact, scratch: scratch.write_bytes(gzip.compress(bomb)))
    artifact = namedtuple("Artifact", "inline encoding category")(None, "gzip", "replay")
    with pytest.raises(TransferError, match="unpacks to over 8 MB"):
        Storage("http://127.0.0.1", 0).save(artifact, Path("d/replay"))
    assert list(Path("d").iterdir()) == []


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: repr(text.encode()).encode(),
        lambda text: gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()),
    ],
    ids=["plain", "powershell", "bytes literal", "two gzips"],
)
def test_a_log_of_many_pieces_loses_and_repeats_no_line(save):
    lines = [json.dumps({"tick": n // 2, "event": "é" * 300}, ensure_ascii=False) for n in range(4000)]
    (game,) = write_duels(Path("g"), "p:v1", [1]).iterdir()
    (game / "policy_agent_0.log").write_bytes(save("\n".join(lines)))
    with zipfile.ZipFile(game / "policy_artifact_0.zip", "w") as archive:
        archive.writestr("saved.jsonl", "\n".join([lines[-1]] * 3))  # one more than was printed
    counted = "SELECT count(*), sum(ts), count(DISTINCT event) FROM telemetry"
    assert built("w", "g")(counted) == [(4001, 1999 * 2000 + 1999, 1)]
