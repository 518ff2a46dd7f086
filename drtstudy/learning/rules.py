"""Decisions by a linear score for each class, where no neighbours vote."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning import ties
from drtstudy.learning.distances import BLOCK_ELEMENTS
from drtstudy.learning.knn import Points


@dataclass(frozen=True)
class LinearRule:
    weight: np.ndarray  # (dim, classes), float64
    bias: np.ndarray
    labels: np.ndarray  # of those classes
    unit: np.ndarray  # one flag: whether embeddings are first scaled to length 1

    def scores(self, z: Tensor) -> Tensor:
        z = normalize(z.double()) if self.unit.any() else z.double()
        weight, bias = (torch.tensor(part, device=z.device) for part in (self.weight, self.bias))
        return z @ weight + bias

    def score_blocks(self, z: Tensor) -> Iterator[Tensor]:
        """The scores of some rows at a time, so that memory does not grow with rows × classes."""
        return map(self.scores, z.split(max(1, BLOCK_ELEMENTS // len(self.labels))))

    def predict(self, z: Tensor, train: Points) -> np.ndarray:
        """Of classes with the top score, the one whose first example in `train` is earliest."""
        places = self.first_examples(train)
        tolerance = self.tolerance(train)
        found = [ties.earliest(-scores, places, tolerance) for scores in self.score_blocks(z)]
        return train.labels[torch.cat(found)].cpu().numpy()

    def first_examples(self, train: Points) -> Tensor:
        """The place in `train` of each class's first row."""
        classes, first = np.unique(train.labels.cpu().numpy(), return_index=True)
        return torch.tensor(first[np.searchsorted(classes, self.labels)], device=train.z.device)

    def tolerance(self, train: Points) -> float:
        """What the embedding's own tolerance can change in a score."""
        distance = "cosine" if self.unit.any() else "euclidean"
        return ties.tolerance(train.z, distance) * float(np.linalg.norm(self.weight, axis=0).max())

    @property
    def stretch(self) -> float:
        """The most that it lengthens a step of the embedding, unless `unit` is set."""
        return float(np.linalg.norm(self.weight, 2))
