"""The lines of the open rule, for a run with no fixed size and any number of candidates, as pure functions of tallies.

At each look `d` is a candidate's gain and `V` its variance. With the lift `L`, its evidence is `x = L·d/V` and its
information is `tau = L²/V`. Two straight lines in that plane converge, and crossing one decides (Anderson, 1960).
`overshoot` allows for looking in steps (Siegmund, 1985).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coworld_ab.comparison import State
from coworld_ab.rules.contest import Course
from coworld_ab.rules.looks import Checkpoint
from coworld_ab.rules.planned import MIN_EPISODES, Analysis
from coworld_shared.estimator import Differences, Tally, differences

_INTERVAL = 2.3
_LAST_INFORMATION = 20
_LAST_BOUNDARY = 2.4
_LEFT_BEHIND = 3


@dataclass(frozen=True)
class _Reading:
    gain: float
    variance: float
    own_variance: float
    tau: float
    overshoot: float


@dataclass(frozen=True)
class OpenLines:
    lift: float
    sign: int = 1
    candidates: int = 1
    has_saved_games: bool = False
    paired: bool = False
    fewest_if_flat: int = 0
    """The games that a candidate needs, before arms that never differed rule out the lift."""

    def replay(self, arms: Mapping[str, tuple[Tally, Tally]], checkpoints: Sequence[Checkpoint]) -> dict[str, Course]:
        """`arms` has the baseline's tally and its own for each candidate."""
        paths = {arm: self._path(arm, *tallies, checkpoints) for arm, tallies in arms.items()}
        states: dict[str, State] = dict.fromkeys(arms, "playing")
        readings: dict[str, dict[int, _Reading]] = {arm: {} for arm in arms}
        for look, checkpoint in enumerate(checkpoints):
            now = {}
            for arm in (arm for arm in arms if states[arm] == "playing"):
                if arm not in checkpoint.candidates:
                    states[arm] = "dying"
                    continue
                reading = self._read(paths[arm], look, readings[arm], checkpoint)
                if reading:
                    now[arm] = readings[arm][look] = reading
            states |= self._decide(now, checkpoint)
            if "won" in states.values():
                states = {arm: "outrun" if state == "playing" else state for arm, state in states.items()}
        courses = {}
        for arm, state in states.items():
            analysis = self._analysis(state, paths[arm], readings[arm], arms[arm][0])
            courses[arm] = Course(
                analysis,
                state,
                lift=self.lift,
                futile_at=analysis.n_cand if analysis and state == "dropped" and not analysis.direction else None,
                is_distrusted=state == "distrusted",
                failed_guards=checkpoints[max(readings[arm])].failed_guards[arm] if state == "disqualified" else [],
            )
        return courses

    def _path(self, arm: str, base: Tally, cand: Tally, checkpoints: Sequence[Checkpoint]) -> Differences:
        """At each look, and then on every game."""
        upto_base = np.minimum([*(each.baseline for each in checkpoints), len(base)], len(base))
        upto_cand = np.minimum([*(each.candidates.get(arm, 0) for each in checkpoints), len(cand)], len(cand))
        return differences(base, cand, upto_base, upto_cand, paired=self.paired)

    def _read(
        self, path: Differences, look: int, earlier: Mapping[int, _Reading], checkpoint: Checkpoint
    ) -> _Reading | None:
        """None while too few games have given a value, or have not differed and could still hide the lift."""
        if min(path.n_base[look], path.n_cand[look]) < MIN_EPISODES or math.isnan(path.diff[look]):
            return None
        is_at_an_end = path.base[look] in (0, 1)  # a rate is given some variance even there
        is_flat = not path.diff[look] and (is_at_an_end or not path.se[look])
        if is_flat and checkpoint.waits_if_flat and path.n_cand[look] < self.fewest_if_flat:
            return None
        variance = max(float(path.se[look]) ** 2, 1e-12 * self.lift**2)  # arms that never vary have none
        tau = self.lift**2 / variance
        tau_before = earlier[max(earlier)].tau if earlier else 0
        overshoot = 0.583 * math.sqrt(min(1, max(0, tau - tau_before)))
        return _Reading(self.sign * float(path.diff[look]), variance, float(path.cand_variance[look]), tau, overshoot)

    def _gain_that_wins(self, reading: _Reading) -> float:
        if self.candidates == 1 and reading.tau >= _LAST_INFORMATION:
            return _LAST_BOUNDARY * math.sqrt(reading.variance)
        line = 5.3 + 1.3 * math.log(self.candidates) + 0.3 * reading.tau - reading.overshoot
        return line * self.lift / reading.tau

    def _is_a_dud(self, reading: _Reading, gain: float) -> bool:
        is_alone = self.candidates == 1
        if is_alone and reading.tau >= _LAST_INFORMATION:
            return True
        patience = 3.5 if is_alone and self.has_saved_games else 2.6  # a baseline that survives has been lucky
        return gain * reading.tau / self.lift <= -patience + 0.7 * reading.tau + reading.overshoot

    def _decide(self, readings: Mapping[str, _Reading], checkpoint: Checkpoint) -> dict[str, State]:
        gains = {arm: reading.gain - checkpoint.handicaps.get(arm, 0) for arm, reading in readings.items()}
        trusted = [arm for arm in readings if arm not in checkpoint.crashing]
        guards = checkpoint.failed_guards
        waiting = [arm for arm in guards if all(guard.wants_more_games for guard in guards[arm])]
        eligible = [arm for arm in trusted if arm not in guards or arm in waiting]
        leader = max(eligible, key=gains.__getitem__, default=None)
        if leader in waiting:  # it may yet fail, so nobody wins or leaves for trailing it
            leader = None
        decided: dict[str, State] = {}
        for arm, reading in readings.items():
            winning = self._gain_that_wins(reading)
            has_crossed = gains[arm] >= winning
            looks_like_a_gain = reading.gain >= winning
            if has_crossed and arm == leader:
                decided[arm] = "won"
            elif looks_like_a_gain and arm not in trusted:
                decided[arm] = "distrusted"
            elif has_crossed and arm not in eligible:
                decided[arm] = "disqualified"
            elif not has_crossed and self._is_a_dud(reading, gains[arm]):
                is_plain = self._is_a_dud(reading, reading.gain) and not looks_like_a_gain
                decided[arm] = "dropped" if is_plain else "distrusted"
            elif leader and self._trails(reading, readings[leader], gains[leader] - gains[arm]):
                decided[arm] = "outrun"
        return decided

    def _trails(self, own: _Reading, leader: _Reading, gap: float) -> bool:
        return gap > 0 and self.lift * gap >= _LEFT_BEHIND * (leader.own_variance + own.own_variance)

    def _analysis(
        self, state: State, path: Differences, readings: Mapping[int, _Reading], base: Tally
    ) -> Analysis | None:
        """Until a candidate stops, its interval is as wide as the gain that would win."""
        last = max(readings, default=-1)
        diff = float(path.diff[last])
        if math.isnan(diff):
            return None
        looks = np.zeros((len(readings), 5))
        for row, (look, reading) in zip(looks, readings.items(), strict=True):
            half = _INTERVAL * float(path.se[look])
            if look != last or state not in ("won", "disqualified", "dropped"):
                half = max(half, self._gain_that_wins(reading))
            row[:4] = path.n_cand[look], path.diff[look], half, path.se[look]
        low, high = (
            base.possible(diff - looks[-1, 2], diff + looks[-1, 2])
            if readings and (diff or path.se[last])
            else (None, None)
        )
        direction = 0
        if state in ("won", "disqualified"):
            direction = self.sign
        elif readings and state != "playing" and self.sign * diff + looks[-1, 2] < 0:
            direction = -self.sign
        found = Analysis(
            float(path.base[last]),
            float(path.cand[last]),
            diff,
            float(path.se[last]),
            low,
            high,
            int(path.n_base[last]),
            int(path.n_cand[last]),
            method="open",
            p=None,
            direction=direction,
            reached_at=None,
            looks=looks,
            degrees_of_freedom=float(path.degrees_of_freedom[last]),
        )
        return replace(found, reached_at=found.n_cand) if direction else found
