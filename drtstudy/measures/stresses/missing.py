"""Cells of a table are emptied at random. A model fills them as it fills any gap."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from drtstudy.lazy import np
from drtstudy.measures.stresses.base import Corruption, sizes

if TYPE_CHECKING:
    from drtstudy.data.input_space import InputSpace


@dataclass(frozen=True, eq=False)
class Missing(Corruption):
    needs = "columns"
    size_label = "share of the cells"

    size: list[float] = sizes("The chance that a cell, a number or a category, is emptied.", 1)

    def changed(
        self, x: np.ndarray, size: float, rng: np.random.Generator, space: InputSpace
    ) -> np.ndarray:
        return np.where(rng.random(x.shape)[:, space.places] < size, np.nan, x)
