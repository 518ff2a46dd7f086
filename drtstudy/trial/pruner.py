"""Ends a search trial whose validation score, part of the way, is below the bar it was given."""

import numpy as np

from drtstudy.study.cells import TrialSpec
from drtstudy.study.measures import MEASURES
from drtstudy.trial.scoring import Scorer


class Pruner:
    def __init__(self, spec: TrialSpec, target: str) -> None:
        self.bars, self.target = spec.bars, target
        self.checks: list[float | None] = []  # None where the rows cannot give the measure
        self.pruned_at: int | None = None  # the steps that it had taken

    def goes_on(self, scorer: Scorer, rows: np.ndarray, taken: int) -> bool:
        """At the next rung, on these validation rows. A score equal to the bar is enough."""
        bar, score = self.bars[len(self.checks)], scorer.validate_one(rows, self.target)
        self.checks.append(score)
        if bar is not None and score is not None and MEASURES[self.target].sign * (score - bar) < 0:
            self.pruned_at = taken
        return self.pruned_at is None
