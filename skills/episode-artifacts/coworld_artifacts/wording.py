"""What a fetch got and what it lacks, as text and as JSON."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from coworld_artifacts.fetch import Fetched
from coworld_shared.accounting import explain
from coworld_shared.terminal import shown
from coworld_shared.words import count, listing, size

_KINDS_SHOWN = 10


def text(fetched: Fetched) -> list[str]:
    totals = fetched.totals
    lines = [
        f"{totals.requested:,} requested, {totals.finished:,} finished, {totals.fetched:,} fetched, "
        f"{totals.missing:,} missing ({size(totals.transferred_bytes)} downloaded) in {shown(fetched.folder)}"
    ]
    others = [f"{n:,} {status}" for status, n in totals.statuses.items() if status in ("failed", "cancelled")]
    if others:
        lines.append(f"Of those finished, {listing(others)}; their rows are saved, and analysis excludes them.")
    lines += [f"  {number:,} {error}: {explain(error)}" for error, number in totals.errors.items()]
    if totals.repaired:
        lines.append(f"{count(totals.repaired, 'file')} had been damaged or deleted, and had to be fetched again.")
    kinds = defaultdict(list)
    for lack in totals.gaps:
        kinds[lack.category, lack.why].append(lack.episode_id)
    for (category, why), ids in sorted(kinds.items(), key=lambda kind: -len(kind[1]))[:_KINDS_SHOWN]:
        what = count(len(ids), f"{category} file" if category else "episode")
        example = ids[0] if len(ids) == 1 else f"{ids[0]} and others; --json lists all"
        lines.append(f"Missing {what}: {why} ({example})")
    unsent = totals.requested - sum(totals.statuses.values())
    if unsent:
        lines.append(f"Missing {count(unsent, 'episode')}: not sent yet; `request create` must still be running.")
    return lines + fetched.notes


def document(fetched: Fetched) -> dict[str, Any]:
    totals = fetched.totals
    return {
        "folder": str(fetched.folder.absolute()),
        **asdict(totals),
        "missing": totals.missing,
        "notes": fetched.notes,
    }
