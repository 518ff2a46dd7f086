"""Multinomial logistic regression, by scikit-learn."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

from drtstudy.lazy import np
from drtstudy.methods.classifier import Fitted, WeightedClassifier, affine
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range

MAX_ITERATIONS = 500


@dataclass(frozen=True)
class Logistic(WeightedClassifier):
    c: float = setting(
        1.0,
        key="C",
        search=Range(1e-3, 1e3, log=True),
        above=0,
        doc="The inverse of the weight of the ℓ2 penalty.",
    )

    def arrays(self, x: np.ndarray, labels: np.ndarray, seed: int) -> Fitted:
        return affine(*logistic_weights(x, labels, self.c, self.weights))


def logistic_weights(
    x: np.ndarray, labels: np.ndarray, c: float = 1.0, class_weight: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(features, classes) and (classes,), for two classes too."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=c, class_weight=class_weight, max_iter=MAX_ITERATIONS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # validation judges what it reached
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit(x, labels)
    halves = np.array([-0.5, 0.5]) if len(model.coef_) == 1 else 1.0
    return model.coef_.T * halves, model.intercept_ * halves
