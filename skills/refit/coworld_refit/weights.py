"""The weights file that players load, and the rule by which they score with it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import expit

from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.estimator import Floats
from coworld_shared.text import read_json

SUSPICION_SCHEMA, GENERIC_SCHEMA = "crewborg-suspicion-weights/v1", "coworld-linear-weights/v1"
SUSPICION_CLIP = 5
SUSPICION_BINS: Mapping[str, Sequence[float]] = {
    "follow_death_samples": (2, 6),
    "tail_obs_samples": (5, 20),
    "tail_obs_max_run": (3, 8),
    "copresence_killrange_samples": (5, 20),
    "task_site_dwell_samples": (5, 20),
    "observed_samples": (10, 40),
}

Features = Mapping[str, Floats]


def bin_names(feature: str, edges: Sequence[float]) -> list[str]:
    return [*(f"{feature}__{low:g}to{high:g}" for low, high in pairwise([0, *edges])), f"{feature}__gt{edges[-1]:g}"]


@dataclass(frozen=True)
class Encoding:
    """From features to the model's columns: an indicator for each bin `(low, high]`, or else the value, clipped."""

    bins: Mapping[str, Sequence[float]]
    clip: float | None

    def columns(self, feature: str, values: Floats) -> dict[str, Floats]:
        if edges := self.bins.get(feature):
            spans = zip(bin_names(feature, edges), pairwise([0, *edges, math.inf]), strict=True)
            return {name: ((low < values) & (values <= high)).astype(float) for name, (low, high) in spans}
        return {feature: values if self.clip is None else np.clip(values, 0, self.clip)}

    def all_columns(self, features: Features) -> dict[str, Floats]:
        return {name: column for item in features.items() for name, column in self.columns(*item).items()}


@dataclass(frozen=True)
class Weights:
    schema: str
    intercept: float
    coefficients: Mapping[str, float]
    encoding: Encoding
    sample_unit_ticks: int
    provenance: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        document = read_json(path)
        try:
            rest, schema = dict(document), str(document["schema"])
            clip = rest.pop("linear_clip", None if schema == GENERIC_SCHEMA else SUSPICION_CLIP)
            bins = {name: tuple(map(float, edges)) for name, edges in (rest.pop("bin_spec", None) or {}).items()}
            coefficients = {name: float(weight) for name, weight in rest.pop("coefficients").items()}
            intercept, unit = float(rest.pop("intercept", 0)), int(rest.pop("sample_unit_ticks", 24))
            if not all(map(math.isfinite, [intercept, *coefficients.values()])):
                raise ValueError("a weight is not a number")
            encoding = Encoding(bins, None if clip is None else float(clip))
        except MALFORMED as error:
            raise InputError(
                f"{path} is not a weights file ({error!r}): it needs a `schema`, and `coefficients` that are numbers."
            ) from error
        del rest["schema"]
        return cls(schema, intercept, coefficients, encoding, unit, rest)

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": self.schema,
            "intercept": self.intercept,
            "coefficients": dict(self.coefficients),
            "bin_spec": {name: list(edges) for name, edges in self.encoding.bins.items()},
            "linear_clip": self.encoding.clip,
            "sample_unit_ticks": self.sample_unit_ticks,
            **self.provenance,
        }

    def contribution(self, feature: str, values: Floats) -> Floats:
        """What one feature adds to the log odds. A column with no coefficient weighs nothing."""
        terms = (self.coefficients.get(name, 0) * x for name, x in self.encoding.columns(feature, values).items())
        return sum(terms, np.zeros(len(values)))

    def probabilities(self, features: Features) -> Floats:
        return np.asarray(expit(self.intercept + sum(self.contribution(*item) for item in features.items())))
