"""The class shares of a new row, from those that were spread to the rows around it."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.learning.distances import BLOCK_ELEMENTS
from drtstudy.learning.spreading import NEIGHBOURS, Chart, beside
from drtstudy.methods.spread import SpreadLabels
from drtstudy.models.stages.classifiers import ClassScores

FALL = 16.0  # a node at the distance of the tenth nearest has the weight exp(−FALL)
LEAST_SHARE = 1e-6  # under the logarithm


class SpreadScores(ClassScores):
    """Every node has a weight, which falls smoothly, so that an attack has a true gradient."""

    kind = "spread"
    title = "graph"
    holds_rows = True

    centre: Tensor  # of its chart, as are the axes
    axes: Tensor
    learned_centre: Tensor  # of its discriminant, which has no axis if there is none
    learned_axes: Tensor
    points: Tensor  # its nodes, on the chart
    shares: Tensor  # (nodes, classes)
    labelled: Tensor  # marks nodes
    nodes: Tensor  # in the space of the graph

    def __init__(self, **arrays: np.ndarray) -> None:
        super().__init__(**arrays)
        self.register_buffer("nodes", self._in_graph(self.points), persistent=False)

    @classmethod
    def of(cls, fitted: SpreadLabels) -> Self:
        nodes = fitted.spreading.nodes
        learned = fitted.spreading.discriminant or Chart(torch.zeros(0), torch.zeros(0, 0))
        return cls(
            centre=nodes.chart.centre.numpy(),
            axes=nodes.chart.axes.numpy(),
            learned_centre=learned.centre.numpy(),
            learned_axes=learned.axes.numpy(),
            points=nodes.points.numpy(),
            shares=fitted.shares.astype(np.float32),
            labelled=nodes.labelled,
        )

    def forward(self, x: Tensor) -> Tensor:
        z = self._in_graph(Chart(self.centre, self.axes)(x.to(self.axes.dtype)))
        length = 2 if len(self.learned_axes) else 1  # squared, of every row
        squares = (2 * length - 2 * z @ self.nodes.T).clamp_min(0)
        nearest = squares.topk(min(NEIGHBOURS, len(self.nodes)), largest=False).values
        weights = (-FALL * squares / nearest[:, -1:].clamp_min(1e-4)).softmax(dim=1)
        return (weights @ self.shares + LEAST_SHARE).log().to(self.precision.dtype)

    def transform(self, x: Tensor) -> Tensor:
        blocks = x.split(max(1, BLOCK_ELEMENTS // len(self.nodes)))
        return torch.cat(list(map(super().transform, blocks)))

    def unlabelled(self) -> Tensor:
        return Chart(self.centre, self.axes).undone(self.points[~self.labelled])

    def _in_graph(self, points: Tensor) -> Tensor:
        learned = Chart(self.learned_centre, self.learned_axes)
        return beside(points, learned if len(self.learned_axes) else None)
