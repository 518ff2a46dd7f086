"""Preprocessing. It is fitted on a trial's training sample and saved with its model."""

from dataclasses import dataclass

import numpy as np

from drtstudy.study.settings import PreprocessSettings


@dataclass(frozen=True)
class Scaler:
    offset: np.ndarray  # (features,), float64
    divisor: np.ndarray

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Subtracts in double precision, so that a large offset does not swallow the detail."""
        scaled = np.empty(x.shape, dtype=np.float32)
        for start in range(0, len(x), 1024):
            block = slice(start, start + 1024)
            scaled[block] = (x[block] - self.offset) / self.divisor
        return scaled


def fit_scaler(x: np.ndarray, shape: tuple[int, ...], settings: PreprocessSettings) -> Scaler:
    scale = settings.scale
    if scale == "auto":
        scale = "global" if len(shape) > 1 else "columns"
    offset, divisor = np.zeros(x.shape[1]), np.ones(x.shape[1])
    if scale != "none":
        axis = 0 if scale == "columns" else None
        offset[:] = x.mean(axis=axis, dtype=np.float64)
        # Rounding gives a constant column a tiny spread, which must not be divided by.
        varies = x.max(axis=axis) != x.min(axis=axis)
        divisor[:] = np.where(varies, x.std(axis=axis, dtype=np.float64), 1.0)
    return Scaler(offset, divisor)
