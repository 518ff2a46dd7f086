"""A vote of the k nearest examples."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning import ties
from drtstudy.learning.distances import distance_blocks
from drtstudy.learning.knn import Points, knn_predict
from drtstudy.learning.nearest_classes import NearestClasses, nearest_classes
from drtstudy.models.confidence import Evidence, distance_cues
from drtstudy.models.heads.base import SIZE_ROWS, Head

TINY = 1e-30  # under a root, whose slope at 0 would be infinite


@dataclass
class NearestExamples(Head):
    """An example never votes on a row of its own group."""

    examples: Points
    k: int = 1
    distance: str = "euclidean"
    tolerance: float = 0.0  # distances that differ by no more are tied; by default, the examples'

    def __post_init__(self) -> None:
        self.tolerance = self.tolerance or ties.tolerance(self.examples.z, self.distance)
        self._count = int(self.examples.labels.max()) + 1

    @property
    def classes(self) -> np.ndarray:
        return self.examples.labels.unique().cpu().numpy()

    def size(self, examples: Points) -> float:
        z = examples.z[:: max(1, len(examples) // SIZE_ROWS)].double()
        total = sum(float(d.sum()) for _, d in distance_blocks(z, z, self.distance))
        return total / max(1, len(z) * (len(z) - 1)) or 1.0

    def choose(self, d: Tensor) -> Tensor:
        """The classes that rows at these distances from the examples get."""
        labels = self.examples.labels.to(d.device)
        places = torch.arange(len(labels), device=d.device)
        k = min(self.k, len(labels))
        return labels[ties.deciding_voter(d, places, labels, self._count, k, self.tolerance)]

    def decide(self, queries: Points) -> np.ndarray:
        """What `choose` gives, from a search that computes few distances exactly."""
        return knn_predict(queries, self._beside(queries), self.k, self.distance).cpu().numpy()

    def evidence(
        self, queries: Points, size: float, near: NearestClasses | None = None
    ) -> Evidence:
        near = near or nearest_classes(queries, self._beside(queries), self.distance)
        if self.k == 1:
            decided = self.examples.labels.cpu()[near.row.cpu()]
        else:
            decided = torch.tensor(self.decide(queries))
        classes = near.classes.cpu().clone()
        absent = (classes != decided[:, None]).all(dim=1)  # many voters can outweigh many classes
        classes[absent, -1] = decided[absent]
        d = near.distances.cpu().double()
        d[d <= self.tolerance] = 0  # all that rounding leaves between copies
        return Evidence(classes, distance_cues(d / size, classes == decided[:, None]))

    def graph(self, z: Tensor, size: float) -> tuple[Tensor, Tensor]:
        lengths, d = distance_table(z, self.examples.z, self.distance)
        decided = self.choose(lengths)
        farthest = d.amax(dim=1, keepdim=True).expand(-1, self._count)
        nearest = farthest.scatter_reduce(1, self.examples.labels.expand_as(d), d, "amin")
        return decided, distance_cues(nearest / size, decided[:, None] == torch.arange(self._count))

    def _beside(self, queries: Points) -> Points:
        return self.examples.moved_to(self.examples.z.to(queries.z.device))


def distance_table(z: Tensor, examples: Tensor, distance: str) -> tuple[Tensor, Tensor]:
    """The lengths in which ties are judged, and the distances, by operations that ONNX has."""
    z = z.double()
    examples = examples.double()
    if distance == "manhattan":
        d = (z[:, None] - examples).abs().sum(dim=2)
        return d, d
    if distance == "cosine":
        z = normalize(z)
        examples = normalize(examples)
    norms = (z * z).sum(dim=1, keepdim=True) + (examples * examples).sum(dim=1)
    lengths = (norms - 2 * z @ examples.T).clamp_min(TINY).sqrt()
    return lengths, lengths.square() / 2 if distance == "cosine" else lengths
