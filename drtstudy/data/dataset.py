"""Labelled rows in memory, whatever their source."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Dataset:
    x: np.ndarray  # (rows, features), in the source's own dtype and units
    labels: np.ndarray  # (rows,) indices into `classes`
    classes: list[str]
    shape: tuple[int, ...]  # of one row: (features,) or (channels, height, width)
    test_rows: int = 0  # this many rows at the end are the source's own test set

    def fingerprint(self) -> str:
        """Changes when any value or label does, but not with how the values are stored."""
        content = hashlib.sha256(repr((self.shape, self.classes, self.test_rows)).encode())
        content.update(self.labels.astype("<i8").tobytes())
        for start in range(0, len(self.x), 1024):
            content.update(self.x[start : start + 1024].astype("<f8").tobytes())
        return content.hexdigest()[:16]


def from_arrays(x: np.ndarray, y: np.ndarray, test_rows: int = 0) -> Dataset:
    """`x` is (rows, features), (rows, height, width) or (rows, channels, height, width)."""
    shape = (1, *x.shape[1:]) if x.ndim == 3 else x.shape[1:]
    names, labels = np.unique(y, return_inverse=True)
    rows = np.ascontiguousarray(x.reshape(len(x), math.prod(shape)))
    return Dataset(rows, labels.astype(np.int64), [str(name) for name in names], shape, test_rows)
