"""Images at a backbone's size, which are compressed or yet to be changed until they are used."""

from dataclasses import dataclass
from typing import Any, Protocol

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


class Change(Protocol):
    @property
    def recipe(self) -> str:
        """A digest of all that its output depends on, besides the pixels."""

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Both are bytes, as (3, height, width)."""


@dataclass(frozen=True)
class ChangedImage:
    original: Any  # a picture or its crop
    change: Change


@dataclass(frozen=True)
class ChangedImages:
    """They hold no pixels of their own, so a further stress takes no more memory."""

    originals: np.ndarray | Crops
    change: Change

    def __getitem__(self, rows: np.ndarray) -> list[ChangedImage]:
        return [ChangedImage(original, self.change) for original in self.originals[rows]]
