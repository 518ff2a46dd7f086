"""What an exported model needs to decide anything: labelled examples, and held-out rows."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from drtstudy.learning.knn import Points, knn_predict
from drtstudy.measures.pairs import Roc

NO_CLASS = -1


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
    labels: np.ndarray  # as `class_codes` gives them, or NO_CLASS where it came without any
    nearest: np.ndarray  # each one's distance to the gallery as it is now
    given: np.ndarray  # one flag: whether the user gave them, as the kind that will try to get in

    def without(self, codes: np.ndarray) -> "Strangers | None":
        kept = ~np.isin(self.labels, codes)
        if not kept.any():
            return None
        return Strangers(self.z[kept], self.labels[kept], self.nearest[kept], self.given)


def class_codes(names: Iterable[str]) -> np.ndarray:
    """They let a model recognise the class of a stranger without holding its name."""
    digests = (hashlib.sha256(name.encode(errors="surrogatepass")).digest() for name in names)
    return np.array([int.from_bytes(digest[:6], "big") for digest in digests], dtype=np.int64)


@dataclass(frozen=True)
class Calibration:
    """Sorted distances of pairs that training never saw."""

    same: np.ndarray
    different: np.ndarray
    unseen: np.ndarray  # one flag: whether training saw none of their classes either
    # One number: of those classes, or else of the groups of their rows. Format 3 lacks it.
    sources: np.ndarray | None = None

    def threshold(self) -> float:
        """The most accurate."""
        d = np.concatenate([self.same, self.different])
        return Roc.of(d, np.arange(len(d)) < len(self.same)).best_threshold()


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
