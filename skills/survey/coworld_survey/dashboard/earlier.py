"""The bulletin of a hosted run that an earlier release left, from the keys that those releases stored."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from coworld_requests.ledger import Ledger
from coworld_shared.errors import MALFORMED
from coworld_shared.words import listing
from coworld_survey.dashboard.bulletin import Bulletin

_NO_NEWS = "An earlier release began this run. Once its command is run again, this page shows what it has decided."


@dataclass(frozen=True)
class _Plan:
    baseline: str
    candidate: str
    more_candidates: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _About:
    plan: _Plan
    stopped: str | None = None
    finished: bool = False
    budget: float | None = None


@dataclass(frozen=True)
class _Judged:
    verdict: str
    candidate: str
    target: str
    stopped: str


def of_an_earlier_release(folder: Path) -> Bulletin | None:
    """None unless the folder's ledger is that of an A/B."""
    any_ledger = Ledger.load(folder, dict[str, object])
    if any_ledger is None or not any_ledger.is_in_its_folder or "plan" not in any_ledger.about:
        return None
    ledger = Ledger.load(folder, _About)
    assert ledger
    about = ledger.about
    plan = about.plan
    candidates = {"candidate": plan.candidate, **plan.more_candidates}
    bulletin = Bulletin(
        f"A/B of {listing(candidates.values())} against {plan.baseline}",
        "This run is not over.",
        details=[_NO_NEWS],
        versions={"baseline": plan.baseline, **candidates},
        highlight=plan.candidate,
        budget=about.budget,
    )
    judged = _judged(folder)
    if judged and ledger.closed and judged.stopped == about.stopped:
        headline = f"An earlier release judged {judged.candidate} on {judged.target}: {judged.verdict}."
        return replace(bulletin, headline=headline, state="over", details=[], highlight=judged.candidate)
    if judged and not ledger.closed:
        return replace(bulletin, state="paused", why=f"It last paused for this reason: {judged.stopped}.")
    return bulletin


def _judged(folder: Path) -> _Judged | None:
    try:
        return msgspec.convert(json.loads((folder / "comparison.json").read_bytes()), _Judged)
    except (OSError, msgspec.ValidationError, *MALFORMED):
        return None
