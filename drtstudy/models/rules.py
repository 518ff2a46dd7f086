"""Fits the rule by which an embedding decides: `evaluate.rule`, or a classifier's top score."""

import numpy as np

from drtstudy.learning.rules import LinearRule
from drtstudy.methods.logistic import logistic_weights
from drtstudy.methods.nearest_mean import class_means, nearest_of
from drtstudy.models.logistic import logistic_weights_in_blocks
from drtstudy.settings.shared import TOP_SCORE

HELD_SCORES = 2**22  # scikit-learn holds several arrays of rows × classes


def fit_rule(
    name: str, z: np.ndarray, labels: np.ndarray, distance: str, balanced: bool = False
) -> LinearRule | None:
    """On the training sample's embedding. It is None for `knn`, which has nothing to fit.

    With `balanced`, a class of one example counts for as much as a large one.
    """
    if name == "knn":
        return None
    classes, places = np.unique(labels, return_inverse=True)
    z, unit = z.astype(np.float64), distance == "cosine"
    z = _unit(z) if unit else z
    if name == TOP_SCORE:
        weight, bias = np.eye(len(classes)), np.zeros(len(classes))
    elif name == "mean" or len(classes) == 1:
        means = class_means(z, places)
        weight, bias = nearest_of(_unit(means) if unit else means)
    else:
        # One scale for all dimensions, which keeps the geometry that was learned.
        centre, spread = z.mean(axis=0), np.sqrt(z.var(axis=0).mean()) or 1.0
        too_many = len(classes) > 2 and len(z) * len(classes) > HELD_SCORES
        solve = logistic_weights_in_blocks if too_many else logistic_weights
        weight, bias = solve((z - centre) / spread, places, 1.0, "balanced" if balanced else None)
        weight, bias = weight / spread, bias - centre @ weight / spread
    return LinearRule(np.ascontiguousarray(weight), bias, classes, np.array([unit]))


def _unit(z: np.ndarray) -> np.ndarray:
    return z / np.linalg.norm(z, axis=1, keepdims=True).clip(1e-12)
