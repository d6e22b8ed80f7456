"""The baseline of a run that names none."""

from dataclasses import replace
from pathlib import Path

from coworld_ab.hosted.resuming import spelled_one_way, with_labels
from coworld_ab.question import Question
from coworld_ab.stored.record import RunRecord
from coworld_requests.baseline import best_version
from coworld_requests.ledger import Ledger
from coworld_requests.places import known_runs
from coworld_shared.errors import InputError
from coworld_shared.platform.client import Client
from coworld_shared.policy import PolicyRef
from coworld_shared.terminal import shown


def with_a_baseline(client: Client, question: Question, out: Path | None) -> tuple[Question, str, Path | None]:
    """The question, a sentence on its baseline, and its folder if it has one.

    The default is resolved once. So a rerun finds its own run, although the best version has changed since.
    """
    earlier = Ledger.load(out, RunRecord) if out else _same_command(client, question)
    if earlier:
        baseline = earlier.about.lineup.baseline
        why = f"The baseline is {baseline}, as when the run in {shown(earlier.folder)} began."
        return replace(question, baseline=baseline), why, earlier.folder
    baseline, why = best_version(client, question.brief)
    if any(PolicyRef.parse(typed).covers(baseline) for typed in question.candidates):
        raise InputError(f"{why} So it cannot be the candidate too; `status {baseline}` has its evidence.")
    return replace(question, baseline=baseline), why, out


def _same_command(client: Client, question: Question) -> Ledger[RunRecord] | None:
    asked = spelled_one_way(with_labels(client, question))
    for ledger in reversed(known_runs(RunRecord)):
        stored = spelled_one_way(ledger.about.question)
        is_alike = (stored.league, stored.division, stored.head_to_head) == (
            asked.league,
            asked.division,
            asked.head_to_head,
        )
        has_the_candidates = set(map(str.lower, ledger.about.lineup.candidates.values())) == set(asked.candidates)
        may_be_meant = ledger.about.took_the_best or not ledger.closed
        if ledger.server == client.server and is_alike and has_the_candidates and may_be_meant:
            return ledger
    return None
