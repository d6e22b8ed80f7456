"""Local games on a Dask cluster."""

import importlib.util
import os
import signal

import pytest

from support import cli_json, error_of, spawn
from toy_game import noted, seatings_in, seeds_in, survivors, wait_until, write_toy

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster():
    if not importlib.util.find_spec("distributed"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Dask: run `./run --extra distributed pytest`")
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as running:
        yield running.scheduler_address


@pytest.mark.parametrize("way", ["batch", "server"])
def test_a_cluster_plays_the_same_games_as_this_machine(cluster, way):
    write_toy(way, old={"FAULT": "crash", "EVERY": 4})
    here = cli_json("play", "old", "-n", 8, "--seed", 1, "--out", "here")
    there = cli_json("play", "old", "-n", 8, "--seed", 1, "--out", "there", "--scheduler", cluster)
    assert there["episodes"]["usable"] == 6
    assert (there["mean_score"], seeds_in("there")) == (here["mean_score"], seeds_in("here"))
    assert seatings_in("there") == seatings_in("here")
    wait_until(lambda: not survivors())


def test_a_cluster_plays_an_ab_and_stops_when_the_first_games_fail(cluster):
    write_toy(broken={"FAULT": "die"})
    run = ["ab", "run", "--local", "--baseline", "old", "--seed", 1, "--scheduler", cluster]
    assert cli_json(*run, "--candidate", "new", "-n", 40)["verdict"] == "improved"
    assert "about to die" in error_of(*run, "--candidate", "broken", code=1)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_no_game_plays_on_in_the_cluster_without_us(cluster, how):
    write_toy(old={"FAULT": "hang"})
    with spawn("play", "old", "--scheduler", cluster) as process:
        wait_until(lambda: len(noted("hung")) == 4)
        process.send_signal(how)
    wait_until(lambda: not survivors())
