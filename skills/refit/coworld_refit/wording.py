"""A refit's outcome in plain words, for the terminal and the page alike."""

import math
from datetime import datetime
from pathlib import Path

from coworld_refit import gates
from coworld_refit.attempt import Attempt
from coworld_refit.dataset import Dataset
from coworld_refit.evaluation import FEWEST_UNSEEN_GAMES, Evaluation
from coworld_refit.vendor import steps
from coworld_shared.metric import Estimate
from coworld_shared.pages import render
from coworld_shared.terminal import shown
from coworld_shared.words import count, listing


def spread(estimate: Estimate, form: str = ".3f") -> str:
    return "no interval" if estimate.low is None else f"{estimate.low:{form}} to {estimate.high:{form}}"


def figure(estimate: Estimate, form: str = ".3f") -> str:
    return f"{estimate.value:{form}} ({spread(estimate, form)})"


def corpus(data: Dataset) -> str:
    days = " to ".join(dict.fromkeys(end[:10] for end in (data.about.oldest, data.about.newest) if end))
    size = f"{count(len(data.labels), 'row')} of {count(len(data.features), 'feature')}"
    return f"{size} from {count(data.games, 'game')}{f', played {days}' if days else ''}."


def headline(attempt: Attempt) -> str:
    shipped, path = attempt.shipped, attempt.champion.path
    name = path.name if path else "the player"
    if stopped := [gate.name for gate in gates.failed(attempt.gates)]:
        return f"Stopped at the {listing(stopped)} gate{'s' * (len(stopped) > 1)}. Nothing in the player was changed."
    if shipped and shipped.fault and path:
        return shipped.failure(path)
    if attempt.status == "current":
        return "The player has these weights already."
    ran = f" Ran {listing(shipped.ran)}." if shipped and shipped.ran else ""
    return (
        f"The new weights are in {name}.{ran}" if shipped else "No gate has failed. Nothing in the player was changed."
    )


def growth(found: Evaluation) -> str:
    gain = found.last_doubling
    if not found.predicts:
        return "These features predict nothing, so look for better ones before more games."
    if gain is None or gain.low is None:
        return "There are too few games for a learning curve."
    span = f"from {found.curve[-2].games:,} to {found.curve[-1].games:,} games"
    if gain.low > 0:
        return f"More games still help: going {span} cut the log loss by {figure(gain, '.4f')}."
    return f"No measurable gain {span}: the cut in log loss is {figure(gain, '+.4f')}."


def cadence(attempt: Attempt) -> str:
    """How often a refit is worth its while."""
    gain, about = attempt.found.last_doubling, attempt.data.about
    if not attempt.found.predicts:
        return ""
    if gain and gain.low is not None and gain.low <= 0:
        return "Refit when the game or the field changes; once a week is plenty."
    wanted = max(FEWEST_UNSEEN_GAMES, attempt.found.held_out_games)
    days = 0
    if about.oldest and about.newest:
        span = datetime.fromisoformat(about.newest) - datetime.fromisoformat(about.oldest)
        days = math.ceil(wanted * span.days / about.games)
    return f"Refit after {wanted:,} more games" + (f": at this pace, every {count(days, 'day')}." if days else ".")


def steadiness(found: Evaluation) -> str:
    if flipping := [cue.feature for cue in found.cues if cue.flips]:
        return f"Changed direction as the corpus grew, so no guide to strategy: {listing(flipping)}."
    return "Every cue kept its direction as the corpus grew." if found.predicts and len(found.curve) > 1 else ""


def constrained(found: Evaluation) -> str:
    if not (constraints := found.constraints):
        return ""
    named = {name: f"{name} ({sign})" for name, sign in constraints.signs.items()}
    groups = {
        "Fixed signs that hold a weight at 0, against the games": [named[name] for name in constraints.binding],
        "Fixed signs that did not bind": [named[name] for name in named if name not in constraints.binding],
        "Left out, with a weight of 0": constraints.leave_out,
    }
    said = [f"{label}: {listing(names, 40)}." for label, names in groups.items() if names]
    change = figure(constraints.auc_change, "+.4f")
    return " ".join([*said, f"Against a fit with no constraint, the AUC out of fold changes by {change}."])


def live(attempt: Attempt) -> str | None:
    if parity := attempt.found.parity:
        differing = [feature.feature for feature in parity.features if feature.differs]
        return (
            f"On {count(parity.games, 'traced game')}, AUC is {parity.replay_auc.value:.3f} with the replay's features "
            f"and {parity.traced_auc.value:.3f} with the player's own. "
            + (f"They differ in {listing(differing, 6)}." if differing else "Every feature agrees.")
        )
    return None


def text(attempt: Attempt) -> list[str]:
    found, config = attempt.found, attempt.config
    lines = [headline(attempt), *([attempt.shipped.fault] if attempt.shipped and attempt.shipped.fault else [])]
    lines += [f"Episodes: {attempt.data.accounting}", f"Dataset: {corpus(attempt.data)}"]
    lines.append(
        f"AUC {figure(found.out_of_fold.auc)} out of fold, and {figure(found.held_out.auc)} on the newest "
        f"{count(found.held_out_games, 'game')}. Log loss {found.out_of_fold.log_loss.value:.3f}, against "
        f"{found.guessing_loss:.3f} for guessing."
    )
    for rule in (rule for rule in found.choices if rule.threshold == config.vote_threshold):
        lines.append(
            f"Acting at {rule.threshold:.0%} or more: {rule.right:,} right and {rule.wrong:,} wrong, a net "
            f"{figure(rule.net_per_100, '+.1f')} per 100 decisions over always skipping."
        )
    lines += filter(None, [constrained(found)])
    lines += filter(None, [f"{growth(found)} {cadence(attempt)}".strip(), steadiness(found), live(attempt), "Gates:"])
    lines += [
        f"  {gate.state.upper() if gate.state == gates.FAILED else gate.state:7}  {gate.name:9}  {gate.detail}"
        for gate in attempt.gates
    ]
    lines += [f"Caution: {caution}" for caution in found.cautions]
    if attempt.status == "passed" and attempt.champion.path:
        lines.append(
            f"Vendoring would write {shown(attempt.champion.path)}"
            + "".join(f", then run {name}" for name in steps(config))
            + "."
        )
    return [*lines, f"Report: {shown(attempt.page)}"]


def page(attempt: Attempt) -> str:
    found = attempt.found
    words = {"headline": headline(attempt), "corpus": corpus(attempt.data), "cautions": found.cautions}
    words |= {
        "growth": f"{growth(found)} {cadence(attempt)}",
        "steadiness": steadiness(found),
        "constrained": constrained(found),
        "live": live(attempt) or "",
    }
    return render(Path(__file__).with_name("report.html.j2"), attempt=attempt, found=found, words=words, spread=spread)
