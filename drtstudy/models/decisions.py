"""What an exported model needs to decide anything: labelled examples, and held-out rows."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from drtstudy.errors import InputError
from drtstudy.learning.knn import Points, knn_predict
from drtstudy.measures.pairs import Roc


@dataclass(frozen=True)
class Gallery:
    """The embeddings of the rows that the model was trained on or has enrolled."""

    z: np.ndarray
    labels: np.ndarray  # places among the classes
    sources: np.ndarray | None = None  # each one's row or file name, as `packed` keeps them

    @cached_property
    def named(self) -> np.ndarray:
        """The sources, of which format 2 has none."""
        return np.full(len(self.z), None) if self.sources is None else unpacked(self.sources)

    @property
    def points(self) -> Points:
        labels = torch.tensor(self.labels).long()
        return Points(torch.tensor(self.z), labels, torch.arange(len(labels)))

    def queries(self, z: np.ndarray) -> Points:
        new = torch.arange(len(z))
        return Points(torch.tensor(z.astype(self.z.dtype)), new, new + len(self.z))

    def vote(self, z: np.ndarray, k: int, distance: str) -> np.ndarray:
        if not len(z):
            return self.labels[:0]
        return knn_predict(self.queries(z), self.points, k, distance).numpy()


def packed(values: Sequence[int | str]) -> np.ndarray:
    """The bytes of a JSON list, which safetensors can hold."""
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


def unpacked(array: np.ndarray) -> np.ndarray:
    return np.array(json.loads(array.tobytes()), dtype=object)


@dataclass(frozen=True)
class Confidence:
    weights: np.ndarray  # of the three cues
    size: np.ndarray  # one number: the unit of the distances or scores


@dataclass(frozen=True)
class Strangers:
    """Embedded rows of classes that the network never saw, and that are not enrolled."""

    z: np.ndarray
    labels: np.ndarray  # places among the classes, or −1 where they came without any
    nearest: np.ndarray  # each one's distance to the gallery as it is now

    def threshold(self, far: float) -> float:
        """A new stranger is nearer than the j-th nearest of n with probability j / (n + 1)."""
        _check_rate(far)
        if (rank := math.floor(far * (len(self.z) + 1) + 1e-9)) == 0:
            raise InputError(
                f"The model has {len(self.z):,} rows of strangers, too few to set a false accept "
                f"rate of {far:g}. Enrol with at least {math.ceil(1 / far) - 1:,} as `strangers` "
                "(--strangers), or ask for a higher rate."
            )
        return float(np.sort(self.nearest)[min(rank, len(self.z)) - 1])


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
        _check_rate(far)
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


def _check_rate(far: float) -> None:
    if not 0 < far < 1:
        raise InputError(f"The false accept rate is {far}, but must lie between 0 and 1.")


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
