"""Nearest-neighbour classification, in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.learning import distances
from drtstudy.learning.devices import full_precision
from drtstudy.learning.ranking import NONE, outside_groups, ranked
from drtstudy.learning.search import NeighbourSearch

NOT_SCORED = NONE


@dataclass(frozen=True)
class Points:
    """Rows with their classes and groups. Two rows of one group never count as a match.

    Without real groups each row is its own, which is what leaves a query out of its own search.
    """

    z: Tensor
    labels: Tensor
    groups: Tensor

    def __len__(self) -> int:
        return len(self.z)

    def take(self, rows: Tensor) -> "Points":
        return Points(self.z[rows], self.labels[rows], self.groups[rows])

    def moved_to(self, z: Tensor) -> "Points":
        return Points(z, self.labels.to(z.device), self.groups.to(z.device))


def matches(queries: Points, references: Points) -> Tensor:
    """R: for each query, how many references are of its class but not of its group."""

    def count(ours: Tensor, theirs: Tensor) -> Tensor:
        ordered = theirs.sort().values
        return torch.searchsorted(ordered, ours, right=True) - torch.searchsorted(ordered, ours)

    classes = int(max(queries.labels.max(), references.labels.max())) + 1
    in_group = count(*(p.groups * classes + p.labels for p in (queries, references)))
    return count(queries.labels, references.labels) - in_group


def knn_predict(
    queries: Points, references: Points, k: int = 1, distance: str = "euclidean"
) -> Tensor:
    """The majority label of each query's k nearest references, by the rule of `ties`."""
    search = NeighbourSearch(queries, references, distance)
    with full_precision(queries.z.device):
        blocks = search.blocks(distances.BLOCK_ELEMENTS)
        return torch.cat([search.vote(block, d, lengths, k) for block, d, lengths in blocks])


def ranked_labels(
    queries: Points, references: Points, depth: int, distance: str
) -> Iterator[tuple[Tensor, Tensor]]:
    """Blocks of queries with the labels of their nearest references. Of equals, the earlier."""
    hide = outside_groups(queries.groups, references.groups)
    labels = torch.cat([references.labels, references.labels.new_full((1,), NOT_SCORED)])
    for block, nearest in ranked(queries.z, references.z, depth, distance, hide):
        yield block, labels.take(nearest)  # where there is none, the index −1 takes the last


def neighbour_spacing(queries: Points, references: Points) -> float:
    """The median Euclidean distance to the nearest reference of another group, copies aside."""
    nearest = []
    for block, d in distances.distance_blocks(queries.z.double(), references.z.double()):
        other = (queries.groups[block, None] != references.groups) & (d > 1e-6 * d.max())
        nearest.append(d.where(other, torch.inf).amin(dim=1))
    found = torch.cat(nearest)
    return float(found[found.isfinite()].quantile(0.5)) if found.isfinite().any() else 0.0
