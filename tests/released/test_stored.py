"""What a released version stored still opens, whole. `freeze.py` made each archive."""

import shutil
from pathlib import Path

import duckdb
import pytest

from coworld_artifacts.episode_folder import differs_from_receipt
from coworld_warehouse.storage.manifest import MANIFEST, BuiltWith
from support import CAND, asker, cli, cli_json, dashboard_of, load

pytestmark = pytest.mark.usefixtures("stored")


def only(name):
    return pytest.mark.parametrize("stored", [Path(__file__).with_name(f"{name}.zip")], ids=[name], indirect=True)


def kills(*folders):
    return sum(sum(load(file)["kills"]) for folder in folders for file in Path(folder).rglob("results.json"))


def test_downloads():
    assert cli_json("survey", "downloads")["episodes"] == {"requested": 2, "found": 2, "usable": 2, "excluded": {}}
    torn, whole = sorted(Path("downloads").glob("*/replay.replay"))
    torn.write_bytes(b"torn")
    assert (differs_from_receipt(torn), differs_from_receipt(whole)) == (True, False)


def test_a_warehouse_answers_from_every_table_and_takes_more_games():
    counted, ask = "SELECT count(*) FROM events WHERE key = 'kill'", asker("warehouse")
    with duckdb.connect("warehouse/warehouse.duckdb", read_only=True) as client:
        assert client.sql(counted).fetchall() == ask(counted) == [(kills("downloads"),)]
        views = client.sql("SHOW TABLES").fetchall()
        assert len(views) > 20
        for (view,) in views:
            columns = ", ".join(f'"{name}"' for name in client.table(view).columns)
            whole = f"SELECT count(*), sum(hash({columns})) FROM {view}"
            assert ask(whole) == client.sql(whole).fetchall()
    more = sorted(CAND.iterdir())[:2]  # as many again, so that the old batch is merged with the new
    cli("build", *more, "--out", "warehouse")
    assert ask(counted) == [(kills("downloads", *more),)]


def test_a_finished_run_is_reported_from_its_ledger_and_not_bought_again():
    saved = load(Path("run/comparison.json"))
    assert "92%" in Path(cli_json("ab", "report", "run/comparison.json")["report"]).read_text()
    again = cli_json("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n12", "--out=run")
    assert (again["requests"], again["verdict"]) == (saved["requests"], "improved")
    assert (again["deltas"][0]["base"], again["deltas"][0]["cand"]) == pytest.approx((1 / 12, 11 / 12))


def test_an_experiment_keeps_its_approval_and_its_result():
    assert [record["result"] for record in cli_json("experiment", "list")["experiments"]] == ["confirmed"]
    assert cli_json("experiment", "run", "design.json")["diff"] == pytest.approx(10 / 12)


def test_a_refit_is_evaluated_again_and_rolled_back():
    cli("refit", "eval")
    assert Path(".coworld-skills/refit/refit/report.html").exists()
    cli("refit", "vendor", "--rollback")
    assert load(Path("weights.json"))["coefficients"] == {"witnessed_kills": 1}


@pytest.mark.parametrize(
    ("recipe", "built_with"),
    [("every-0", BuiltWith(0)), ("every-24 ab cd 0.5s 64MB", BuiltWith(24, ("ab", "cd"), (0.5, 64))), (None, None)],
)
@only("stored-1")
def test_how_an_episode_was_built_is_read_from_version_1(recipe, built_with):
    manifest = load(Path("warehouse/manifest.json"))
    manifest["episodes"][0]["recipe"] = recipe
    assert MANIFEST.decode(manifest, "manifest.json").episodes[0].built_with == built_with


@only("stored-1")
def test_what_it_stored_is_taken_into_the_journal_once():
    for _ in range(2):
        entries = cli_json("status")["entries"]
        found = {(entry["kind"], entry["verdict"], entry["rehearsal"], entry["credits"]) for entry in entries}
        assert found == {
            ("ab", "improved", True, 24),
            ("experiment", "confirmed", True, 0),
            ("refit", "vendored", False, 0),
        }
        assert len(list(Path("coworld-lab/journal").iterdir())) == 3


@only("stored-2")
def test_a_journal_is_read_in_a_clone():
    shutil.rmtree(".coworld-skills")
    status = cli_json("status")
    assert (status["best"], status["spent"]["rehearsal"]) == ({"Duel": "p:v4"}, 24 + 56)
    assert sorted(entry["kind"] for entry in status["entries"]) == ["ab", "ab", "experiment", "note", "note", "refit"]


@only("stored-2")
def test_an_open_run_is_judged_again_from_its_looks():
    run = ("ab", "run", "--baseline=p:v3", "--candidate=p:v4", "--league=Duel", "--out=open")
    again = cli_json(*run, "--until-decided", "--lift=50%", "--budget=200", "--guard=score")
    assert (again["winner"], again["guards"][0]["passed"]) == ("p:v4", True)
    assert (again["deltas"][0]["base"], again["deltas"][0]["cand"]) == (0.25, 1)


def test_the_dashboard_gives_the_verdict_that_a_run_stored(stored):
    files = [file for file in Path().rglob("comparison.json") if file.with_name("ledger.json").exists()]
    assert files
    for file in files:
        status, said = dashboard_of(file.parent)
        assert (status, load(file)["verdict"]) == ("Finished: the run is over.", "improved")
        assert ": improved." in said or "is better than" in said
