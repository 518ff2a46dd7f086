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
        if on.unseen_classes or on.objective is None:
            return None
        found = on.objective.classify(on.points.z)
        if found is None:
            return None
        if found.is_floating_point() or found.shape != (len(on.points),):
            raise TypeError("classify() must return one whole number per row, as argmax does")
        # The objective numbers only the classes that it saw, and then any extra ones.
        return on.model.head.classes.take(found.cpu().numpy(), mode="wrap")
