"""When a run buys more episodes, and when it stops.

Both arms go out in small waves, so that drift in the league hits them alike and a stop wastes little.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from coworld_ab.comparison import Comparison
from coworld_ab.plan import Plan, Question
from coworld_requests.compose import ROTATES
from coworld_requests.credits import CREDITS_PER_EPISODE
from coworld_requests.ledger import MAX_EPISODES, Ledger
from coworld_shared.accounting import Accounting
from coworld_shared.episodes.model import AWAITED
from coworld_shared.platform.models import Json

Stop = Literal["verdict", "futility", "size", "budget", "dead games", "credits", "no events", "deadline"]

_USUAL_WAVE = 12
_MOST_REQUESTED = 4
"""Times the clean count. Real batches have lost three games in four."""
_PAST_RETRYING = ("recordings_exhausted", "config_error", "cancelled")


@dataclass(frozen=True)
class Limits:
    """What may change between one invocation of a run and the next."""

    budget: float | None = None
    wave: int | None = None
    futility: bool = True
    also_measured: tuple[str, ...] = ()
    """Metrics beside the target, without which the games would be wasted."""


def decided(result: Comparison, limits: Limits) -> Stop | None:
    if result.verdict != "inconclusive" or result.withheld:
        return "verdict"
    return "futility" if result.futile_at and limits.futility and not result.margin else None


def next_wave(
    ledger: Ledger, plan: Plan, question: Question, limits: Limits, result: Comparison
) -> dict[str, int] | Stop:
    """How many episodes each arm should request now, which may be none; or why it never will again."""
    turn = sum(entry["slot"] == ROTATES for entry in plan.bodies["baseline"]["roster"]) or 1
    wave = min(MAX_EPISODES, limits.wave or -(-_USUAL_WAVE // turn) * turn)
    asked = {arm: sum(part.episodes for part in ledger.parts if part.group == arm) for arm in plan.bodies}
    out = {arm: asked[arm] - _ended(result.episodes[arm]) for arm in asked}
    short = {arm: max(0, question.num - result.episodes[arm].usable - out[arm]) for arm in asked}
    if question.paired is not None:
        short = dict.fromkeys(short, min(short.values()))
    if not any(short.values()):
        return "size"
    if any(_is_hopeless(result.episodes[arm], asked[arm], question.num, wave) for arm in asked):
        return "dead games"
    if ledger.unsent or max(out.values()) > wave:
        return {}
    sizes = {arm: min(wave, number) for arm, number in short.items() if number}
    if limits.budget is not None:
        # Nothing is quoted in advance, so the first wave is sized for the highest price seen.
        price = CREDITS_PER_EPISODE[1] if ledger.quote is None else ledger.quote / sum(asked.values())
        each = (limits.budget - price * sum(asked.values())) / price // len(sizes) if price else wave
        if each < 1:
            return "budget"
        sizes = {arm: min(number, int(each)) for arm, number in sizes.items()}
    return sizes


def _ended(counted: Accounting) -> int:
    return counted.found - sum(counted.excluded.get(reason, 0) for reason in AWAITED)


def _is_hopeless(counted: Accounting, asked: int, clean: int, wave: int) -> bool:
    all_dead = not counted.usable and _ended(counted) >= min(2 * wave, max(clean, 4))
    return all_dead or asked >= _MOST_REQUESTED * clean or any(reason in counted.excluded for reason in _PAST_RETRYING)


def wave_bodies(ledger: Ledger, plan: Plan, question: Question, sizes: Mapping[str, int]) -> list[tuple[str, Json]]:
    """With paired seeds each episode is a request of its own, since a seed applies to a whole request."""
    if question.paired is None:
        return [(arm, {**plan.bodies[arm], "num_episodes": number}) for arm, number in sizes.items()]
    first = len(ledger.parts) // len(plan.bodies)
    seeds = range(first, first + min(sizes.values()))
    return [(arm, seeded(plan.bodies[arm], question.paired + n, n)) for n in seeds for arm in sizes]


def seeded(body: Json, seed: int, turn: int) -> Json:
    """A request of one episode never rotates, so its roster is turned here."""
    pinned, rotating = ([e for e in body["roster"] if (e["slot"] == ROTATES) is flag] for flag in (False, True))
    cut = -turn % (len(rotating) or 1)
    overrides = {**body.get("game_config_overrides", {}), "seed": seed}
    return {
        **body,
        "num_episodes": 1,
        "roster": pinned + rotating[cut:] + rotating[:cut],
        "game_config_overrides": overrides,
    }
