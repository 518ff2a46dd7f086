"""DRT's set NB of neighbouring same-class pairs, and the distortion of their distances."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.learning.devices import send
from drtstudy.learning.distances import distance_blocks, distances, listed_distances, smallest

MAX_PAIRS = 50_000_000
MOST_CLASSMATES = 8192  # among which the κ nearest are sought
SMALL_CLASSES = 128  # rows that are measured at once, since each call costs more than they do


@dataclass(frozen=True)
class Neighbours:
    """Directed pairs of rows, in order of `first`, and their distances d⁰ in input space."""

    first: Tensor
    second: Tensor
    distance: Tensor

    def to(self, device: torch.device) -> "Neighbours":
        return Neighbours(
            *(send(part, device) for part in (self.first, self.second, self.distance))
        )


def nearest_classmates(
    x: Tensor,
    labels: Tensor,
    kappa: int | None = None,
    gamma: float = math.inf,
    kind: str = "euclidean",
    groups: Tensor | None = None,
) -> Neighbours:
    """Pair each row with its classmates: the κ nearest, those within γ, or all of them.

    Rows of one group are never paired.
    """
    groups = torch.arange(len(x), device=x.device) if groups is None else groups
    no_rows = torch.zeros(0, dtype=torch.long, device=x.device)
    firsts = [no_rows]
    seconds = [no_rows]
    lengths = [x.new_zeros(0)]
    count = 0
    classes = whole_classes(labels)
    if kappa:
        classes = [part for rows in classes for part in _parts(x, rows)]
    for members in classes:
        if len(members) < 2:
            continue
        points = x[members].double()  # then the matrix product still tells close rows apart
        for block, d in distance_blocks(points, points, kind):
            d.masked_fill_(~classmates(block, labels[members], groups[members]), torch.inf)
            columns = smallest(d, min(kappa or len(members), len(members) - 1))
            length = d.gather(1, columns)
            kept = length.isfinite() & (length <= gamma)
            firsts.append(members[block, None].expand_as(columns)[kept])
            seconds.append(members[columns[kept]])
            lengths.append(length[kept].to(x.dtype))
            count += len(lengths[-1])
            if count > MAX_PAIRS:
                raise ValueError(f"the neighbourhoods hold over {MAX_PAIRS:,} pairs; use kappa")
    first, order = torch.cat(firsts).sort(stable=True)
    return Neighbours(first, torch.cat(seconds)[order], torch.cat(lengths)[order])


def whole_classes(labels: Tensor) -> list[Tensor]:
    """The rows of each class. Small classes share an entry."""
    sizes = [0]
    for size in labels.unique(return_counts=True)[1].tolist():
        if sizes[-1] and sizes[-1] + size > SMALL_CLASSES:
            sizes.append(0)
        sizes[-1] += size
    return list(labels.argsort(stable=True).split(sizes))


def classmates(block: Tensor, labels: Tensor, groups: Tensor) -> Tensor:
    """For each row of `block`, marks the rows of its class that are not of its group."""
    return (labels[block, None] == labels) & (groups[block, None] != groups)


def _parts(x: Tensor, rows: Tensor) -> Iterator[Tensor]:
    """A large class is halved across its longest direction, so that the cost is not quadratic."""
    if len(rows) <= MOST_CLASSMATES:
        yield rows
        return
    points = x[rows].float()
    centred = points - points.mean(dim=0)
    along = centred.norm(dim=1)
    along = (along == along.max()).float()
    for _ in range(10):  # power iteration, from the farthest row
        along = centred @ torch.nn.functional.normalize(along @ centred, dim=0)
    for half in rows[along.argsort(stable=True)].chunk(2):
        yield from _parts(x, half.sort().values)


def is_dense(neighbours: Neighbours, rows: int) -> bool:
    """Whether all distances together cost less than a difference vector for each pair of NB."""
    return len(neighbours.first) > max(32 * rows, rows * rows // 64)


def distortion(z: Tensor, neighbours: Neighbours, kind: str = "euclidean") -> Tensor:
    """The mean over NB of |dᵢⱼ − d⁰ᵢⱼ|; 0 when NB is empty."""
    first = neighbours.first
    second = neighbours.second
    if is_dense(neighbours, len(z)):
        d = distances(z, kind).flatten().index_select(0, first * len(z) + second)
    else:
        d = listed_distances(z, first, second, kind)
    return (d - neighbours.distance).abs().sum() / max(len(d), 1)
