"""What an exported model needs to decide anything: labelled neighbours, and held-out pairs."""

import math
import re
from dataclasses import dataclass

import numpy as np
import torch

from drtstudy.errors import InputError
from drtstudy.learning.knn import Points, knn_predict
from drtstudy.measures.pairs import Roc


@dataclass(frozen=True)
class Gallery:
    """The embeddings of the rows that the model was trained on."""

    z: np.ndarray
    labels: np.ndarray  # places among the classes

    def vote(self, z: np.ndarray, k: int, distance: str) -> np.ndarray:
        if not len(z):
            return self.labels[:0]
        known, new = torch.arange(len(self.z)), torch.arange(len(z))
        references = Points(torch.tensor(self.z), torch.tensor(self.labels).long(), known)
        queries = Points(torch.tensor(z.astype(self.z.dtype)), new, new + len(known))
        return knn_predict(queries, references, k, distance).numpy()


@dataclass(frozen=True)
class Calibration:
    """Sorted distances of pairs that training never saw."""

    same: np.ndarray
    different: np.ndarray

    def threshold(self, far: float | None = None) -> float:
        """The most accurate, or the largest that accepts at most `far` of the different pairs."""
        count = len(self.different)
        if far is None:
            d = np.concatenate([self.same, self.different])
            return Roc.of(d, np.arange(len(d)) < len(self.same)).best_threshold()
        if not 0 < far < 1:
            raise InputError(f"The false accept rate is {far}, but must lie between 0 and 1.")
        if (accepted := math.floor(far * count + 1e-9)) == 0:
            raise InputError(
                f"The model has {count:,} held-out pairs of different classes, too few to set a "
                f"false accept rate of {far:g}. Ask for {1 / count:.1g} or more."
            )
        return float(np.nextafter(self.different[min(accepted, count - 1)], np.float32(-np.inf)))


@dataclass(frozen=True)
class Verdicts:
    """One entry for each pair."""

    same: np.ndarray
    distance: np.ndarray
    threshold: float


def as_labels(classes: list[str], declared: str | None) -> np.ndarray:
    """In the type that the data gave them, so that predictions compare with the user's own y.

    Where it gave none, they are whole numbers if all the names are.
    """
    names = np.array(classes, dtype=object)
    if declared is None:
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes)
        declared = "int64" if whole else "str"
    if declared == "bool":
        return names == "True"
    return names if declared == "str" else names.astype(declared)
