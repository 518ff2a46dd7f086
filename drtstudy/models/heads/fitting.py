"""Fits the head that `evaluate.rule` names, or that takes a classifier's top score."""

import numpy as np

from drtstudy.learning.knn import Points
from drtstudy.methods.classifier import linear_weights
from drtstudy.methods.logistic import Logistic
from drtstudy.methods.nearest_mean import class_means, nearest_of
from drtstudy.models.gallery import Gallery
from drtstudy.models.heads.base import Head
from drtstudy.models.heads.linear import TopScore
from drtstudy.models.heads.logistic import logistic_weights_in_blocks
from drtstudy.models.heads.neighbours import NearestExamples
from drtstudy.models.stages.chain import Chain
from drtstudy.settings.shared import TOP_SCORE

HELD_SCORES = 2**22  # scikit-learn holds several arrays of rows × classes


def embedded_examples(stages: Chain, gallery: Gallery) -> Points:
    if not stages.classifier:
        return gallery.points
    return gallery.points.moved_to(stages.classifier.transform(gallery.points.z))


def fit_head(rule: str, k: int, distance: str, examples: Points, balanced: bool = False) -> Head:
    """With `balanced`, a class of one example counts for as much as a large one."""
    if rule == "knn":
        return NearestExamples(examples, k, distance)
    classes, labels = np.unique(examples.labels.cpu().numpy(), return_inverse=True)
    unit = distance == "cosine"
    z = examples.z.cpu().double().numpy()
    z = _unit(z) if unit else z
    if rule == TOP_SCORE:
        weight = np.eye(len(classes))
        bias = np.zeros(len(classes))
    elif rule == "mean" or len(classes) == 1:
        means = class_means(z, labels)
        weight, bias = nearest_of(_unit(means) if unit else means)
    else:
        weight, bias = _logistic(z, labels, Logistic("balanced" if balanced else "none"))
    return TopScore.of(weight, bias, unit, examples)


def _logistic(z: np.ndarray, labels: np.ndarray, method: Logistic) -> tuple[np.ndarray, np.ndarray]:
    centre = z.mean(axis=0)
    spread = np.sqrt(z.var(axis=0).mean()) or 1.0  # one for all, which keeps the learned geometry
    scaled = (z - centre) / spread
    classes = labels.max() + 1
    if classes > 2 and len(z) * classes > HELD_SCORES:
        weight, bias = logistic_weights_in_blocks(scaled, labels, method.c, method.weights)
    else:
        weight, bias = linear_weights(method.fitted(scaled, labels, seed=0))
    return weight / spread, bias - centre @ weight / spread


def _unit(z: np.ndarray) -> np.ndarray:
    return z / np.linalg.norm(z, axis=1, keepdims=True).clip(1e-12)
