"""The file that `experiment new` starts: JSON with comments, blank or filled in from a survey's lead."""

import json
import os
from pathlib import Path
from typing import Any

from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.text import read_json

_TEMPLATE = """{{
  "format": "coworld-skills/experiment",
  "version": 1,
  "hypothesis": {hypothesis},
  "mechanism": "",    // why it would be so
  "where": "",        // the file and function in the player's code
  "what_changes": "", // one thing; for a query, the one way in which the two sides differ

  // The cheapest that can decide: "query" (games on disk; free), else "run" (a matched A/B, which also needs
  // "baseline", "league" and "num"), else "trace" (add telemetry first) with "then": "query" or "run".
  "instrument": {{
    "kind": "query",
    "episodes": {episodes}, // relative to this file
    "unseen": {unseen}, // true leaves out the games in which a survey found this lead
    "policy": {policy},
    "against": {against} // "field", "leaders", "its wins", or a NAME:vN
  }},
  "measure": {{
    "metric": {metric}, // a name, "fired:EVENT", or a .sql file
    "role": {role},
    "why_it_matters": "" // needed unless the games show that it goes with the result
  }},

  "if_true": "",  // what will be seen, in words
  "if_false": "",
  // The same as ranges of the difference, the policy minus the other side; null is an open end.
  "predictions": {{"if_true": {if_true}, "if_false": {if_false}}},
  "decision_rule": "", // what will be done on each result

  "confounds": [{{"confound": "", "answer": ""}}],
  "guards": [],  // metrics that must not be worse; "ops_fail_rate=5%" allows that much harm
  "validity": [] // such as {{"metric": "fired:hunt", "of": "other", "range": [0, 0]}}
}}
"""


def draft(path: Path, given: dict[str, Any], episodes: list[Path]) -> str:
    relative = [Path(os.path.relpath(folder.absolute(), path.absolute().parent)).as_posix() for folder in episodes]
    blank = {"hypothesis": "", "policy": "", "against": "field", "metric": "", "role": None, "unseen": False}
    fields = blank | {"if_true": [None, None], "if_false": [None, None], "episodes": relative}
    fields |= {key: value for key, value in given.items() if value is not None}
    return _TEMPLATE.format(**{key: json.dumps(value, ensure_ascii=False) for key, value in fields.items()})


def from_lead(survey: Path, number: int) -> dict[str, Any]:
    """The lead's claim, predicted at half the size seen: an effect that was picked out for its size runs high."""
    try:
        leads = {lead["number"]: lead for lead in read_json(survey)["leads"]}
        if number not in leads:
            raise InputError(f"{survey} has no lead {number}; it has {len(leads)}.")
        lead = leads[number]
        wins = lead["kind"] == "wins"
        difference = lead["value"] - lead["other"]
        sign = -1 if wins else 1
        half = float(f"{difference / 2 * sign:.2g}")
        than = "in its losses than in its wins" if wins else "than the leaders'"
        return {
            "hypothesis": f"The {lead['metric']} of {lead['policy']} is {'higher' if half > 0 else 'lower'} {than}.",
            "policy": lead["policy"],
            "against": "its wins" if wins else "leaders",
            "unseen": True,
            "metric": lead["metric"],
            "role": lead["group"],
            "if_true": [half, None] if half > 0 else [None, half],
            "if_false": [None, 0] if half > 0 else [0, None],
        }
    except MALFORMED as error:
        raise InputError(f"{survey} is not what `survey --json FILE` writes. Run that first.") from error
