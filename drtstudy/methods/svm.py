"""A support vector machine, one class against one, by scikit-learn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from drtstudy.lazy import np
from drtstudy.methods.classifier import WeightedClassifier
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range

MAX_ROWS = 20_000
MAX_ITERATIONS = 10**6  # for each two classes; a linear kernel with a large C can take hours


@dataclass(frozen=True)
class Svm(WeightedClassifier):
    draws = False
    quick = True

    c: float = setting(
        1.0,
        key="C",
        search=Range(0.1, 1e3, log=True),
        above=0,
        doc="The cost of a row on the wrong side of the margin.",
    )
    kernel: Literal["rbf", "linear"] = setting("rbf", doc="The kernel.")
    gamma_scale: float = setting(
        1.0,
        search=Range(0.03, 10.0, log=True),
        above=0,
        when=("kernel", "rbf"),
        doc="Multiplies γ in exp(−γ·d²), which is otherwise 1 / (features × variance).",
    )

    @property
    def max_rows(self) -> float:
        return MAX_ROWS

    def estimator(self, x: np.ndarray) -> Any:
        from sklearn.svm import SVC

        return SVC(
            C=self.c,
            kernel=self.kernel,
            gamma=self.gamma_scale / float(x.shape[1] * x.var() or 1),
            class_weight=self.weights,
            max_iter=MAX_ITERATIONS,
        )
