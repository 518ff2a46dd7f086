"""Gradient-boosted trees, by scikit-learn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from drtstudy.lazy import np
from drtstudy.methods.classifier import WeightedClassifier
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range


@dataclass(frozen=True)
class Boosting(WeightedClassifier):
    rounds: int = setting(100, at_least=1, at_most=10_000, doc="Each adds a tree for each class.")
    learning_rate: float = setting(
        0.1, search=Range(0.02, 0.4, log=True), above=0, doc="The weight of each tree."
    )
    max_leaves: int = setting(
        8, search=Range(2, 32, log=True), at_least=2, doc="The most leaves of a tree."
    )
    min_samples_leaf: int = setting(
        3, search=Range(1, 20, log=True), at_least=1, doc="The fewest training rows in a leaf."
    )
    max_features: float = setting(
        0.3,
        search=Range(0.05, 1.0, log=True),
        above=0,
        at_most=1,
        doc="The share of the features that each split tries.",
    )

    def estimator(self, x: np.ndarray) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(
            max_iter=self.rounds,
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.max_leaves,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            l2_regularization=0.1,  # without any, a leaf of one row can make the loss diverge
            class_weight=self.weights,
            early_stopping=False,  # which would hold back labels
        )
