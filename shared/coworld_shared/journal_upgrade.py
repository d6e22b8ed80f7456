"""Bringing the journal entries of earlier releases up to date. Only here is anything read from an entry's wording."""

import re
from dataclasses import asdict

from coworld_shared.concerns import Concern, allows, codes
from coworld_shared.games.metrics import OUTCOMES
from coworld_shared.policy import PolicyRef
from coworld_shared.records import Document

_SETUPS = {
    r"as ": Concern("forced_role", "A role was forced.", "best", "a role was forced"),
    r"head to head": Concern("head_to_head", "The two met head to head.", "best", "the two met head to head"),
    r"with .* set": Concern("changed_config", "The game's config was changed.", "best", "the config was changed"),
    r"against ": Concern("picked_opponents", "The opponents were named.", "submission", "the opponents were named"),
    r"seated by hand": Concern("other_seating", "It was seated by hand.", "submission", "it was seated by hand"),
}
_FLAGS = {
    "--top": Concern("picked_opponents", "Only the top rivals played.", "submission", "only the top rivals played"),
    "--exclude": Concern("excluded_opponents", "A rival was left out.", "submission", "a rival was left out"),
    "--variant": Concern("other_variant", "The variant was named.", "submission", "the variant was chosen by hand"),
}
_PERHAPS_SAVED = Concern(
    "saved_games", "It may have used saved games.", "submission", "the baseline's games may have been saved ones"
)
_UNCHECKED = Concern(
    "earlier_release",
    "An earlier release read these games, with fewer checks. `ab compare` judges them again for free.",
    "submission",
    "an earlier release judged its games",
)
_FAILED_GUARD = Concern("failed_guard", "A guard failed.", "best", "a guard failed")
_UNNAMED = Concern("unnamed_version", "The games do not name its version.", "best", "the games name no version")


def with_concerns(entry: Document) -> Document:
    """Version 1 said how a test's games differed from the league's only in the words of its `setup`."""
    if not entry.get("baseline") or not entry.get("results"):
        return entry
    setup = entry.get("setup") or ""
    concerns = [concern for words, concern in _SETUPS.items() if re.search(f"(^|, ){words}", setup)]
    if any(PolicyRef.parse(label).version is None for label in entry.get("versions", [])):
        concerns.append(_UNNAMED)
    terms = entry.get("terms", [])
    concerns += [concern for flag, concern in _FLAGS.items() if flag in terms and concern.code not in codes(concerns)]
    is_a_gain = entry.get("verdict") in ("improved", "confirmed")
    if is_a_gain and "--until-decided" in terms and "--fresh" not in terms:
        concerns.append(_PERHAPS_SAVED)
        entry = entry | {"terms": ["--fresh", *terms]}
    if is_a_gain and (concerns or entry.get("rehearsal")) and _UNNAMED not in concerns:
        entry = entry | {"retest": {"baseline": entry["baseline"]}}
    if is_a_gain and "already on disk" in setup:
        concerns.append(_UNCHECKED)
    if is_a_gain and re.search(r"The guard \S+ failed", entry["results"][0]["estimate"]):
        harmed = [entry["results"][0]["version"]] if allows("best", concerns) else []
        concerns.append(_FAILED_GUARD)
        entry = entry | {"retest": None, "harmed": harmed}
    entry = entry | {"concerns": list(map(asdict, concerns))}
    if not allows("best", concerns):
        return entry | {"winner": None}
    if entry.get("finished", True) and entry.get("metric") in OUTCOMES:
        entry["losers"] = [result["version"] for result in entry["results"] if result["verdict"] == "regressed"]
    return entry
