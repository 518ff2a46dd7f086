"""Fills gaps with the training mean, and brings the columns to a common scale."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.models.stages.base import Stage

FAR = 1e5
LOST_RATIO = 1e6  # of offset to spread, at which float32 has some ten steps left for the spread


class Scale(Stage):
    kind = "scale"
    linear = True

    fill: Tensor  # (features,), in float64, as are the next two
    offset: Tensor
    divisor: Tensor

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        scale: str,
        indicators: int,
        centred: bool,
        siblings: np.ndarray | None = None,
    ) -> Self:
        """The last columns are `indicators`. If `centred`, each column ends with the mean 0.

        `siblings` says for each column how many stand for one of the data, and share its variance.
        """
        x = _filled(x)
        mean = x.mean(axis=0, dtype=np.float64)
        offset = _rescuing_offsets(x, mean, scale)
        divisor = np.ones_like(mean)
        if scale != "none":
            axis = 0 if scale == "columns" else None
            offset = mean if scale == "columns" else offset + (mean - offset).mean()
            blocks = (x[start : start + 1024] for start in range(0, len(x), 1024))
            squares = sum(np.square(block - offset).sum(axis) for block in blocks)
            spread = np.sqrt(squares / (len(x) if scale == "columns" else x.size))
            # Rounding gives a constant column a tiny spread, which must not be divided by.
            divisor[:] = np.where(spread > 1e-12 * np.abs(offset), spread, 1.0)
        if siblings is not None:
            divisor *= np.sqrt(siblings)
        if indicators and scale == "columns":
            # Two categories are then as far apart as two values of a column are on average,
            # however rare they are.
            divisor[-indicators:] = 1.0
        return cls(fill=mean, offset=mean if centred else offset, divisor=divisor)

    @property
    def width(self) -> int:
        return len(self.fill)

    def forward(self, x: Tensor) -> Tensor:
        """Subtracts in double precision, so that a large offset does not swallow the detail."""
        filled = torch.where(x.isnan(), self.fill, x.double())
        scaled = (filled - self.offset) / self.divisor
        return scaled.to(self.precision.dtype).contiguous()  # the layout would change the rounding

    def stretch(self, gain: np.ndarray) -> np.ndarray:
        return gain / self.divisor.numpy()


def far_offsets(x: np.ndarray) -> np.ndarray:
    """The mean of each column that is far from 0 for its spread, and 0 for the others."""
    mean = x.mean(axis=0, dtype=np.float64)
    far = np.abs(mean) > FAR
    far[far] = np.abs(mean[far]) > 1e4 * x[:, far].std(axis=0, dtype=np.float64)
    return np.where(far, mean, 0.0)


def _filled(x: np.ndarray) -> np.ndarray:
    gaps = np.isnan(x)
    if not gaps.any():
        return x
    mean = np.nansum(x, axis=0, dtype=np.float64) / np.maximum((~gaps).sum(axis=0), 1)
    return np.where(gaps, mean, x)


def _rescuing_offsets(x: np.ndarray, mean: np.ndarray, scale: str) -> np.ndarray:
    """Zeros, unless `scale` leaves a column so far from 0 that single precision loses it."""
    left = np.abs(mean - mean.mean() if scale == "global" else mean)
    far = (left > FAR) & (scale != "columns")
    spread = x[:, far].std(axis=0, dtype=np.float64)
    lost = (left[far] > LOST_RATIO * spread) & (spread > 1e-12 * np.abs(mean[far]))
    return far_offsets(x) if lost.any() else np.zeros_like(mean)
