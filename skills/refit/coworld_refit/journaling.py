"""What a refit tells the journal. It reads only the weights' own file, so `status` can take in an earlier one."""

import json
from datetime import datetime
from pathlib import Path

from coworld_shared import journal
from coworld_shared.errors import MALFORMED
from coworld_shared.files import digest, portable
from coworld_shared.journal import Entry, Result
from coworld_shared.records import DamagedError


def refit_entry(candidate: Path, status: str, weights: Path | None = None, why: str = "") -> Entry:
    """The same weights are the same entry, however often they are fitted."""
    place = weights and portable(weights)
    try:
        fitted = json.loads(candidate.read_bytes())
        estimate = f"AUC {fitted['cv_auc']:.3f} out of fold. {why}".strip()
        return Entry(
            id=digest([fitted["intercept"], fitted["coefficients"]], 10),
            kind="refit",
            at=datetime.fromisoformat(fitted["trained"]),
            question=f"Refit of {weights.name if weights else 'the weights'} on {fitted['games']:,} games.",
            verdict=status,
            rehearsal=bool(fitted.get("rehearsal")),
            games=fitted["games"],
            results=[Result("the new weights", status, estimate)],
            weights=place if place and not Path(place).is_absolute() else None,
        )
    except MALFORMED as error:
        raise DamagedError(f"{candidate} is damaged ({error!r}). `refit fit` writes it again.") from error


def record_refit(candidate: Path, status: str, weights: Path | None, why: str) -> None:
    journal.write(refit_entry(candidate, "vendored" if status == "current" else status, weights, why))


def record_rollback(weights: Path, undone: str) -> None:
    question = f"{weights.name} went back to how it was before the refit of {undone}."
    journal.write(
        Entry(id=digest(question, 10), kind="refit", at=journal.now(), question=question, verdict="rolled back")
    )


def holds_rehearsed_weights(weights: Path) -> bool:
    try:
        return bool(json.loads(weights.read_bytes()).get("rehearsal"))
    except (OSError, *MALFORMED):
        return False
