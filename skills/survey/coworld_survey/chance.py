"""How often chance alone would give a gap as large as the one that was seen. Pure functions of numbers."""

import numpy as np
from scipy.special import betainc, gammaincc, ndtr, ndtri

from coworld_shared.estimator import Floats, Indexes, Mask

_NO_SKEW = 1e-3


def of_losing_so_often(wins: float, losses: float) -> float:
    """The one-sided sign test: how often a fair coin wins no more than this. The counts may be fractions."""
    return float(betainc(losses, wins + 1, 0.5)) if losses else 1.0


def of_standing_apart(values: Floats, inside: Mask, strata: Indexes) -> tuple[int, float] | None:
    """Whether the values `inside` are higher (1) or lower (-1) than the rest, and the two-sided p-value.

    This is a permutation test that shuffles only within each stratum. The sum of a sample without replacement has
    known moments, and a gamma curve with the first three gives its tail (Mielke, Berry and Brier, 1981). A normal
    curve would overrate a few wins where wins are rare. None if no shuffle could change the sum.
    """
    size = np.maximum(np.bincount(strata), 1).astype(float)
    drawn = np.bincount(strata, inside)
    centred = values - (np.bincount(strata, values) / size)[strata]
    spread = drawn * (size - drawn) / (size * np.maximum(size - 1, 1))
    variance = float(spread @ np.bincount(strata, centred**2))
    if variance < 1e-12:
        return None
    lean = spread * (size - 2 * drawn) / np.maximum(size - 2, 1)
    skew = float(lean @ np.bincount(strata, centred**3)) / variance**1.5
    excess = float(centred[inside].sum())
    sign = 1 if excess > 0 else -1
    half_a_step = float(np.diff(np.unique(values)).min()) / 2  # Yates's correction for continuity
    z = max(0.0, abs(excess) - half_a_step) / variance**0.5
    return sign, min(1.0, 2 * _upper_tail(z, sign * skew))


def _upper_tail(z: float, skew: float) -> float:
    """Of a standardised gamma curve. A short tail is taken to be normal, which errs toward silence."""
    if skew < _NO_SKEW:
        return float(ndtr(-z))
    shape = 4 / skew**2
    return float(gammaincc(shape, shape + z * shape**0.5))


def allowing_for_skew(p: float, sign: int, skew: float) -> float:
    """A t-test's two-sided p-value, given the `skew` of the difference. It is never made smaller.

    A few games of a long-tailed metric often miss the tail, and then look both low and steady. Hall's (1992)
    transformation takes that out. Skew shrinks with the root of the number of games, so this asks for more of them.
    """
    if abs(skew) < _NO_SKEW:
        return p
    z = -sign * float(ndtri(max(p, 1e-300) / 2))
    corrected = ((1 + skew * z / 3) ** 3 - 1) / skew + skew / 6
    return max(p, 2 * float(ndtr(-abs(corrected))))
