"""Multinomial logistic regression, by scikit-learn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from drtstudy.lazy import np
from drtstudy.methods.classifier import WeightedClassifier
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range

MAX_ITERATIONS = 500


@dataclass(frozen=True)
class Logistic(WeightedClassifier):
    draws = False
    quick = True

    c: float = setting(
        1.0,
        key="C",
        search=Range(1e-3, 1e3, log=True),
        above=0,
        doc="The inverse of the weight of the ℓ2 penalty.",
    )

    @property
    def linear(self) -> bool:
        return True

    def estimator(self, x: np.ndarray) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=self.c, class_weight=self.weights, max_iter=MAX_ITERATIONS)
