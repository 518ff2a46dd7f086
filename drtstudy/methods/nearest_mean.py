"""The nearest class mean, which has nothing to search."""

from __future__ import annotations

from dataclasses import dataclass

from drtstudy.lazy import np
from drtstudy.methods.classifier import Classifier, LinearWeights


@dataclass(frozen=True)
class NearestMean(Classifier):
    quick = True

    @property
    def linear(self) -> bool:
        return True

    def fitted(self, x: np.ndarray, labels: np.ndarray, seed: int) -> LinearWeights:
        return nearest_of(class_means(x, labels))


def class_means(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """scikit-learn's NearestCentroid gives the same, but fails where each class has one row."""
    return np.stack([x[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def nearest_of(means: np.ndarray) -> LinearWeights:
    """The weights and biases of −½‖x − mean‖², less what all the classes share."""
    centre = means.mean(axis=0)
    apart = means - centre
    return LinearWeights(apart.T, -apart @ centre - np.square(apart).sum(axis=1) / 2)
