"""The accuracy of a vote of the nearest training rows."""

from __future__ import annotations

from drtstudy.lazy import np
from drtstudy.measures.base import Accuracy
from drtstudy.measures.evaluation import Evaluation


class KnnAccuracy(Accuracy):
    title = "k-NN accuracy"
    outcomes = "knn_predicted"

    def predict(self, on: Evaluation) -> np.ndarray:
        return on.predicted if on.model.description.rule == "knn" else on.vote.decide(on.points)
