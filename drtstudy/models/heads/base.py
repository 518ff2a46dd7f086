"""What a head does. Measures, attacks, predictions and ONNX all decide through one."""

from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor

from drtstudy.learning.knn import Points
from drtstudy.learning.nearest_classes import NearestClasses
from drtstudy.models.confidence import Evidence

SIZE_ROWS = 1000


class Head(ABC):
    """A class is a place in the model's list of classes."""

    @property
    @abstractmethod
    def classes(self) -> np.ndarray:
        """Those that it can name, in rising order."""

    @abstractmethod
    def size(self, examples: Points) -> float:
        """The unit of its distances or scores, from the embedded examples alone."""

    @abstractmethod
    def decide(self, queries: Points) -> np.ndarray:
        """In memory that does not grow with the rows."""

    @abstractmethod
    def evidence(
        self, queries: Points, size: float, near: NearestClasses | None = None
    ) -> Evidence:
        """`near` saves a search, where the nearest examples are known."""

    @abstractmethod
    def graph(self, z: Tensor, size: float) -> tuple[Tensor, Tensor]:
        """The decided class and the cues of every class, without a branch on the data."""
