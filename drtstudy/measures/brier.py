"""Half the squared distance from a row's probabilities to its class, which lies from 0 to 1."""

from __future__ import annotations

from drtstudy.lazy import np
from drtstudy.measures.base import Measure, Score
from drtstudy.measures.evaluation import Evaluation


class Brier(Measure):
    title = "Brier score"
    sign = -1
    always = False
    outcomes = "brier"
    stands_for = "accuracy"

    def score(self, on: Evaluation) -> Score:
        weights = on.confidence_weights if on.scored.any() else None
        if weights is None:
            return Score()
        evidence, labels = on.evidence
        probabilities = evidence.probabilities(weights)
        own = (probabilities * (evidence.classes == labels[:, None])).sum(dim=1)
        errors = ((probabilities.square().sum(dim=1) - 2 * own + 1) / 2).clamp(0, 1).numpy()
        classes = labels.numpy()
        row_weights = 1 / np.bincount(classes)[classes] if self.per_class else None
        by_row = np.full(len(on.scored), np.nan, dtype=np.float32)
        by_row[on.scored] = errors
        value = float(np.average(errors, weights=row_weights))
        return Score(round(value, 9), {self.outcomes: by_row})


class BalancedBrier(Brier):
    title = "balanced Brier score"
    per_class = True
    stands_for = "balanced_accuracy"
