"""From a fitted candidate to what became of it: the evaluation, the gates and, if they pass, the swap."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from coworld_refit.champion import Champion
from coworld_refit.config import Config
from coworld_refit.dataset import Dataset
from coworld_refit.evaluation import Evaluation, evaluate
from coworld_refit.fit import Learner, candidate_path
from coworld_refit.gates import Gate, data_gates, failed
from coworld_refit.trial import command_gates
from coworld_refit.vendor import Shipped, ship
from coworld_refit.weights import Weights


@dataclass(frozen=True)
class Attempt:
    config: Config
    data: Dataset
    candidate: Weights
    champion: Champion
    found: Evaluation
    gates: list[Gate]
    shipped: Shipped | None = None

    @property
    def status(self) -> str:
        """`blocked`, `passed` (and not vendored), `vendored`, `current` (it was already), or `step_failed`."""
        if failed(self.gates):
            return "blocked"
        if self.shipped and self.shipped.fault:
            return "step_failed"
        return "current" if self.champion.weights == self.candidate else "vendored" if self.shipped else "passed"

    @property
    def page(self) -> Path:
        return self.config.results / "report.html"

    def to_json(self) -> dict[str, Any]:
        evaluation, about = asdict(self.found), self.data.about
        return {
            "status": self.status,
            "failed_gates": [gate.name for gate in failed(self.gates)],
            "gates": list(map(asdict, self.gates)),
            "episodes": about.episodes.to_json(),
            "games": self.data.games,
            "rows": len(self.data.labels),
            "auc": self.found.out_of_fold.auc.value,
            "cautions": evaluation.pop("cautions"),
            "evaluation": evaluation,
            "shipped": self.shipped and asdict(self.shipped),
            "candidate": str(candidate_path(self.config)),
            "weights": self.champion.path and str(self.champion.path),
            "report": str(self.page),
        }


def judge(data: Dataset, learner: Learner, candidate: Weights, config: Config, *, try_commands: bool) -> Attempt:
    """Evaluate afresh each time, so that no gate can pass on figures of other weights or another champion."""
    champion = Champion.read(config.weights)
    found = evaluate(data, learner, candidate, champion, config)
    gates = data_gates(data, candidate, champion, found, config)
    reasons = {
        "Not run, since a gate had failed.": failed(gates),
        "The candidate is the champion already.": champion.weights == candidate,
        "`refit vendor` runs it.": not try_commands,
    }
    not_now = next((reason for reason, holds in reasons.items() if holds), None)
    gates += command_gates(candidate_path(config).read_bytes(), champion, config, not_now)
    return Attempt(config, data, candidate, champion, found, gates)


def vendor(attempt: Attempt) -> Attempt:
    if attempt.status != "passed" or attempt.champion.path is None:
        return attempt
    content = candidate_path(attempt.config).read_bytes()
    return replace(attempt, shipped=ship(content, attempt.champion, attempt.config))
