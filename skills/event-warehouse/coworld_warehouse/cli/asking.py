"""The `query` and `export` commands."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import FILE, FOLDER, PATH, json_option
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.progress import note, progress
from coworld_shared.terminal import printable, shown, table
from coworld_shared.text import read_standard_input, read_text
from coworld_shared.words import count

if TYPE_CHECKING:
    from coworld_warehouse.query import Answer, Warehouse

_FORMATS = ("table", "json", "csv", "parquet")
_SCREEN_ROWS, _SCREEN_CELL = 200, 160


class _TakesSql(Command):
    """SQL that opens with a `--` comment is an argument. A space before it tells click so."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {flag for param in self.get_params(ctx) for flag in param.opts}

        def is_sql(word: str) -> bool:
            is_comment = word.startswith("-- ") or (word.startswith("--") and "\n" in word.strip())
            return is_comment and word.partition("=")[0] not in flags

        return super().parse_args(ctx, [f" {word}" if is_sql(word) else word for word in args])


@click.command(cls=_TakesSql)
@click.argument("warehouse", type=PATH, required=False)
@click.argument("sql", required=False)
@click.option("--recipe", metavar="NAME", help="Run a ready-made question instead of SQL.")
@click.option("-p", "--param", "params", multiple=True, metavar="NAME=VALUE", help="A value for $NAME in the SQL.")
@click.option("--recipes", is_flag=True, help="List the recipes and their parameters.")
@click.option(
    "--schema", is_flag=True, help="Describe the tables and metrics; with a warehouse, only those that it has."
)
@click.option("--format", "form", type=click.Choice(_FORMATS), help="Default: by --out's suffix, else a table.")
@click.option("-o", "--out", type=FILE, help="Write every row to this file. Several SELECTs get FILE-1, FILE-2...")
@click.option(
    "--limit", type=click.IntRange(min=0), help="Rows; 0 for all. Default: 200 for a table or JSON, else all."
)
@json_option
def query(
    warehouse: Path | None,
    sql: str | None,
    recipe: str | None,
    params: tuple[str, ...],
    recipes: bool,
    schema: bool,
    form: str | None,
    out: Path | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Run read-only SQL, or a recipe, on a warehouse.

    SQL is the text, a .sql file, or - for standard input. Each SELECT in it gives a result.

    \b
    Example:
      coworld-skills query warehouse/ --recipe kill_conversion -p policy=rookie:v1
      coworld-skills query warehouse/ "SELECT policy, avg(ready_ticks) FROM kills GROUP BY ALL"
    """
    from coworld_warehouse.answers import catalogue

    if schema or recipes:
        if schema:
            text, document = catalogue.describe_tables(catalogue.games_in(warehouse))
        else:
            text, document = catalogue.describe_recipes(catalogue.recipes_in(warehouse))
        answer([text], document, as_json)
        return
    if warehouse is None or (sql is None) == (recipe is None):
        raise InputError("Give a warehouse, and either SQL or --recipe NAME. --recipes and --schema say what there is.")
    from coworld_warehouse.answers import output
    from coworld_warehouse.answers.behaviour import cadence_cautions
    from coworld_warehouse.answers.recipes import bind, find_recipe, for_the_episode
    from coworld_warehouse.building.described import described_otherwise
    from coworld_warehouse.query import Warehouse

    form = form or (
        "json" if as_json else out.suffix.lower()[1:] if out and out.suffix.lower()[1:] in _FORMATS else "table"
    )
    if form == "parquet" and out is None:
        raise InputError("Parquet needs a file: add --out FILE.parquet.")
    limit = (_SCREEN_ROWS if form in ("table", "json") and not out else None) if limit is None else limit or None
    with Warehouse(warehouse) as opened:
        for warning in described_otherwise(opened.store.records.values()):
            note(f"Caution: {warning}")
        named = None
        if recipe:
            named = find_recipe(recipe, for_the_episode(catalogue.recipes_in(opened.store.folder), params, opened))
        text = named.sql if named else _sql_text(sql or "")
        values = bind(text, params, named, opened)
        is_parquet = form == "parquet" and out
        answers = [] if is_parquet else opened.query_each(text, values, limit)
        for caution in cadence_cautions(opened, text):
            note(f"Caution: {caution}")
        if is_parquet and out:
            written = output.write_parquet(opened, text, values, limit, out)
        else:
            if named and not any(found.rows for found in answers):
                hint = " `episode` is an id, or the whole path of the episode's folder." if "episode" in values else ""
                if not any(record.has_events for record in opened.store.records.values()):
                    raise CoworldError(f"{named.name} found no rows: no game here has events. `build` says why.")
                raise CoworldError(
                    f"{named.name} found no rows. Check its parameters, and `episodes.has_events`.{hint}"
                )
            if not out:
                _show(answers, form, opened, named.question if named else None)
                return
            written = output.write_files(answers, form, out)
    lines = [f"Wrote {count(rows, 'row')} to {shown(path)}" for path, rows in written.items()]
    files = [{"out": str(path.absolute()), "rows": rows} for path, rows in written.items()]
    answer(lines, _one_or_several(files), as_json)


def _sql_text(typed: str) -> str:
    if typed == "-":
        return read_standard_input()
    # Pasted SQL may end in a comment that names a file.
    is_file = typed.lower().endswith(".sql") and not re.search(r"\s--|\n", typed)
    return read_text(Path(typed)) if is_file else typed


def _one_or_several(results: list[dict[str, Any]]) -> dict[str, Any]:
    """Several have no `rows` at the top, so that no script takes one result for the whole."""
    return results[0] if len(results) == 1 else {"results": results}


def _show(answers: list["Answer"], form: str, opened: "Warehouse", question: str | None) -> None:
    from coworld_warehouse.answers import output

    if form == "csv" and len(answers) > 1:
        raise InputError(f"CSV holds one table, and this SQL gives {len(answers)}. Add --out FILE.csv for a file each.")
    cut = next((found for found in answers if found.cut), None)
    if cut and form != "table":
        note(_size(cut))
    if form == "csv":
        click.echo(printable(output.as_csv(answers[0], "\n")), nl=False)
        return
    lines = [question] if question else []
    accounting = opened.store.accounting
    if len(answers) == 1:
        lines += [*_table(answers[0]), f"{_size(answers[0])} Episodes: {accounting}"]
    else:
        for number, found in enumerate(answers, 1):
            lines += [f"Result {number} of {len(answers)}:", *_table(found), _size(found), ""]
        lines.append(f"Episodes: {accounting}")
    bare = sum(record.has_results and not record.has_events for record in opened.store.records.values())
    if bare:
        lines.append(f"With results only, or little more, and so missing from most tables: {count(bare, 'episode')}.")
    document = _one_or_several([output.as_json(found) for found in answers])
    answer(lines, document | {"episodes": accounting.to_json()}, form == "json")


def _table(found: "Answer") -> list[str]:
    from coworld_warehouse.answers import output

    cells = [[output.as_text(value) for value in row] for row in found.rows]
    lines = list(table(found.columns, ([cell[:_SCREEN_CELL] for cell in row] for row in cells)))
    if any(len(cell) > _SCREEN_CELL for row in cells for cell in row):
        lines.append(f"Cells are cut at {_SCREEN_CELL} characters; --json has them whole.")
    return lines


def _size(found: "Answer") -> str:
    if found.cut:
        return f"Cut at {len(found.rows)} rows; pass --limit 0 for all, or --out FILE."
    return f"{count(len(found.rows), 'row')}."


@click.command(cls=Command)
@click.argument("warehouse", type=PATH)
@click.option("-o", "--out", type=FOLDER, required=True, help="The folder to write.")
@click.option(
    "--layout",
    type=click.Choice(["episodes", "by-key"]),
    default="episodes",
    show_default=True,
    help="One four-column file for each episode; or events/key=*/, episode_players.parquet and manifest.json.",
)
@click.option(
    "--player-type",
    type=click.Choice(["int16", "int64"]),
    default="int16",
    show_default=True,
    help="Reporters read int16; the platform's upload wants int64.",
)
@click.option("--key", "keys", multiple=True, help="Only events with this key.")
@json_option
def export(warehouse: Path, out: Path, layout: str, player_type: str, keys: tuple[str, ...], as_json: bool) -> None:
    """Write a warehouse's events as Parquet for other tools.

    \b
    Example:
      coworld-skills export warehouse/ --out events/
    """
    from coworld_warehouse.export import export_by_key, export_episodes
    from coworld_warehouse.query import Warehouse

    with Warehouse(warehouse) as opened, progress("Episodes exported") as advance:
        if layout == "by-key":
            episodes, rows = export_by_key(opened, out, keys, advance)
        else:
            episodes, rows = export_episodes(opened, out, keys, advance, player_type=player_type)
        accounting = opened.store.accounting
    lines = [f"Episodes: {accounting}", f"Wrote {count(rows, 'event')} of {count(episodes, 'episode')} to {shown(out)}"]
    answer(
        lines,
        {"out": str(out.absolute()), "episodes": accounting.to_json(), "exported": episodes, "events": rows},
        as_json,
    )
