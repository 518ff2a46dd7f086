"""Makes a stage of the arrays in which releases 0.3 and 0.4 stored a classifier."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.svm import SVC

from drtstudy.models.stages.base import Arrays, Stage
from drtstudy.models.stages.classifiers import EstimatorScores, LinearScores, SvmScores


class StoredForest(BaseEstimator):
    """The nodes of all its trees are in one list, where the branches of a leaf lead to itself."""

    def __init__(self, nodes: Arrays, classes_: np.ndarray) -> None:
        self.nodes = nodes
        self.classes_ = classes_

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.full(len(x), -1)  # no class is lifted, so the head breaks ties as it did

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        nodes = self.nodes
        rows = np.arange(len(x))[:, None]
        at = np.tile(nodes["roots"], (len(x), 1))
        for _ in nodes["feature"]:  # a bound, should a damaged file hold a loop
            right = x.astype(np.float32)[rows, nodes["feature"][at]] > nodes["threshold"][at]
            following = nodes["branches"][at, right.astype(int)]
            if (following == at).all():
                break
            at = following
        total = np.zeros((len(x), len(self.classes_)))
        np.add.at(total, (rows[..., None], nodes["classes"][at]), nodes["shares"][at])
        return total / len(nodes["roots"])


def classifier_of(architecture: dict[str, Any], weights: Arrays, classes: int) -> Stage:
    arrays = {name.rpartition(".")[2]: array for name, array in weights.items()}
    if architecture["kind"] == "affine":
        return LinearScores(weight=arrays["weight"], bias=arrays["bias"])
    if architecture["kind"] == "trees":
        return EstimatorScores(StoredForest(arrays, np.arange(classes)))
    return SvmScores(_svm(architecture, arrays, classes), holds_rows=True)


def _svm(architecture: dict[str, Any], arrays: Arrays, classes: int) -> SVC:
    """A fit on a row of each class sets all else, and its solution is then replaced."""
    rows = arrays["rows"]
    owner = arrays["owner"]
    svm = SVC(kernel=architecture["kernel"], gamma=1 / architecture["scale"])
    svm.fit(np.zeros((classes, rows.shape[1])), np.arange(classes))
    signed = arrays["weight"] * np.sign(np.arange(classes) - owner[:, None])
    against_rivals = signed[np.arange(classes) != owner[:, None]].reshape(len(rows), -1)
    svm.support_ = np.arange(len(rows), dtype=np.int32)
    svm.support_vectors_ = rows
    svm._n_support = np.bincount(owner, minlength=classes).astype(np.int32)
    svm._dual_coef_ = np.ascontiguousarray(against_rivals.T)
    svm._intercept_ = arrays["bias"][np.triu_indices(classes, 1)]
    sign = -1 if classes == 2 else 1
    svm.dual_coef_ = sign * svm._dual_coef_
    svm.intercept_ = sign * svm._intercept_
    return svm
