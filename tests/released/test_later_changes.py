"""Changes that a later release may make, each made to a copy of the source and tried on what a release stored."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest

from imports import PACKAGES
from support import CAND, COMMAND, load

pytestmark = pytest.mark.slow

TASKS = "SELECT episode_id, slot, 2 * tasks AS numerator, 1 AS denominator FROM episode_players"


class Later:
    def __init__(self, root):
        self.root = root
        for name, source in PACKAGES.items():
            shutil.copytree(source, root / name, ignore=shutil.ignore_patterns("sample_games"))

    def change(self, file, old, new):
        text = (self.root / file).read_text()
        assert text.count(old) == 1
        (self.root / file).write_text(text.replace(old, new))

    def run(self, *args):
        env = os.environ | {"PYTHONPATH": str(self.root)}
        done = subprocess.run([*COMMAND, *map(str, args), "--json"], capture_output=True, text=True, env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def later(tmp_path):
    return Later(tmp_path / "later")


def ask(sql):
    with duckdb.connect("warehouse/warehouse.duckdb", read_only=True) as client:
        return client.sql(sql).fetchall()


def test_a_new_optional_field_and_a_new_version_of_a_record(stored, later):
    records = "coworld_experiment/records.py"
    later.change(records, "    ran_at:", "    credits: float | None = None\n    language: str = ''\n    ran_at:")
    later.change(records, "(with_concerns,)", "(with_concerns, lambda old: old | {'language': 'en'})")
    (record,) = later.run("experiment", "list")["experiments"]
    assert (record["result"], record["credits"], record["language"]) == ("confirmed", None, "en")


def test_a_new_field_of_the_question_buys_nothing_again(stored, later):
    later.change("coworld_ab/question.py", "    private:", "    hats: tuple[str, ...] = ()\n    private:")
    bought = load(Path("run/comparison.json"))["requests"]
    again = later.run("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n12", "--out=run")
    assert again["requests"] == bought


def test_a_new_column_is_null_in_old_rows_and_survives_a_merge(stored, later):
    later.change(
        "coworld_warehouse/games/generic/tables.sql", "    score DOUBLE,", "    score DOUBLE,\n    hat VARCHAR,"
    )
    later.change("coworld_warehouse/building/derive.py", '"win": seat.win,', '"win": seat.win, "hat": "red",')
    hats = "SELECT count(*) AS seats, count(hat) AS hats, count(tasks) AS tasks FROM episode_players"
    assert later.run("query", "warehouse", hats)["rows"] == [{"seats": 16, "hats": 0, "tasks": 16}]
    later.run("build", *sorted(CAND.iterdir())[:2], "--snapshot-every", 24, "--out", "warehouse")
    assert len(load(Path("warehouse/manifest.json"))["batches"]) == 1
    assert ask(hats) == [(32, 16, 32)]


def test_a_new_metric_is_measured_at_once_and_stored_by_the_next_build(stored, later):
    (later.root / "coworld_warehouse/games/crewrift/metrics/effort.sql").write_text(TASKS)
    tasks = [load(file)["tasks"] for file in Path("downloads").glob("*/results.json")]
    stored_names = [name for (name,) in ask("SELECT DISTINCT metric FROM seat_metrics")]
    others = f"FROM seat_metrics WHERE metric IN {stored_names} ORDER BY ALL"
    before = ask(others)
    surveyed = later.run("survey", "downloads", "--warehouse", "warehouse")["policies"]
    (lazy,) = (row for row in surveyed if (row["policy"], row["group"]) == ("lazy:v1", "all"))
    ((lazy_tasks,),) = ask("SELECT sum(tasks) FROM episode_players WHERE policy = 'lazy:v1'")
    assert lazy["metrics"]["effort"]["value"] == lazy_tasks > 0  # twice the mean of two games
    assert later.run("build", "downloads", "--out", "warehouse")["built"] == 0
    assert ask("SELECT sum(numerator) FROM seat_metrics WHERE metric = 'effort'") == [(2 * sum(map(sum, tasks)),)]
    assert ask(others) == before
    results = "SELECT count(*) FROM episode_players WHERE team = role AND (result = 'win') = win"
    assert ask(results) == [(16,)]  # version 1 had neither column
