"""Guesses the classes of unlabelled rows: the space of their graph, and which guesses are sure."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning.batches import Sample
from drtstudy.learning.graph import Graph, Propagation, spread

COMPONENTS = 128
FITTED_ROWS = 5000
POWER_STEPS = 4
# Of a chart's plane, in the rows' usual distance from their centre. Among few components, a row's
# length tells as much as its direction, and a high plane keeps more of it.
HEIGHT, NARROW_HEIGHT = 0.5, 2.0
NARROW = 32  # components
SHRINKAGE = 0.3  # of the discriminant's covariance towards a sphere
NEIGHBOURS = 10
REACH = 0.9
SUREST = 0.7

Cached = Callable[[Hashable, Callable[[], Any]], Any]
Device = torch.device | str


@dataclass(frozen=True)
class Chart:
    """Puts rows on a sphere, where their directions count for more than their lengths.

    They lie in a plane above the sphere's centre, so that no two of them get the same place.
    """

    centre: Tensor
    axes: Tensor  # (features, components), scaled so that the plane has the height 1

    @classmethod
    def along(cls, x: Tensor, axes: Tensor) -> Self:
        centre = x.mean(dim=0)
        usual = float(((x - centre) @ axes).norm(dim=1).median()) or 1.0
        height = NARROW_HEIGHT if axes.shape[1] <= NARROW else HEIGHT
        return cls(centre, axes / (height * usual))

    @classmethod
    def principal(cls, x: Tensor) -> Self:
        """Of wide rows it keeps the span of the leading components, found by iteration."""
        some = x[:: 1 + len(x) // FITTED_ROWS]
        if x.shape[1] <= COMPONENTS:
            return cls.along(some, torch.eye(x.shape[1]))
        centred = some - some.mean(dim=0)
        axes = torch.randn(x.shape[1], COMPONENTS, generator=torch.Generator().manual_seed(0))
        for _ in range(POWER_STEPS):
            axes = torch.linalg.qr(centred.T @ (centred @ axes)).Q
        return cls.along(some, axes)

    @classmethod
    def discriminant(cls, x: Tensor, labels: Tensor) -> Self:
        """Fisher's, in which every class weighs the same."""
        rows = x.double()
        classes = int(labels.max()) + 1
        means = torch.stack([rows[labels == label].mean(dim=0) for label in range(classes)])
        apart = rows - means[labels]
        within = apart.T @ apart / len(rows)
        sphere = (within.diagonal().mean() + 1e-9) * torch.eye(len(within))
        variances, directions = torch.linalg.eigh(within.lerp(sphere.double(), SHRINKAGE))
        whitening = directions / variances.sqrt()
        between = torch.linalg.svd((means - means.mean(dim=0)) @ whitening, full_matrices=False).Vh
        return cls.along(x, (whitening @ between[: classes - 1].T).float())

    def __call__(self, x: Tensor) -> Tensor:
        flat = (x - self.centre) @ self.axes
        return normalize(torch.cat([flat, torch.ones_like(flat[:, :1])], dim=1))

    def undone(self, points: Tensor) -> Tensor:
        """The rows of a principal chart, without the components that it has dropped."""
        flat = points[:, :-1] / points[:, -1:]
        return self.centre + flat / self.axes.square().sum(dim=0) @ self.axes.T


@dataclass(frozen=True)
class Nodes:
    """The distinct rows of a sample, with and without labels. Copies would form islands."""

    chart: Chart
    points: Tensor  # on the chart
    seeds: np.ndarray  # (nodes, classes): the labels that each has
    rows: np.ndarray  # the first that each stands for, counting the labelled ones first

    @classmethod
    def of(cls, sample: Sample) -> Self:
        parts = [sample.inputs] if sample.unlabelled is None else [sample.inputs, sample.unlabelled]
        x = torch.cat(parts).float()
        node_of: dict[int, int] = {}
        nodes = np.array([node_of.setdefault(_digest(row), len(node_of)) for row in x.numpy()])
        rows = np.unique(nodes, return_index=True)[1]
        seeds = np.zeros((len(rows), int(sample.labels.max()) + 1), np.float32)
        np.add.at(seeds, (nodes[: len(sample.labels)], sample.labels.numpy()), 1)
        chart = Chart.principal(x)
        return cls(chart, torch.cat([chart(block) for block in x.split(4096)])[rows], seeds, rows)

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.seeds.nbytes

    @property
    def labelled(self) -> np.ndarray:
        return self.seeds.sum(axis=1) > 0


def _digest(row: np.ndarray) -> int:
    return int.from_bytes(hashlib.blake2b(row.tobytes(), digest_size=16).digest())


@dataclass(frozen=True)
class Spreading:
    """A graph of the nodes, on their chart and perhaps in a learned space beside it."""

    nodes: Nodes
    graph: Graph
    discriminant: Chart | None = None  # of the nodes' points, if that is the learned space

    @classmethod
    def of(
        cls, sample: Sample, refinements: int, cached: Cached, device: Device = "cpu"
    ) -> "Spreading":
        """Each refinement learns a discriminant from the last one's surest guesses.

        No setting of a trial enters, so all trials on these rows share the graphs.
        """

        def build() -> Spreading:
            if refinements:
                return cls.of(sample, refinements - 1, cached, device).refined(device)
            nodes = Nodes.of(sample)
            return cls(nodes, Graph.of(nodes.points, device))

        return cached(("graph", refinements), build)

    @property
    def nbytes(self) -> int:
        return self.nodes.nbytes + self.graph.nbytes

    def refined(self, device: Device) -> "Spreading":
        points = self.nodes.points
        sure, guesses = self.surest(SUREST)
        given, labels = self.nodes.seeds.nonzero()
        taught = points[np.concatenate([given, sure])]
        chart = Chart.discriminant(taught, torch.tensor(np.concatenate([labels, guesses])))
        return Spreading(self.nodes, Graph.of(beside(points, chart), device), chart)

    def within(self, z: Tensor) -> "Spreading":
        """In the embedding `z` of the nodes, on whose device their neighbours are sought."""
        here = z.cpu()
        return Spreading(self.nodes, Graph.of(Chart.principal(here)(here), z.device))

    def shares(
        self, neighbours: int = NEIGHBOURS, propagation: Propagation = "both", reach: float = REACH
    ) -> np.ndarray:
        seeds = torch.from_numpy(self.nodes.seeds)
        return spread(self.graph.weights(neighbours), seeds, propagation, reach).numpy()

    def surest(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """That share of each class's unlabelled nodes, the surest first, and their classes.

        So the classes keep the proportions that the graph has found for them.
        """
        shares = self.shares()
        guesses = shares.argmax(axis=1)
        second, best = np.sort(shares, axis=1)[:, -2:].T
        margins = best - second
        reached = np.flatnonzero(~self.nodes.labelled & (margins > 0))
        standing = np.ones(len(guesses))
        for label in np.unique(guesses[reached]):
            members = reached[guesses[reached] == label]
            ranked = members[np.argsort(-margins[members], kind="stable")]
            standing[ranked] = np.arange(len(ranked)) / len(ranked)
        sure = np.argsort(standing, kind="stable")[: (standing < share).sum()]
        return sure, guesses[sure]


def beside(points: Tensor, discriminant: Chart | None) -> Tensor:
    return points if discriminant is None else torch.cat([points, discriminant(points)], dim=1)
