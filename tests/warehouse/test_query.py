import csv
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from coworld_warehouse.answers.catalogue import columns_of
from coworld_warehouse.answers.recipes import recipes_for
from coworld_warehouse.query import Warehouse
from coworld_warehouse.storage.schema import tables
from support import BASE, GAMES, ROOT, asker, built, cli, cli_json, copy, error_of, load


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    built(folder, BASE / "ab_base-001", GAMES / "paintarena", GAMES / "cogs-vs-clips")
    return folder


def rows(*args):
    return [tuple(row.values()) for row in cli_json("query", *args)["rows"]]


@pytest.mark.parametrize(
    "recipe", [r for r in recipes_for(["generic", "crewrift"]) if r.name != "fired"], ids=lambda r: r.name
)
def test_every_crewrift_recipe_answers(sample_warehouse, recipe):
    given = {"policy": "Rookie:V1", "episode": load(BASE / "ab_base-001" / "episode.json")["id"]}
    if recipe.name == "tasks":
        given["policy"] = "lazy"
    params = [f"-p{name}={given[name]}" for name in recipe.params if name in given]
    found = cli_json("query", sample_warehouse, "--recipe", recipe.name, *params)
    assert found["rows"]
    if "policy" in recipe.params and recipe.name not in ("contrast", "trailing"):
        assert len({row["policy"] for row in found["rows"]}) == 1


@pytest.mark.parametrize("recipe", [r for r in recipes_for(["cogs_vs_clips"]) if not r.required], ids=lambda r: r.name)
def test_every_cogs_vs_clips_recipe_answers(mixed, recipe):
    policies = {row["policy"] for row in cli_json("query", mixed, "--recipe", recipe.name)["rows"]}
    assert "cranky:v1" in policies
    assert "rookie:v1" not in policies


def test_recipes_find_what_was_planted(sample_warehouse):
    def recipe(name, *params):
        return cli_json("query", sample_warehouse, "--recipe", name, *params)["rows"]

    assert {row["skip_rate"] for row in recipe("voting", "-p", "policy=skipper")} == {1}
    assert next(row["policy"] for row in recipe("idleness") if row["role"] == "crew") == "lazy:v1"
    assert "ready_to_kill_ticks" in {row["metric"] for row in recipe("contrast", "-p", "policy=rookie:v1")[:4]}


def test_the_catalogue_is_what_the_views_have_and_what_the_skill_shows(mixed):
    for table in tables().values():
        described = [(name, kind) for name, kind, *_ in asker(mixed)(f"DESCRIBE {table.name}")]
        assert described == [(column.name, column.type) for column in columns_of(table)]
    references = ROOT / "skills" / "event-warehouse" / "references"
    assert (references / "catalogue.md").read_text() == cli("query", "--schema").stdout
    assert cli("query", "--recipes").stdout in (references / "recipes.md").read_text()


def test_it_is_read_only_bounded_and_clear_about_mistakes(mixed, tmp_path):
    assert "Cut at 2 rows" in cli("query", mixed, "FROM episode_players", "--limit", 2).stdout
    assert rows(mixed, "CREATE TEMP MACRO two() AS 2; SELECT two(), 'nan'::DOUBLE, 1 AS a, 2 AS a") == [(2, None, 1, 2)]
    assert len(rows(mixed, "PIVOT moves ON slot USING sum(x) GROUP BY episode_id;")) == 3
    assert rows(mixed, "SELECT to_timestamp(0)") == [("1970-01-01 00:00:00+00",)]
    assert "read-only" in error_of("query", mixed, "COPY episodes TO 'out.csv'", code=2)
    assert "polcy" in error_of("query", mixed, "SELECT polcy FROM episode_players", code=2)
    assert "not a warehouse" in error_of("query", tmp_path, "SELECT 1", code=2)
    assert "Did you mean voting?" in error_of("query", mixed, "--recipe", "votng", code=2)
    assert "add -p policy=VALUE" in error_of("query", mixed, "--recipe", "contrast", code=2)
    assert "no rows" in error_of("query", mixed, "--recipe", "timeline", "-p", "episode=nope", code=1)


def test_parameters_are_bound_not_pasted_and_sql_comes_from_a_file_as_saved(mixed):
    Path("q é.sql").write_text("-- mine\r\nSELECT $word AS word, '$5' AS price;\r\n", encoding="utf-16")
    assert rows(mixed, "q é.sql", "-p", "word=x'; DROP--") == [("x'; DROP--", "$5")]


def test_text_stays_text_in_a_spreadsheet_and_files_get_every_row(mixed):
    cli("query", mixed, "SELECT '=1+1' AS \"@a\", -3 AS b, 'é,\"' AS c FROM range(300)", "--out", "a.csv")
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as stream:
        header, *body = csv.reader(stream)
    assert (header, body[0], len(body)) == (["'@a", "b", "c"], ["'=1+1", "-3", 'é,"'], 300)
    cli("query", mixed, "FROM range(300)", "--out", "a.parquet")
    assert pq.read_metadata("a.parquet").num_rows == 300


@pytest.mark.parametrize("player", ["int16", "int64"])
def test_export_writes_four_columns_that_build_reads_back(tmp_path, player):
    source = GAMES / "paintarena" / "pa02_greedy_sweep"
    sql = "SELECT ts, slot, key, value FROM events ORDER BY ALL"
    before = built("w", source)(sql)
    cli("export", "w", "--out", "out", "--player-type", player)
    (file,) = Path("out").glob("*.parquet")
    types = {field.name: str(field.type) for field in pq.read_schema(file)}
    assert types == {"ts": "int64", "player": player, "key": "string", "value": "string"}
    game = copy(source, tmp_path / "g")
    (game / "replay.json.gz").unlink()
    file.rename(game / "events.parquet")
    assert built("again", game)(sql) == before


def test_export_in_the_layout_that_older_scripts_read(mixed):
    for _ in range(2):
        cli("export", mixed, "--out", "old", "--layout", "by-key", "--key", "kill", "--key", "chat")
    joined = "FROM 'old/events/key=kill/*.parquet' JOIN 'old/episode_players.parquet' USING (episode_id, slot)"
    assert duckdb.sql(f"SELECT count(*) {joined}").fetchall() == [(3,)]
    first = load(Path("old/manifest.json"))["episodes"][0]
    assert set(first) == {"episode_id", "status", "event_count", "trace_warning", "message"}
    assert "warehouse itself" in error_of("export", mixed, "--out", mixed, "--layout", "by-key", code=2)


def test_an_accusation_is_followed_only_by_the_later_votes_of_others():
    (recipe,) = [recipe for recipe in recipes_for(["crewrift"]) if recipe.name == "influence"]
    seat = "'e' AS episode_id, 1 AS meeting, 'a:v1' AS policy, 'crew' AS role"
    database = duckdb.connect()
    database.execute(f"""
        CREATE TABLE meetings AS SELECT {seat}, 'body' AS kind;
        CREATE TABLE chat AS
        SELECT {seat}, 10 AS ts, 0 AS slot, 'accuses' AS stance, 1 AS subject_slot, 'imposter' AS subject_role;
        CREATE TABLE votes AS SELECT {seat}, * FROM (VALUES
            (0, 20, 1), (1, 20, 0), (2, 5, 1), (3, NULL, NULL), -- accuser, accused, too early, missed
            (4, 20, 1), (5, 20, NULL), (6, 20, 2) -- follows, skips, votes for another
        ) AS v(slot, ts, target_slot)""")
    found = database.sql(recipe.sql, params={"policy": None})
    assert found.select("accusation_accuracy, followed_rate").fetchall() == [(1, 0.333)]


def test_a_recipe_takes_an_episode_by_its_folder(mixed):
    timeline, folder = (mixed, "--recipe", "timeline", "-p"), BASE / "ab_base-001"
    assert rows(*timeline, f"episode={folder}") == rows(*timeline, f"episode={load(folder / 'episode.json')['id']}")
    story, results = rows(*timeline, f"episode={folder}"), load(folder / "results.json")
    assert story[-1][-1] == f"winner: {'imposter' if results['win'][0] else 'crew'}"
    assert {row[2] for row in story if row[1] == 0} == {"red"}
    assert "whole path of the episode's folder" in error_of("query", *timeline, "episode=ab_base-001", code=1)


def test_a_build_says_all_that_is_held_and_a_wrong_path_is_told_what_is_built():
    folder = Path(cli_json("build", BASE / "ab_base-001")["warehouse"])
    assert folder.name in error_of("query", "warehouse", "SELECT 1", code=2)
    assert "It now holds 2 episodes in all." in cli("build", BASE / "ab_base-002", "--out", folder).stdout


def test_warehouses_share_no_views_or_tables_at_once_or_in_turn(mixed, sample_warehouse):
    episodes = "SELECT count(*) FROM episodes"
    with Warehouse(mixed) as one, Warehouse(sample_warehouse) as other:
        one.query("CREATE TABLE mine AS SELECT 1; CREATE TEMP TABLE brief AS SELECT 1; SELECT 1")
        assert other.rows(episodes) == [(48,)] != one.rows(episodes)
        assert other.rows("SELECT count(*) FROM duckdb_tables()") == [(0,)]
    assert asker(mixed)("SELECT count(*) FROM duckdb_tables()") == [(0,)]
