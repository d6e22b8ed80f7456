"""`fetch` beside the official CLI, on a sandbox in its own process.

./run --group sdk python benchmarks/download_cost.py

The sample games are cloned to reach the count. Both clients take every category of file.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from coworld_artifacts.categories import LISTED
from coworld_bundle.sample import sample_episodes
from coworld_bundle.sandbox.server import sandbox
from coworld_bundle.sandbox.switches import Switches

EPISODES, LATENCY, RUNS = 300, 0.05, 3
OURS, OFFICIAL = (str(Path(sys.executable).with_name(name)) for name in ("coworld-skills", "coworld"))


def seconds(command: list[str], clear: Path, runs: int) -> float:
    times = []
    for _ in range(runs):
        shutil.rmtree(clear, ignore_errors=True)
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    roster = [{"player": {"policy_ref": "rookie:v1"}, "slot": 0}, *[{"player": {"random": True}}] * 7]
    body = {"target": {"league_name": "Crewrift"}, "roster": roster, "num_episodes": 100}
    body["game_config_overrides"] = {"slots": [{"role": "imposter"}]}
    switches = Switches(pace=0, latency=LATENCY, clone=True)
    with tempfile.TemporaryDirectory() as home, sandbox(sample_episodes().episodes, switches) as running:
        os.environ.update(HOME=home, SOFTMAX_CONFIG_DIR=home, COGAMES_API_URL=running.url)
        Path(home, "credentials.yaml").write_text(json.dumps({"tokens": {running.url: "sandbox"}}))
        out, calls = Path(home, "out"), running.state.calls
        ids = [running.state.create(body).id for _ in range(EPISODES // 100)]
        download = [OFFICIAL, "xp-request", "download", *ids, "-d", str(out), "--server", running.url]
        download += [f"--include={category}" for category in LISTED]
        for name, command in {
            "fetch": [OURS, "fetch", *ids, "--out", str(out)],
            "official, default concurrency (4)": download,
            "official, highest concurrency (16)": [*download, "--concurrency", "16"],
        }.items():
            calls.clear()
            took, transfers = seconds(command, out, RUNS), calls["storage"] // RUNS
            print(f"{name:36} {took:6.2f} s  {transfers} transfers  {calls.total() // RUNS - transfers} API calls")
        for name, command in {"fetch --help": [OURS, "fetch"], "official --help": download[:3]}.items():
            print(f"{name:36} {seconds([*command, '--help'], out, 11):6.3f} s")


if __name__ == "__main__":
    main()
