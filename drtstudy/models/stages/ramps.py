"""Places each number among its column's training quantiles."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.data.widths import BINS
from drtstudy.models.stages.base import Stage

QUANTILES = 16


class Ramps(Stage):
    """Each output rises from 0 to 1 along straight pieces. Gaps and indicators pass unchanged.

    `quantile` gives one output for each column. `bins` gives one for each piece.
    """

    kind = "ramps"
    title = "quantiles"
    holds_rows = True  # its pieces end at the values of single rows

    sources: Tensor  # (outputs,): the column that each one reads
    starts: Tensor  # (outputs, pieces), in float64, as are the next two
    lengths: Tensor
    rises: Tensor

    def __init__(self, indicators: int, **arrays: np.ndarray) -> None:
        super().__init__(**arrays)
        self.indicators = indicators

    @classmethod
    def fit(cls, x: np.ndarray, scale: str, indicators: int) -> Self:
        """The last columns are `indicators`."""
        pieces = BINS if scale == "bins" else QUANTILES
        columns = x[:, : x.shape[1] - indicators].T.astype(np.float64)
        table = np.reshape([_pieces(column, pieces) for column in columns], (-1, 3, pieces))
        starts, lengths, rises = table.swapaxes(0, 1)
        sources = np.arange(len(columns))
        if scale == "bins":
            kept = rises > 0
            kept[:, 0] = True  # so that a constant column keeps its place
            sources = kept.nonzero()[0]
            starts, lengths, rises = (part[kept][:, None] for part in (starts, lengths, rises > 0))
        rises = rises.astype(np.float64)
        return cls(indicators, sources=sources, starts=starts, lengths=lengths, rises=rises)

    @property
    def siblings(self) -> np.ndarray:
        """For each output, how many its column has."""
        sources = self.sources.numpy()
        return np.pad(np.bincount(sources)[sources], (0, self.indicators), constant_values=1)

    def forward(self, x: Tensor) -> Tensor:
        x = x.double()
        along = (x[:, self.sources, None] - self.starts) / self.lengths
        ramps = (along.clamp(0, 1) * self.rises).sum(dim=2)
        ramps = torch.where(x[:, self.sources].isnan(), torch.nan, ramps)  # which ONNX would clip
        return torch.cat([ramps, x[:, x.shape[1] - self.indicators :]], dim=1)

    def options(self) -> dict[str, int]:
        return {"indicators": self.indicators}


def _pieces(column: np.ndarray, count: int) -> np.ndarray:
    """Their starts, lengths and rises. Where ties leave fewer than `count`, the rest are flat."""
    known = np.sort(column[~np.isnan(column)])
    table = np.array([[0.0], [1.0], [0.0]]).repeat(count, axis=1)
    if not len(known):
        return table
    knots = np.unique(np.quantile(known, np.linspace(0, 1, count + 1), method="nearest"))
    ranks = (known.searchsorted(knots, "left") + known.searchsorted(knots, "right")) / 2
    table[:, : len(knots) - 1] = knots[:-1], np.diff(knots), np.diff(ranks) / len(known)
    return table
