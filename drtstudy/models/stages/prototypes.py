"""A class scores by its nearest prototype."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.learning.distances import BLOCK_ELEMENTS
from drtstudy.learning.prototypes import LearnedPrototypes
from drtstudy.models.gallery import Gallery
from drtstudy.models.heads.neighbours import distance_table
from drtstudy.models.stages.classifiers import ClassScores


class PrototypeScores(ClassScores):
    kind = "prototypes"
    title = "prototypes"
    holds_rows = True  # one may have stayed where a training row is

    points: Tensor
    labels: Tensor
    learned: Tensor  # marks those that are no enrolled examples

    def __init__(self, **arrays: np.ndarray) -> None:
        super().__init__(**arrays)
        self.classes = int(self.labels.max()) + 1

    @classmethod
    def of(cls, fitted: LearnedPrototypes) -> Self:
        labels = fitted.labels.numpy()
        return cls(points=fitted.points.numpy(), labels=labels, learned=np.ones(len(labels), bool))

    def forward(self, x: Tensor) -> Tensor:
        d = distance_table(x, self.points, "euclidean")[0]
        farthest = d.amax(dim=1, keepdim=True).expand(-1, self.classes)
        nearest = farthest.scatter_reduce(1, self.labels.expand_as(d), d, "amin")
        return -nearest.to(self.precision.dtype)

    def transform(self, x: Tensor) -> Tensor:
        blocks = x.split(max(1, BLOCK_ELEMENTS // len(self.points)))
        return torch.cat(list(map(super().transform, blocks)))

    def with_examples(self, gallery: Gallery, places: np.ndarray) -> Self:
        """Each enrolled example is one more prototype. `places` numbers its classes anew, or is −1.

        A class keeps what was learned for it while it has a row that this was learned from.
        """
        labels = places[self.labels.numpy()]
        kept = self.learned.numpy() & np.isin(labels, gallery.labels[gallery.trained])
        enrolled = gallery.take(~gallery.trained)
        return type(self)(
            points=np.concatenate([self.points.numpy()[kept], enrolled.z], dtype=np.float32),
            labels=np.concatenate([labels[kept], enrolled.labels]),
            learned=np.arange(kept.sum() + len(enrolled)) < kept.sum(),
        )
