"""Bringing stored comparisons up to date. Only here is anything read from a comparison's wording."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from coworld_shared.concerns import Concern, allows
from coworld_shared.games.metrics import OUTCOMES
from coworld_shared.policy import PolicyRef
from coworld_shared.records import Document

_UNCONFIRMED = {
    "the role was forced": "forced_role",
    "it is self-play": "self_play",
    "the games are the sandbox's": "rehearsal",
    "the two met head to head": "head_to_head",
}
_WITHHELD = {"Some games name no winner": "unknown_winners", "The arms differ in": "unlike_games"}


def from_older_tool(saved: Document) -> Document:
    """Its figures are shown, but not its verdicts: it took seats as independent."""
    deltas = [
        {key: delta[key] for key in ("metric", "group", "base", "cand", "n_base", "n_cand")}
        | {"diff": delta["cand"] - delta["base"], "low": None, "high": None, "p": None, "verdict": "inconclusive"}
        for delta in sorted(saved["deltas"], key=lambda delta: delta["metric"] != saved["target"])
        if delta["base"] is not None and delta["cand"] is not None
    ]
    names = list(map(str, [saved["target"] or deltas[0]["metric"], *(delta["metric"] for delta in deltas)]))
    metrics = {name: {"meaning": "", "kind": "rate" if name.endswith("_rate") else "bounded"} for name in names}
    caution = "The older compare.py wrote these figures, counting seats as games. Run `ab compare` for a verdict."
    return (
        saved
        | {"verdict": "inconclusive", "target": names[0], "episodes": {}, "deltas": deltas, "metrics": metrics}
        | {"complete": True, "planned": 0, "cautions": [caution], "format": "coworld-skills/comparison", "version": 1}
    )


def with_concerns(saved: Document) -> Document:
    """Releases 1 and 2 kept several lists of sentences, and held any guard that had no interval."""
    saved = saved | {"guards": [_cleared(guard, saved) for guard in saved.get("guards", [])]}
    concerns = [*_of_the_games(saved), *_of_the_result(saved)]
    if allows("best", concerns) and not saved.get("supports_submission"):
        concerns.append(_blocking("other_metric_regressed", "the other metrics do not bear the gain out"))
    ruled = "improved" if saved.get("withheld") else saved["verdict"]
    return saved | {"concerns": list(map(asdict, concerns)), "ruled": ruled}


def _cleared(guard: Document, saved: Document) -> Document:
    sign = -1 if saved["metrics"][guard["metric"]].get("better") == "lower" else 1
    got_worse = guard.get("low") is None and sign * (guard.get("diff") or 0) < 0
    return guard | {"passed": False} if got_worse else guard


def _of_the_games(saved: Document) -> Iterator[Concern]:
    yield from (Concern("caution", text) for text in saved.get("cautions", []))
    for reason in saved.get("unconfirmed", []):
        code = next((code for words, code in _UNCONFIRMED.items() if reason.startswith(words)), "unconfirmed")
        yield _blocking(code, reason)
    if saved.get("withheld"):
        text = saved["withheld"]
        code = next((code for words, code in _WITHHELD.items() if text.startswith(words)), "dead_games")
        yield Concern(code, text, "verdict", "the games give no verdict")
    if any(mismatch["could_explain"] for mismatch in saved.get("mismatches", [])):
        yield _blocking("mismatch", "the arms did not match")
    if not saved["complete"]:
        yield _blocking("unfinished", "the run is not over")
    if any(PolicyRef.parse(saved[arm]).version is None for arm in ("baseline", "candidate")):
        yield _blocking("unnamed_version", "the games do not name both versions")
    if saved.get("reused"):
        yield replace(_blocking("saved_games", "the baseline's games were saved ones"), blocks="submission")
    if saved["planned"] is None and not saved.get("state") and "one look" not in str(saved.get("cautions")):
        yield Concern("one_look", "No size was planned for these games, so the verdict holds for this one look only.")
    if saved.get("method") == "t":
        yield Concern("small_sample", "These arms are small, so this is Student's t, which one freak game can sway.")


def _of_the_result(saved: Document) -> Iterator[Concern]:
    if saved["verdict"] != "improved":
        is_worse = saved["verdict"] == "regressed" and saved["target"] in OUTCOMES
        yield _blocking("regressed" if is_worse else "no_gain", "no gain was shown")
    for guard in saved["guards"]:
        if not guard["passed"]:
            yield _blocking("failed_guard", f"the guard {guard['metric']} failed")
    for delta in saved.get("collapses", []):
        figures = f"from {delta['base']:.3g} to {delta['cand']:.3g}"
        text = f"But {delta['group']}, {delta['metric']} went {figures}, which is worse beyond chance."
        yield Concern("collapse", text, "best", f"it got worse {delta['group']}")


def _blocking(code: str, reason: str) -> Concern:
    return Concern(code, f"{reason[:1].upper()}{reason[1:]}.", "best", reason)
