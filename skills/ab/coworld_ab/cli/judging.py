"""`ab compare` and `ab report`: games that are already on disk."""

from pathlib import Path
from typing import Any

import click

from coworld_ab.cli.options import finding_option, take_terms, terms_options
from coworld_shared.command import (
    FILE,
    PATH,
    Command,
    answer,
    command_line,
    json_file_option,
    json_option,
    page_path,
    shown,
)
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import name_after, slug, write_file, write_json
from coworld_shared.text import read_json, read_text
from coworld_warehouse.cli.building import expander_option, refuse_expanders

_out_option = click.option("-o", "--out", type=PATH, help="The report. Default: one under .coworld-skills/.")


@click.command(cls=Command, preferences=("expander",))
@click.argument("base_dir", type=PATH)
@click.argument("cand_dir", type=PATH)
@click.option("--baseline", metavar="NAME[:vN]", help="The policy in BASE_DIR. Inferred where that is plain.")
@click.option("--candidate", metavar="NAME[:vN]", help="The policy in CAND_DIR. Inferred where that is plain.")
@terms_options
@click.option(
    "--warehouse", type=PATH, help="A warehouse of both arms. Default: one is found, or built if the target needs it."
)
@expander_option
@finding_option
@_out_option
@json_file_option
def compare(
    base_dir: Path, cand_dir: Path, finding: Path | None, out: Path | None, json_file: str | None, **flags: Any
) -> None:
    """Give the same verdict on two folders of episodes, for free.

    \b
    Example:
      coworld-skills ab compare base/ cand/ --baseline rookie:v1 --candidate rookie:v2 --target kills
    """
    from coworld_ab import wording
    from coworld_ab.analysis import compare_episodes, warehouse_for
    from coworld_shared.episodes.reader import read_episodes

    base, cand, terms = read_episodes(base_dir), read_episodes(cand_dir), take_terms(flags)
    sources, expanders = [base_dir, cand_dir], flags.pop("expanders")
    if flags["warehouse"]:
        refuse_expanders(expanders)
    else:
        flags["warehouse"] = warehouse_for(base + cand, sources, [terms.target], expanders)
    result = compare_episodes(base, cand, terms, **flags)
    page = page_path(out, "ab", f"{name_after(sources)}-{slug(result.target)}")
    write_file(page, wording.page(result, read_text(finding) if finding else None))
    lines = [*wording.text(result), "", f"Report: {shown(page)}"]
    lines.append(f"Next: {command_line('survey', cand_dir, '--highlight', result.candidate)}")
    answer(lines, wording.document(result) | {"report": str(page.absolute())}, json_file)


@click.command(cls=Command)
@click.argument("diff", type=FILE, metavar="DIFF.json")
@finding_option
@click.option("--verdict", metavar="TEXT", help="Your own conclusion, shown beside the computed one.")
@_out_option
@json_option
def report(diff: Path, finding: Path | None, verdict: str | None, out: Path | None, as_json: bool) -> None:
    """Write the report again from `compare --json FILE`, or a run's comparison.json, adding your own words.

    Without --out, a run's own report.html is replaced, and the run keeps your words.

    \b
    Example:
      coworld-skills ab report diff.json --finding finding.md --out report.html
    """
    from coworld_ab import wording
    from coworld_ab.comparison import Comparison

    saved, words = read_json(diff), {"finding": finding and read_text(finding), "conclusion": verdict}
    wording.FORMAT.matches(saved, diff)  # refuses a newer release's; the older tool's has no version
    try:
        saved |= {key: text for key, text in words.items() if text is not None}
        html = wording.page(Comparison.from_json(saved), saved.get("finding"), saved.get("conclusion"))
    except MALFORMED as error:
        raise InputError(f"{diff} is not what `ab compare --json FILE` writes ({error!r}). Run that first.") from error
    is_a_runs = diff.name == "comparison.json" and diff.with_name("report.html").exists()
    if is_a_runs and not out:
        page = diff.with_name("report.html")
        write_json(diff, saved)  # so that a rerun, which writes the page again, keeps the author's words
    else:
        page = page_path(out, "ab", name_after([diff]))
    write_file(page, html)
    answer([f"Report: {shown(page)}"], {"report": str(page.absolute())}, as_json)
