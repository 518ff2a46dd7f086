"""An ensemble's members as one step of a scikit-learn Pipeline."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from drtstudy.models.stages.ensemble import LEAST_PROBABILITY


@dataclass(eq=False, repr=False)
class Members(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Fits each Pipeline, and gives the logarithm of their weighted mean probabilities."""

    pipelines: tuple[Pipeline, ...]
    weights: tuple[float, ...]

    def fit(self, X: Any, y: Any) -> Self:
        self.pipelines_ = [clone(pipeline).fit(X, y) for pipeline in self.pipelines]
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        probabilities = [pipeline.predict_proba(X) for pipeline in self.pipelines_]
        mean = np.tensordot(self.weights, probabilities, 1)
        return np.log(mean + LEAST_PROBABILITY).astype(np.float32)

    @property
    def n_features_in_(self) -> int:
        return self.pipelines_[0].n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.pipelines_[0].feature_names_in_

    @property
    def _n_features_out(self) -> int:
        return len(self.pipelines_[0].classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.pipelines[0]).input_tags
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
