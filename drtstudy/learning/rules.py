"""Decisions by a linear score for each class, where no neighbours vote."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize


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

    def predict(self, z: Tensor) -> np.ndarray:
        return self.labels[self.scores(z).argmax(dim=1).cpu().numpy()]

    @property
    def stretch(self) -> float:
        """The most that it lengthens a step of the embedding, unless `unit` is set."""
        return float(np.linalg.norm(self.weight, 2))
