import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from coworld_shared.errors import InputError
from coworld_warehouse.query import Warehouse
from support import BASE, ROOT, built, cli, cli_json, error_of, load

GAME = BASE / "ab_base-001"
TWO = """-- who's seated; all of them
SELECT count(*) AS seats FROM {players};

/* it's $free */
SELECT count(*) AS kills FROM {events} WHERE key = 'kill'; -- from notes.sql"""


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pasted")
    built(folder, GAME)
    return folder


def both():
    results = load(GAME / "results.json")
    return [[{"seats": len(results["scores"])}], [{"kills": sum(results["kills"])}]]


def rows_of_each(document):
    return [result["rows"] for result in document["results"]]


def test_each_select_answers_from_an_argument_a_file_or_standard_input(warehouse):
    Path("two.sql").write_text(TWO)
    for given in (TWO, "two.sql", f"--=====\n{TWO}", f"--seats\n{TWO}"):
        found = cli_json("query", warehouse, given)
        assert rows_of_each(found) == both()
        assert list(found) == ["results", "episodes"]
    script = [sys.executable, ROOT / "skills/event-warehouse/scripts/query.py", warehouse]
    for given in (TWO, "-"):
        printed = subprocess.check_output([*script, given, "--json"], input=TWO, text=True)
        assert rows_of_each(json.loads(printed)) == both()


def test_one_select_keeps_its_keys_and_a_mistyped_option_is_still_an_error(warehouse):
    found = cli_json("query", warehouse, "-- one\nSELECT 1 AS n;\n-- done")
    assert (found["columns"], found["rows"], found["cut"]) == (["n"], [{"n": 1}], False)
    for flag in ("--limt", "--limt=3", "--parm=a=b c"):
        assert "No such option" in cli("query", warehouse, flag, "SELECT 1", code=2).stderr
    assert cli_json("query", warehouse, "SELECT $a AS a", "--param=a=x\ny")["rows"] == [{"a": "x\ny"}]
    assert "keep line breaks" in error_of("query", warehouse, "-- one SELECT 1", code=2)


def test_placeholders_and_semicolons_in_text_stay_text(warehouse):
    sql = """SELECT 'é🙂 {events};' AS a, $q${players};$q$ AS b, count(*) AS "{events}" -- {players}; isn't
        FROM{players}"""
    assert cli_json("query", warehouse, sql)["rows"] == [{"a": "é🙂 {events};", "b": "{players};", "{events}": 8}]


def test_selects_share_their_setup_and_take_their_own_parameters(warehouse):
    sql = """CREATE TEMP TABLE t AS SELECT 'x' AS k, 2 AS v; PIVOT t ON k USING sum(v); SELECT $a AS a;
        CREATE OR REPLACE TEMP TABLE t AS SELECT count(*) AS n FROM {players}; SELECT n, $b AS b FROM t"""
    found = cli_json("query", warehouse, sql, "-p", "a=1", "-p", "b=2")
    assert rows_of_each(found) == [[{"x": 2}], [{"a": "1"}], [{"n": 8, "b": "2"}]]


def test_each_result_says_its_own_cut_and_gets_its_own_file(warehouse):
    sql = "FROM range(3); FROM range(1)"
    text = cli("query", warehouse, sql, "--limit", 2).stdout
    assert (
        text.index("Result 1 of 2") < text.index("Cut at 2 rows") < text.index("Result 2 of 2") < text.index("1 row.")
    )
    assert rows_of_each(cli_json("query", warehouse, sql, "--out", "a.parquet", "--format", "parquet")) == [3, 1]
    assert [pq.read_metadata(f"a-{number}.parquet").num_rows for number in (1, 2)] == [3, 1]
    assert "Wrote 1 row to a-2.csv" in cli("query", warehouse, sql, "--out", "a.csv").stdout
    assert Path("a-1.csv").read_text(encoding="utf-8-sig").split() == ["range", "0", "1", "2"]
    assert "CSV holds one table" in error_of("query", warehouse, sql, "--format", "csv", code=2)


def test_a_write_among_the_selects_stops_them_all(warehouse):
    sql = "SELECT 1; COPY {players} TO 'copied.csv'; SELECT 2"
    assert "read-only" in error_of("query", warehouse, sql, "--out", "a.parquet", code=2)
    assert not [*Path().glob("*.csv"), *Path().glob("*.parquet")]


def test_where_one_answer_is_wanted_two_selects_are_refused(warehouse):
    with Warehouse(warehouse) as opened, pytest.raises(InputError, match="has 2 SELECTs"):
        opened.query(TWO)
