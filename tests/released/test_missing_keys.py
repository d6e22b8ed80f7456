"""A stored file that lacks any one key gives a clear error or is made again, and never a traceback."""

import copy
import json
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from support import BASE, cli, cli_any, load, request_body

pytestmark = pytest.mark.slow

RUN = "ab run --baseline=p:v1 --candidate=p:v2 --league=Duel --interval=0.05"
REFIT = ".coworld-skills/refit/refit"
READERS = {
    "downloads/downloads.json": ["survey downloads"],
    "downloads/*/fetch.json": ["survey downloads", "inspect {folder}"],
    "downloads/*/episode.json": ["survey downloads"],
    "downloads/*/results.json": ["survey downloads"],
    "warehouse/manifest.json": [
        "query warehouse --recipe=standings",
        "export warehouse -o e",
        "build downloads -o warehouse",
    ],
    "run/ledger.json": [f"{RUN} -n12 --out=run", "request list"],
    "run/comparison.json": ["ab report run/comparison.json", f"{RUN} -n12 --out=run"],
    "run/baseline/downloads.json": ["ab compare run/baseline run/candidate", f"{RUN} -n12 --out=run"],
    "design.json": ["experiment check design.json", "experiment report design.json", "experiment run design.json"],
    ".coworld-skills/experiments/*/record.json": [
        "experiment list",
        "experiment report design.json",
        "experiment run design.json",
    ],
    f"{REFIT}/candidate.json": ["refit eval", "refit vendor"],
    f"{REFIT}/dataset.parquet": ["refit eval"],
    f"{REFIT}/vendored.json": ["refit vendor --rollback", "refit vendor"],
    f"{REFIT}/previous/*.json": ["refit vendor --rollback"],
    "weights.json": ["refit eval"],
}


def key_paths(value, path=()):
    """Entries of a list are alike, and so are those of a table by name, so the first few stand for all."""
    if isinstance(value, list) and value:
        yield from key_paths(value[0], (*path, 0))
    elif isinstance(value, dict):
        is_table = len(value) > 3 and len({repr(type(inner)) for inner in value.values()}) == 1
        for key in list(value)[:2] if is_table and path else value:
            yield (*path, key)
            yield from key_paths(value[key], (*path, key))


def read(file):
    return json.loads(pq.read_schema(file).metadata[b"coworld-skills"]) if file.suffix == ".parquet" else load(file)


def write(file, document):
    if file.suffix == ".parquet":
        pq.write_table(pq.read_table(file).replace_schema_metadata({"coworld-skills": json.dumps(document)}), file)
    else:
        file.write_text(json.dumps(document))


def without_each_key(pattern, commands, monkeypatch):
    file = min(Path().glob(pattern))
    whole = read(file)
    repo = Path.cwd()
    pristine = shutil.copytree(repo, repo.with_name("pristine"), symlinks=True, dirs_exist_ok=True)
    crashes = []
    for path in key_paths(whole):
        document = copy.deepcopy(whole)
        del reduce(getitem, path[:-1], document)[path[-1]]
        write(file, document)
        for command in commands:
            try:
                cli_any(*command.format(folder=file.parent).split())
            except Exception as error:
                crashes.append(f"{command} without {path}: {error!r}")
        shutil.rmtree(repo)
        monkeypatch.chdir(shutil.copytree(pristine, repo, symlinks=True))
    assert not crashes, "\n".join(crashes)


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    """The archive's server is gone, and each call to it would be tried again after a pause."""
    monkeypatch.setattr("tenacity.nap.time.sleep", lambda seconds: None)


@pytest.mark.parametrize("stored", [Path(__file__).with_name("stored-3.zip")], ids=["newest"], indirect=True)
@pytest.mark.parametrize("pattern", READERS)
def test_what_a_release_stored(pattern, stored, monkeypatch):
    without_each_key(pattern, READERS[pattern], monkeypatch)


def test_the_ledger_of_a_half_paid_run(paused, monkeypatch):
    without_each_key(".coworld-skills/ab/*/ledger.json", [RUN], monkeypatch)


def test_the_ledger_of_a_request(serve, monkeypatch):
    serve()
    Path("b.json").write_text(json.dumps(request_body(episodes=1)))
    handle = json.loads(cli("request", "create", "b.json", "--json").stdout)["handle"]
    commands = ["request create b.json --budget=50", "request list", f"request monitor {handle} --interval=0.05"]
    commands += [f"fetch {handle} -o d", f"request cancel {handle}"]
    without_each_key(".coworld-skills/**/ledger.json", commands, monkeypatch)


@pytest.mark.parametrize("pattern", ["d/downloads.json", "d/*/fetch.json", "d/*/episode.json"])
def test_a_download_that_is_fetched_again(pattern, serve, monkeypatch):
    fetch = f"fetch {serve().state.create(request_body(episodes=1)).id} -o d"
    cli(*fetch.split())
    without_each_key(pattern, ["game d", fetch], monkeypatch)


def test_the_manifest_of_this_release(monkeypatch):
    cli("build", min(BASE.iterdir()), "-o", "w")
    without_each_key("w/manifest.json", ["export w -o e", f"build {min(BASE.iterdir())} -o w --force"], monkeypatch)


def test_a_scrape(serve, monkeypatch):
    serve()
    Path("refit.toml").write_text('league = "Crewrift"\nscrape_games = 2\n')
    cli("refit", "scrape")
    without_each_key(f"{REFIT}/scrape.json", ["refit scrape", "refit dataset"], monkeypatch)


def test_the_receipt_of_vendor(monkeypatch):
    cli("vendor", ".")
    without_each_key("tools/coworld-skills/.vendored.json", ["vendor ."], monkeypatch)


def test_the_last_failure(serve, monkeypatch):
    serve(token="secret")
    cli_any("request", "list")
    without_each_key(".coworld-skills/last-failure.json", ["doctor --report"], monkeypatch)
