"""A trial as a scikit-learn Pipeline: its preprocessing, its method, and its vote."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import (
    Tags,
    _safe_indexing,
    check_consistent_length,
    check_scalar,
    get_tags,
    indexable,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from drtstudy.data.class_names import in_words
from drtstudy.data.schema import InputSchema
from drtstudy.data.splits import draw_sample
from drtstudy.errors import InputError
from drtstudy.estimators.embeddings import BY_OBJECTIVE, StudyMethod, labelled, unlabelled_mark
from drtstudy.estimators.members import Members
from drtstudy.estimators.tuning import FineTuning
from drtstudy.inputs.new_rows import RowReader
from drtstudy.learning.knn import Points
from drtstudy.learning.worst_case import NEIGHBOUR_UNIT
from drtstudy.measures.calibration_error import WEIGHTS
from drtstudy.messages import listed
from drtstudy.methods.config import TrialConfig
from drtstudy.models.fitting import fit_preprocessing, fixed_stages
from drtstudy.models.gallery import as_examples, as_queries
from drtstudy.models.heads.fitting import fit_head
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.encode import known_levels
from drtstudy.settings.shared import FOR_EVERY_METHOD, SELF_TRAINING, TOP_SCORE, PreprocessSettings
from drtstudy.study.cells import TrialSpec
from drtstudy.study.parameters import keywords
from drtstudy.user_code import Sources

_FLOATS = [np.float64, np.float32]
_FLAT_NETWORKS = ("linear", "mlp", "residual")
_CHOICES = {
    "distance": ("euclidean", "cosine", "manhattan"),
    "rule": ("knn", "mean", "logistic", TOP_SCORE),
}


@dataclass(eq=False, repr=False)
class Preprocess(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Takes raw data as a saved model does. Categories, gaps, scale and PCA are fitted anew.

    If the study read only numbers, it can also be fitted on an array of any other width.
    """

    reader: RowReader
    features: Any = PreprocessSettings.features
    scale: Any = PreprocessSettings.scale
    pca: Any = PreprocessSettings.pca
    whiten: bool = PreprocessSettings.whiten
    partly_labelled: bool = False  # the label −1 marks a row without a class

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Reads once, since images are slow to read."""
        X = self._validated(X, reset=True)
        self.reader_ = self._reader_for(X)
        intake = self.reader_.intake
        rows = self.reader_.rows(X)
        fixed = fixed_stages(intake, self.reader_.shape, self.features)
        x = fixed.transform(rows).numpy() if fixed.taking(rows) else rows
        known = x
        if y is not None and self.partly_labelled:  # a trial fits it on its labelled rows
            check_consistent_length(x, np.asarray(y))
            known = x[labelled(y, True)]
        settings = PreprocessSettings(self.features, self.scale, self.pca, self.whiten)
        one_unit = len(self.reader_.shape) > 1 or intake.images or intake.text
        fitted = fit_preprocessing(known, one_unit, settings, intake.categorical)
        self.stages_ = Chain([*fixed, *fitted])
        return fitted.transform(x).numpy()

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "stages_")
        reader = replace(self.reader_, levels=known_levels(self.stages_))
        rows = reader.rows(self._validated(X, reset=False))
        return self.stages_.taking(rows).transform(rows).numpy()

    def _validated(self, X: Any, reset: bool) -> Any:
        """A table is read by its columns' names. Rows without names go by those of the fit."""
        X = X.toarray() if issparse(X) else X
        intake = self.reader.intake
        tabular = intake.kind in ("arrays", "table") and not intake.backbone
        if not tabular or _is_file_or_records(X):
            if reset:
                self.__dict__.pop("n_features_in_", None)
                self.__dict__.pop("feature_names_in_", None)
            return X
        if intake.table and intake.table.named:
            names = getattr(self, "feature_names_in_", None)
            if _has_names(X):
                return validate_data(self, X, skip_check_array=True) if reset else X
            if not reset and names is not None:
                return pd.DataFrame(X, columns=names) if np.shape(X)[1:] == names.shape else X
        if intake.categorical or self._is_whole_table(X):
            return validate_data(self, X, skip_check_array=True) if reset else X
        if len(getattr(X, "shape", ())) > 2:  # images, which the reader also takes flat
            return X
        return validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")

    def _is_whole_table(self, X: Any) -> bool:
        """With the columns that are no features, and that need not hold numbers."""
        table = self.reader.intake.table
        if not table or getattr(X, "dtype", np.dtype(object)).kind in "biufc":
            return False
        return getattr(X, "shape", ())[1:] == (table.width,)

    def _reader_for(self, X: Any) -> RowReader:
        reader, table = self.reader, self.reader.intake.table
        numbers = reader.intake.kind in ("arrays", "table") and not reader.intake.categorical
        if not (numbers and self.features == "none" and isinstance(X, np.ndarray) and X.ndim == 2):
            return reader
        if X.shape[1] in (math.prod(reader.shape), table and table.width):
            return reader
        return RowReader(X.shape[1:], False, InputSchema())

    @property
    def _n_features_out(self) -> int:
        return self.stages_.stages[-1].width  # type: ignore[return-value]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _is_file_or_records(X: Any) -> bool:
    records = isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)
    return records or isinstance(X, str | os.PathLike | Mapping)


def _has_names(X: Any) -> bool:
    names = getattr(X, "column_names", None) or getattr(X, "columns", ())
    return any(isinstance(name, str) for name in names)


def _is_calibrated(vote: "Vote") -> bool:
    if vote.confidence is None:
        raise AttributeError(
            "The study calibrated no confidence for this method. Run it with replicates, and "
            "with --redo if an earlier release trained them."
        )
    return True


@dataclass(eq=False, repr=False)
class Vote(ClassifierMixin, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Decides as the study did. It transforms to its input, so the Pipeline embeds too."""

    k: int = 1
    distance: str = "euclidean"
    rule: str = "knn"
    confidence: tuple[float, ...] | None = None  # as the study calibrated it on held-out rows
    partly_labelled: bool = False  # the label −1 marks a row without a class

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_scalar(self.k, "k", Integral, min_val=1)
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} is {value!r}, but must be one of {listed(choices)}.")
        z, given = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(given)
        known = labelled(given, self.partly_labelled)
        self.classes_, labels = np.unique(given[known], return_inverse=True)
        if self.rule == TOP_SCORE and z.shape[1] != len(self.classes_):
            raise InputError(
                f"{TOP_SCORE} needs a score for each of the {len(self.classes_)} classes, but X "
                f"has {z.shape[1]} columns."
            )
        examples = as_examples(torch.tensor(z[known]), labels)
        self.head_ = fit_head(self.rule, self.k, self.distance, examples)
        self.size_ = self.head_.size(examples)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        queries = self._queries(X)
        return self.classes_[self.head_.decide(queries)]

    @available_if(_is_calibrated)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        queries = self._queries(X)
        evidence = self.head_.evidence(queries, self.size_)
        return evidence.by_class(np.array(self.confidence), self.head_.classes)

    def transform(self, X: ArrayLike) -> np.ndarray:
        return self._rows(X)

    def _rows(self, X: ArrayLike) -> np.ndarray:
        """Unlike `transform`, it gives an array whatever `set_output` says."""
        check_is_fitted(self)
        return np.ascontiguousarray(validate_data(self, X, dtype=_FLOATS, reset=False))

    def _queries(self, X: ArrayLike) -> Points:
        return as_queries(torch.tensor(self._rows(X)).double())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class StudyPipeline(Pipeline):
    """Unlike its base, it declares that it takes what its first step takes, and gives its type.

    In its `fit`, an empty label means what −1 does.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        return super().fit(X, _marked(self, y), **params)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> np.ndarray:
        return super().fit_transform(X, _marked(self, y), **params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.steps and isinstance(first := self.steps[0][1], Preprocess | Members):
            own = get_tags(first)
            tags.input_tags = own.input_tags
            tags.transformer_tags = tags.transformer_tags and own.transformer_tags
        return tags


class EvenedPipeline(StudyPipeline):
    """It trains on at most `ratio` times as many rows of any class as of the smallest."""

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        ratio: float = 1.0,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.ratio = ratio

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        y = _marked(self, y)
        given = np.asarray(y)
        if given.ndim != 1 or not len(given):
            return super().fit(X, y, **params)  # whose steps say what is wrong
        if isinstance(X, str | os.PathLike):
            raise InputError("This Pipeline draws a sample of X, so pass its rows and not a file.")
        X, y = indexable(X, y)
        rows = _evened(given, _known(self, given), self.ratio)
        return super().fit(_safe_indexing(X, rows), _safe_indexing(y, rows), **params)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> np.ndarray:
        return self.fit(X, y, **params).transform(X)


class NamingPipeline(StudyPipeline):
    """It adds the name of each class to the texts that it is fitted on, after any evening out."""

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        reader: RowReader,
        ratio: float | None = None,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.reader = reader
        self.ratio = ratio

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        texts = self.reader.rows(X)[:, 0]
        given = np.asarray(_marked(self, y))
        check_consistent_length(texts, given)
        known = _known(self, given)
        rows = _evened(given, known, self.ratio) if self.ratio else np.arange(len(given))
        classes = np.unique(given[known])
        if classes.dtype.kind in "biuf":  # such as a LabelEncoder's codes
            classes = classes[:0]
        names = [in_words(str(name)) for name in classes]
        return super().fit([*texts[rows], *names], np.concatenate([given[rows], classes]), **params)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> np.ndarray:
        return self.fit(X, y, **params).transform(X)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):  # Pipeline would build one of this class, without the reader
            return StudyPipeline(self.steps[index])
        return super().__getitem__(index)


def _marked(pipeline: Pipeline, y: Any) -> Any:
    """With −1 for each empty label."""
    if not np.iterable(y):
        return y  # and the steps say what is wrong
    cells = np.asarray(y, dtype=object)
    empty = np.where(pd.isna(cells), "", cells) == ""
    if empty.all() or not empty.any():
        return y
    if not getattr(pipeline.steps[-1][1], "partly_labelled", True):
        raise InputError("y has empty labels. Leave those rows out, since −1 is a class here.")
    mark = "-1" if isinstance(cells[~empty][0], str) else -1
    return np.array(np.where(empty, mark, cells).tolist())


def _known(pipeline: Pipeline, y: np.ndarray) -> np.ndarray:
    return labelled(y, getattr(pipeline.steps[-1][1], "partly_labelled", False))


def _evened(y: np.ndarray, known: np.ndarray, ratio: float) -> np.ndarray:
    labels = np.unique(y.astype(str), return_inverse=True)[1]
    most = round(ratio * np.unique(labels[known], return_counts=True)[1].min())
    drawn = draw_sample(np.flatnonzero(known), labels, most, seed=0)
    return np.union1d(drawn, np.flatnonzero(~known))


def pipeline_of(
    spec: TrialSpec,
    reader: RowReader,
    classes: Sequence[str],
    code: Sources,
    facts: dict[str, float],
    ratio: float | None = None,
) -> Pipeline:
    """`ratio` is that of the largest class to the smallest, if the trial evened them out."""
    config = spec.config
    partly_labelled = not unlabelled_mark(classes).any()
    own = {name: value for name, value in spec.settings.items() if name not in FOR_EVERY_METHOD}
    if "unlabelled" in own and not partly_labelled:  # −1 is a class, so nothing can mark them
        own["unlabelled"] = 0
    common: dict[str, Any] = {
        "shape": tuple(reader.shape) if _sees_images(config, reader, code) else None,
        "random_state": spec.seed,
        "categorical": _indicators(config, reader),
        "neighbour_unit": facts.get(NEIGHBOUR_UNIT),
        "partly_labelled": partly_labelled,
    }
    preprocess: Any = Preprocess(reader, **vars(config.preprocess), partly_labelled=partly_labelled)
    if config.fine_tunes and reader.intake.backbone:
        preprocess = FunctionTransformer(reader.rows)
        method: Any = FineTuning(
            reader.intake.backbone, spec.objective, spec.settings, code or None
        )
        method.set_params(random_state=spec.seed, partly_labelled=partly_labelled)
    elif spec.objective in BY_OBJECTIVE and not (code or SELF_TRAINING in own):
        named = keywords(spec.objective)
        given: dict[str, Any] = {named[name][0]: value for name, value in own.items()}
        method = BY_OBJECTIVE[spec.objective](**given | common)
    else:
        method = StudyMethod(objective=spec.objective, settings=own, code=code or None, **common)
    steps = [("preprocess", preprocess), ("embed", method)]
    pipeline = ending_in_a_vote(steps, spec, classes, facts, ratio)
    return (
        NamingPipeline(pipeline.steps, reader=reader, ratio=ratio)
        if config.class_names
        else pipeline
    )


def ending_in_a_vote(
    steps: list[tuple[str, Any]],
    spec: TrialSpec,
    classes: Sequence[str],
    facts: dict[str, float],
    ratio: float | None,
) -> Pipeline:
    config = spec.config
    weights = tuple(facts[name] for name in WEIGHTS) if WEIGHTS[0] in facts else None
    partly_labelled = not unlabelled_mark(classes).any()
    steps = [
        *steps,
        ("vote", Vote(config.k, config.distance, config.rule, weights, partly_labelled)),
    ]
    return EvenedPipeline(steps, ratio=ratio) if ratio else StudyPipeline(steps)


def _sees_images(config: TrialConfig, reader: RowReader, code: Sources) -> bool:
    before, training = config.preprocess, config.training
    if len(reader.shape) == 1 or before.features != "none" or before.projects:
        return False
    warps = training.augment != "none" or training.extra_classes != "none"
    shaped = config.architecture.get("kind", "mlp") not in _FLAT_NETWORKS
    return warps or shaped or bool(code or training.adversarial)


def _indicators(config: TrialConfig, reader: RowReader) -> slice | tuple[()] | str:
    """Preprocessing puts them after the numbers, unless PCA then mixes them all.

    Under `bins` the numbers' width depends on the rows, so the method is left to find them.
    """
    categories = len(reader.intake.categorical)
    if not categories or config.preprocess.projects:
        return ()
    if config.preprocess.scale == "bins":
        return "auto"
    return slice(reader.shape[0] - categories, None)
