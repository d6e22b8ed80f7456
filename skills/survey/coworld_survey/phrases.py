"""What more or less of a metric means, as something that a policy does."""

import re

from coworld_shared.estimator import ALL
from coworld_shared.metric import Metric

_CHOICE = re.compile(r"\[(.*?)\|(.*?)]")
_PHRASES = {
    "win_rate": "wins [less|more] often",
    "score": "has a [lower|higher] score",
    "outscored_share": "finishes ahead of its rivals [less|more] often",
    "fallback_share": "has [fewer|more] of its turns played for it",
    "ops_fail_rate": "crashes or hangs [less|more] often",
    "kills": "kills [less|more]",
    "tasks": "does [fewer|more] tasks",
    "penalty": "loses [fewer|more] points to penalties",
    "no_vote_rate": "misses a vote in [fewer|more] games",
    "imposter_no_kills_rate": "ends [fewer|more] games with no kill",
    "crew_low_tasks_rate": "leaves half its tasks undone [less|more] often",
    "crew_lost_nearly_won_rate": "loses [fewer|more] games that were nearly won",
    "accusation_accuracy": "accuses [less|more] accurately",
    "ejected_rate": "is voted out [less|more] often",
    "first_kill_ticks": "makes its first kill [sooner|later]",
    "idle_share": "idles [less|more]",
    "kill_conversion": "takes [fewer|more] of its chances to kill",
    "longest_freeze_ticks": "has [shorter|longer] freezes",
    "missed_vote_rate": "misses [fewer|more] votes",
    "murdered_rate": "is murdered [less|more] often",
    "ready_share": "sits on a ready kill for [less|more] of the game",
    "ready_to_kill_ticks": "uses a ready kill [sooner|later]",
    "task_abandon_rate": "abandons [fewer|more] tasks",
    "teammate_vote_rate": "votes against its teammate [less|more] often",
    "vote_accuracy": "votes [less|more] accurately",
    "witnessed_kill_rate": "is seen killing [less|more] often",
    "cargo_gained": "gathers [less|more] cargo",
    "death_loop_rate": "falls into a loop of deaths [less|more] often",
    "deaths": "dies [less|more] often",
    "junction_ticks": "is in teams that hold junctions [less|more]",
    "junctions_aligned": "aligns [fewer|more] junctions",
    "longest_stillness_ticks": "has [shorter|longer] stalls",
    "mean_hold_ticks": "keeps its junctions for a [shorter|longer] time",
    "own_junction_ticks": "earns [fewer|more] junction-ticks",
    "recovery_ticks": "recovers from a death [sooner|later]",
    "zero_hp_ticks": "spends [less|more] time at 0 hp",
    "active_fraction": "moves on [fewer|more] of its ticks",
    "final_tiles": "ends with [fewer|more] tiles",
    "moves": "moves [less|more]",
    "tiles_stolen": "steals [fewer|more] tiles",
}


def named(name: str, group: str) -> str:
    return name if group == ALL else f"{name} as {group}"


def does(metric: Metric, sign: int, group: str = ALL) -> str:
    """Such as `as imposter it idles less`, for a value that is lower (-1) or higher (1) than another's."""
    phrase = _PHRASES.get(metric.name)
    if phrase:
        words = "it " + _CHOICE.sub(lambda choice: choice[2 if sign > 0 else 1], phrase)
    else:
        words = f"it is {'higher' if sign > 0 else 'lower'} on {metric.label}"
    return words if group == ALL else f"as {group} {words}"
