"""The accuracy of a method's own decision: its `evaluate.rule`, or a classifier's top score."""

from __future__ import annotations

from drtstudy.lazy import np
from drtstudy.measures.base import Accuracy
from drtstudy.measures.evaluation import Evaluation


class RuleAccuracy(Accuracy):
    title = "accuracy"
    outcomes = "predicted"

    def predict(self, on: Evaluation) -> np.ndarray:
        return on.predicted
