"""A trial as a scikit-learn Pipeline: its preprocessing, its method, and its vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from drtstudy.data.features import described
from drtstudy.data.preprocess import fit_preprocessor
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.new_rows import RowReader
from drtstudy.measures.calibration_error import WEIGHTS
from drtstudy.models.answers import Decider
from drtstudy.models.decisions import Confidence, Gallery
from drtstudy.models.estimators import BY_OBJECTIVE, Method
from drtstudy.models.rules import fit_rule
from drtstudy.settings.shared import FOR_EVERY_METHOD, PreprocessSettings
from drtstudy.study.cells import TrialSpec
from drtstudy.study.parameters import keywords
from drtstudy.study.plugins import Sources


@dataclass(eq=False, repr=False)
class Preprocess(TransformerMixin, BaseEstimator):
    """Takes raw data as a saved model does. Categories, gaps, scale and PCA are fitted anew."""

    reader: RowReader
    features: Any = PreprocessSettings.features
    scale: Any = PreprocessSettings.scale
    pca: Any = PreprocessSettings.pca
    whiten: bool = PreprocessSettings.whiten

    def fit(self, X: Any, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: object = None) -> np.ndarray:
        """Reads once, since images are slow to read."""
        settings = PreprocessSettings(self.features, self.scale, self.pca, self.whiten)
        x, intake = self._rows(X, None), self.reader.intake
        one_unit = len(self.reader.shape) > 1 or intake.images or intake.text
        self.preprocessor_ = fit_preprocessor(x, one_unit, settings, intake.categorical)
        return self.preprocessor_.transform(x)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.preprocessor_.transform(self._rows(X, self.preprocessor_.levels))

    def _rows(self, X: Any, levels: np.ndarray | None) -> np.ndarray:
        x = replace(self.reader, levels=levels).rows(X)
        return described(self.features, x, self.reader.shape)


@dataclass(eq=False, repr=False)
class Vote(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Decides as the study did. It transforms to its input, so the Pipeline embeds too."""

    k: int = 1
    distance: str = "euclidean"
    rule: str = "knn"
    confidence: tuple[float, ...] | None = None  # as the study calibrated it on held-out rows

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        z, y = validate_data(self, X, y, dtype=np.float32)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.gallery_ = Gallery(z, labels)
        self.rule_ = fit_rule(self.rule, z, labels, self.distance)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        z = self.transform(X)
        return self.classes_[self._decider().decide(z)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        z = self.transform(X)
        if self.confidence is None:
            raise InputError(
                "The study calibrated no confidence for this method. Run it with replicates, and "
                "with --redo if an earlier release trained them."
            )
        sure = Confidence(np.array(self.confidence), np.array([self._decider().usual_size()]))
        return self._decider().answers(z, sure).by_class(np.arange(len(self.classes_)))

    def _decider(self) -> Decider:
        rule = getattr(self, "rule_", None)  # one that release 0.2 pickled has none
        return Decider(self.gallery_, self.k, self.distance, rule)

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False)


def pipeline_of(
    spec: TrialSpec,
    shape: Sequence[int],
    channels_last: bool,
    intake: InputSchema,
    code: Sources,
    facts: dict[str, float],
) -> Pipeline:
    values, config = spec.settings, spec.config
    if config.fine_tunes:
        raise InputError("A fine-tuned backbone has no estimator. Export it, with refit if wanted.")
    before = config.preprocess
    flat = len(shape) == 1 or before.features != "none" or before.projects
    common: dict[str, Any] = {"shape": None if flat else tuple(shape), "random_state": spec.seed}
    own = {name: value for name, value in values.items() if name not in FOR_EVERY_METHOD}
    if spec.objective in BY_OBJECTIVE and not code:
        named = keywords(spec.objective)
        given: dict[str, Any] = {named[name][0]: value for name, value in own.items()}
        method: Any = BY_OBJECTIVE[spec.objective](**given | common)
    else:
        method = Method(objective=spec.objective, settings=own, code=code or None, **common)
    weights = tuple(facts[name] for name in WEIGHTS) if WEIGHTS[0] in facts else None
    return Pipeline(
        [
            ("preprocess", Preprocess(RowReader(shape, channels_last, intake), **vars(before))),
            ("embed", method),
            ("vote", Vote(config.k, config.distance, config.rule, weights)),
        ]
    )
