"""A random forest and extremely randomised trees, by scikit-learn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from drtstudy.lazy import np
from drtstudy.methods.classifier import WeightedClassifier
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Choices, Range


@dataclass(frozen=True)
class Forest(WeightedClassifier):
    class_name: ClassVar[str] = "RandomForestClassifier"

    trees: int = setting(100, at_least=1, at_most=10_000, doc="The number of trees.")
    max_features: float | Literal["sqrt", "log2"] = setting(
        "sqrt",
        search=Choices(["sqrt", "log2"]),
        above=0,
        at_most=1,
        doc="The features that each split tries: a share of them, or a function of their number.",
    )
    min_samples_leaf: int = setting(
        1, search=Range(1, 8, log=True), at_least=1, doc="The fewest training rows in a leaf."
    )

    def estimator(self, x: np.ndarray) -> Any:
        from sklearn import ensemble

        return getattr(ensemble, self.class_name)(
            self.trees,
            max_features=self.max_features,
            min_samples_leaf=self.min_samples_leaf,
            class_weight=self.weights,
        )


@dataclass(frozen=True)
class ExtraTrees(Forest):
    class_name = "ExtraTreesClassifier"
    quick = True
