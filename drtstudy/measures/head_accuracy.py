"""The accuracy of an objective's own classifier, such as the softmax layer."""

from __future__ import annotations

from drtstudy.lazy import np
from drtstudy.measures.base import Accuracy
from drtstudy.measures.evaluation import Evaluation


class HeadAccuracy(Accuracy):
    title = "accuracy of the head"
    outcomes = "head_predicted"
    is_target = False  # most methods have no head

    def predict(self, on: Evaluation) -> np.ndarray | None:
        head = None if on.unseen_classes else on.model.head
        return head(on.points.z) if head else None
