"""Turns a table's categories into indicators."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.data.widths import MAX_CATEGORIES
from drtstudy.errors import InputError
from drtstudy.models.stages.base import Stage
from drtstudy.models.stages.chain import Chain


class Encode(Stage):
    """Gives the numbers, then an indicator for each level. Any other category sets none of them."""

    kind = "encode"
    common = True
    linear = True

    levels: Tensor  # (indicators, 2): a column, and a category's code or NaN

    @classmethod
    def fit(cls, x: np.ndarray, categorical: Sequence[int]) -> Self:
        """The commonest categories of each column, a gap being one. Their names play no part."""
        levels = []
        for column in categorical:
            codes, first, counts = np.unique(x[:, column], return_index=True, return_counts=True)
            commonest = np.lexsort((first, -counts))[:MAX_CATEGORIES]
            levels += [(column, code) for code in codes[commonest]]
        return cls(levels=np.array(levels, dtype=np.float64))

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype != torch.float64:
            raise InputError(f"X is {x.dtype}, but the codes of its categories need torch.float64.")
        columns = self.levels[:, 0].long()
        codes = self.levels[:, 1]
        values = x[:, columns]
        indicators = (values == codes) | (values.isnan() & codes.isnan())
        numbers = x.new_ones(x.shape[1], dtype=torch.bool).index_fill(0, columns, False)
        return torch.cat([x[:, numbers], indicators], dim=1)

    def stretch(self, gain: np.ndarray) -> np.ndarray:
        numbers = np.delete(gain, self.levels[:, 0].long().numpy())
        return np.pad(numbers, (0, len(self.levels)))


def known_levels(stages: Chain) -> np.ndarray | None:
    encode = stages.find(Encode)
    return encode.levels.numpy() if encode else None
