"""What a model has learned from rows that its training never saw."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from drtstudy.models.confidence import Confidence

NO_CLASS = -1


@dataclass(frozen=True)
class HeldOutPairs:
    different: np.ndarray  # the distances between embeddings of two classes
    threshold: float  # that best tells those from pairs of one class
    unseen: bool  # training saw none of their classes either
    sources: int  # how many such classes, or else groups of rows, they come from


@dataclass(frozen=True)
class Strangers:
    """The features of rows whose classes the model never saw, and has not enrolled."""

    z: np.ndarray
    labels: np.ndarray  # as `class_codes` gives them, or NO_CLASS where it came without any
    nearest: np.ndarray  # each one's distance to the gallery as it is now
    given: bool  # by the user, as the kind that will try to get in

    def without(self, codes: np.ndarray) -> "Strangers | None":
        kept = ~np.isin(self.labels, codes)
        if not kept.any():
            return None
        return replace(self, z=self.z[kept], labels=self.labels[kept], nearest=self.nearest[kept])


@dataclass(frozen=True)
class Calibration:
    """A part is absent where the held-out rows could not give it."""

    confidence: Confidence | None = None
    pairs: HeldOutPairs | None = None
    strangers: Strangers | None = None
    least_content: float = 0.0  # a sample with no more than this is blank


def class_codes(names: Iterable[str]) -> np.ndarray:
    """They let a model recognise the class of a stranger without holding its name."""
    digests = (hashlib.sha256(name.encode(errors="surrogatepass")).digest() for name in names)
    return np.array([int.from_bytes(digest[:6], "big") for digest in digests], dtype=np.int64)
