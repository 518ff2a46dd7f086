"""A data set's images for fine-tuning: compressed, at the backbone's size, and decoded on use."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Crop:
    png: np.ndarray  # the bytes of its file


@dataclass(frozen=True)
class Crops:
    """In one array, which Ray sends to each node once and its workers share."""

    content: np.ndarray
    edges: np.ndarray  # of the files in it

    def __getitem__(self, rows: np.ndarray) -> list[Crop]:
        return [Crop(self.content[self.edges[row] : self.edges[row + 1]]) for row in rows]
