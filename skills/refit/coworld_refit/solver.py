"""L1 logistic regression, in which a column's weight may be held to one side of zero.

Both solvers minimise liblinear's objective: sum(|w|) + |intercept| / 10 + C * sum(row weight * log loss).
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from coworld_shared.errors import CoworldError
from coworld_shared.estimator import Floats, Mask

_INTERCEPT_SCALE = 10
"""liblinear taxes the intercept too. Scaling it up makes that tax small."""
_MOST_STARTS = 20
_SETTLED = 1e-3
"""The steepest slope left at the end of a search, whose units are near a standard error."""
_SLACK = 0.01
"""How far the solvers may be from the optimum, as a share of the L1 tax."""


@dataclass(frozen=True)
class Model:
    slopes: Floats
    intercept: float

    def probabilities(self, matrix: sparse.csr_matrix) -> Floats:
        return np.asarray(expit(matrix @ self.slopes + self.intercept))


@dataclass(frozen=True)
class Problem:
    matrix: sparse.csr_matrix
    labels: Floats
    row_weights: Floats
    strength: float
    signs: Floats
    """For each column: 1 if its weight may not be negative, -1 if it may not be positive, else 0."""

    def solve(self) -> Model:
        """The objective is convex, so a free optimum that obeys the signs is also the optimum under them."""
        free = self._solve_freely()
        return free if (free.slopes * self.signs >= 0).all() else self._solve_within_signs(free)

    def binding(self, model: Model) -> Mask:
        """The columns held at zero, where the loss pulls the forbidden way harder than the L1 tax pulls back."""
        errors = self.row_weights * (model.probabilities(self.matrix) - self.labels)
        gradient = self.strength * (self.matrix.T @ errors)
        return np.asarray((model.slopes == 0) & (gradient * self.signs > 1 + _SLACK))

    def _solve_freely(self) -> Model:
        model = LogisticRegression(
            C=self.strength, l1_ratio=1, solver="liblinear", intercept_scaling=_INTERCEPT_SCALE, random_state=0
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.simplefilter("ignore", FutureWarning)  # of removals in releases that pyproject.toml rules out
            model.fit(self.matrix, self.labels, sample_weight=self.row_weights)
        return Model(model.coef_[0], float(model.intercept_[0]))

    def _solve_within_signs(self, start: Model) -> Model:
        """Each weight is `up - down`, both at least 0. That makes the L1 tax smooth, and a sign a bound of 0 on one."""
        matrix = sparse.hstack([self.matrix, np.full((len(self.labels), 1), _INTERCEPT_SCALE)], format="csr")
        signs = np.append(self.signs, 0)
        # The search is in units of each column's length, or a rare cue would take thousands of steps.
        length = np.sqrt(1 + self.strength * (matrix.power(2).T @ self.row_weights))

        def weights_at(point: Floats) -> Floats:
            up, down = np.split(point, 2)
            return np.asarray((up - down) / length)

        tax = np.tile(1 / length, 2)

        def objective(point: Floats) -> tuple[float, Floats]:
            log_odds = matrix @ weights_at(point)
            loss = self.row_weights @ (np.logaddexp(0, log_odds) - self.labels * log_odds)
            errors = self.row_weights * (expit(log_odds) - self.labels)
            gradient = self.strength * (matrix.T @ errors) / length
            return float(tax @ point + self.strength * loss), tax + np.concatenate([gradient, -gradient])

        highest = np.where(np.concatenate([signs < 0, signs > 0]), 0, np.inf)
        first = np.append(start.slopes, start.intercept / _INTERCEPT_SCALE) * length
        point = np.clip(np.concatenate([first, -first]), 0, highest)
        bounds = optimize.Bounds(0, highest)
        # L-BFGS-B can report success short of the optimum, so we check for ourselves and start it again.
        for _ in range(_MOST_STARTS):
            found = optimize.minimize(objective, point, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-13)
            point = found.x
            downhill = np.clip(point - objective(point)[1], 0, highest) - point
            if np.abs(downhill).max() < _SETTLED:
                weights = weights_at(point)
                return Model(weights[:-1], float(weights[-1] * _INTERCEPT_SCALE))
        raise CoworldError("The fit under `signs` did not settle. Put a feature that repeats another in `leave_out`.")
