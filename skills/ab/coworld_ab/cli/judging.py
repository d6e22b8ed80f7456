"""`ab compare` and `ab report`: games that are already on disk."""

from dataclasses import replace
from pathlib import Path

import click

from coworld_ab.cli.options import finding_option, terms_options
from coworld_ab.question import Question, Terms
from coworld_shared.cli.command import Command, answer, page_path
from coworld_shared.cli.options import (
    FILE,
    PATH,
    expander_option,
    json_file_option,
    json_option,
    page_option,
    preferences_option,
)
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import name_after, slug, write_file, write_json
from coworld_shared.preferences import Preferences
from coworld_shared.terminal import command_line, shown
from coworld_shared.text import read_json, read_text


@click.command(cls=Command)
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
@page_option
@json_file_option
@preferences_option
def compare(
    base_dir: Path,
    cand_dir: Path,
    baseline: str | None,
    candidate: str | None,
    terms: Terms,
    warehouse: Path | None,
    expanders: tuple[str, ...],
    finding: Path | None,
    out: Path | None,
    json_file: str | None,
    preferences: Preferences,
) -> None:
    """Give the same verdict on two folders of episodes, for free.

    \b
    Example:
      coworld-skills ab compare base/ cand/ --baseline rookie:v1 --candidate rookie:v2 --target kills
    """
    from coworld_ab.comparison import AuthorsWords, to_json
    from coworld_ab.judging.compare import compare_episodes
    from coworld_ab.reporting import report, wording
    from coworld_ab.reporting.advice import with_commands
    from coworld_ab.reporting.retest import Origin
    from coworld_ab.stored.readings import OnDisk
    from coworld_shared import journal
    from coworld_shared.episodes.reader import read_episodes
    from coworld_warehouse.measurements import EventSource

    source = EventSource.from_flags(warehouse, expanders, preferences)
    terms = terms.preferring(preferences)
    words = AuthorsWords(read_text(finding) if finding else None)
    base = read_episodes(base_dir)
    cand = read_episodes(cand_dir)
    result = compare_episodes(base, cand, baseline, candidate, terms, source)
    games = OnDisk(base, cand, result, journal.read().entries)
    result = result.with_concerns(*games.concerns())
    run = games.league()
    league = run.league if run else cand.usable[0].coworld_name
    private = bool(preferences.values.get("private"))
    asked = Question(result.baseline, result.candidate, league=league, private=private, **vars(terms))
    origin = Origin(asked.portable().with_more_guards(games.guards_of_their_runs()), is_a_run=False)
    league_id, server = (run.league_id, run.server) if run else (None, None)
    result = with_commands(result, origin, league_id, server, source.expanders)
    page = page_path(out, "ab", f"{name_after([base_dir, cand_dir])}-{slug(result.target)}")
    write_file(page, report.page(result, words))
    document = to_json(result) | {"report": str(page.absolute()), "journal": games.record(result, origin, words)}
    lines = [*wording.text(result), "", f"Report: {shown(page)}"]
    lines.append(f"Next: {command_line('survey', cand_dir, '--highlight', result.candidate)}")
    answer(lines, document, json_file, preferences)


@click.command(cls=Command)
@click.argument("diff", type=FILE, metavar="DIFF.json")
@finding_option
@click.option("--verdict", metavar="TEXT", help="Your own conclusion, shown beside the computed one.")
@page_option
@json_option
def report(diff: Path, finding: Path | None, verdict: str | None, out: Path | None, as_json: bool) -> None:
    """Write the report again from `compare --json FILE`, or a run's comparison.json, adding your own words.

    Without --out, a run's own report.html is replaced, and the run keeps your words.

    \b
    Example:
      coworld-skills ab report diff.json --finding finding.md --out report.html
    """
    from coworld_ab.comparison import field_from_json, from_json
    from coworld_ab.reporting import report
    from coworld_ab.runs.outcome import stopping_in
    from coworld_ab.stored.journaling import record_finding
    from coworld_ab.stored.record import COMPARISON_FILE
    from coworld_shared import journal

    saved = read_json(diff)
    result, words = from_json(saved, diff)
    if finding:
        words = replace(words, finding=read_text(finding))
    if verdict is not None:
        words = replace(words, conclusion=verdict)
    try:
        html = report.page(result, words, field_from_json(saved, diff), stopping_in(saved))
    except MALFORMED as error:
        raise InputError(f"{diff} is not what `ab compare --json FILE` writes ({error!r}). Run that first.") from error
    is_a_runs = diff.name == COMPARISON_FILE and diff.with_name("report.html").exists()
    if is_a_runs and not out:
        page = diff.with_name("report.html")
        write_json(
            diff, saved | words.to_json()
        )  # so that a rerun, which writes the page again, keeps the author's words
    else:
        page = page_path(out, "ab", name_after([diff]))
    write_file(page, html)
    lines = [f"Report: {shown(page)}"]
    if record_finding(saved, words) and (finding or verdict) and journal.is_on():
        lines.append("Your words are in the journal too. Commit coworld-lab/.")
    answer(lines, {"report": str(page.absolute())}, as_json)
