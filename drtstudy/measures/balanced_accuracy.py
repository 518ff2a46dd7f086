"""Accuracy in which each class weighs the same."""

from __future__ import annotations

from drtstudy.lazy import np
from drtstudy.measures.accuracy import RuleAccuracy


class BalancedAccuracy(RuleAccuracy):
    title = "balanced accuracy"
    per_class = True

    def of_labels(self, predicted: np.ndarray, labels: np.ndarray) -> float:
        rows = np.bincount(labels)
        hits = np.bincount(labels, weights=predicted == labels)
        recalls = hits[rows > 0] / rows[rows > 0]
        return float(np.sort(recalls).mean())  # sorted, to leave no trace of the classes' order
