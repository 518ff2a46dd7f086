"""Finds what `ties` would choose from exact distances, at nearly the speed of single precision.

A matrix product settles most queries. Where its rounding leaves the answer in doubt, it only
narrows down the candidates, whose distances are then computed in double precision.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning import distances, ties
from drtstudy.learning.ranking import NONE, SquaredDistances, nearest_first, outside_groups

if TYPE_CHECKING:
    from drtstudy.learning.knn import Points

FEW_CANDIDATES = 1 / 32  # of all pairs: up to this, subtracting them beats a second product
SUBTRACTED_ELEMENTS = 2**17
SURELY_APART = 4  # tolerances. Those beyond the first allow for the scaling to unit rows.


class NeighbourSearch:
    """A block's `d` holds Manhattan distances, or else squared Euclidean ones.

    For the cosine distance, those are of unit rows. Its columns are the references in `order`.
    """

    def __init__(self, queries: "Points", references: "Points", distance: str) -> None:
        self.queries = queries.z.detach()
        self.labels = references.labels.long()
        self.distance = distance
        self.power = 1 if distance == "manhattan" else 2
        self.tolerance = ties.tolerance(references.z, distance)
        self.order, self.classes, self.layout = _by_class_size(references.labels)
        self.references = references.z.detach()[self.order]
        self.hide = outside_groups(queries.groups, references.groups[self.order])

    def blocks(self, elements: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Some queries' indices, their `d`, and their squared distances from a product's origin."""
        if self.distance == "manhattan":
            for block, d in self._manhattan(self.queries):
                self.hide(block, d)
                yield block, d, d.new_zeros(len(block))
            return
        dtype = torch.promote_types(self.references.dtype, torch.float32)
        products = SquaredDistances(self.references, self.distance, dtype)
        rows = torch.arange(len(self.queries), device=self.queries.device)
        for block in rows.split(max(1, elements // len(self.references))):
            d, lengths = products.of(self.queries[block])
            self.hide(block, d)
            yield block, d, lengths

    def class_minima(self, d: Tensor) -> Tensor:
        """With a column for each of `classes`."""
        minima = []
        parts = d.split([count * size for count, size in self.layout], dim=1)
        for part, (count, size) in zip(parts, self.layout, strict=True):
            if count > size > 1:
                part = part.unflatten(1, (size, count)).amin(dim=1)
            elif size > 1:
                part = part.unflatten(1, (count, size)).amin(dim=2)
            minima.append(part)
        return torch.cat(minima, dim=1) if minima[1:] else minima[0]

    def nearest(self, block: Tensor, d: Tensor, lengths: Tensor) -> Tensor:
        """The place of each query's nearest reference."""
        column, least, second = _two_least(d)
        reach = self._reach(least, lengths)
        places = self.order[column]
        doubtful = (second <= reach) & least.isfinite()
        if doubtful.any():
            places[doubtful] = self._settled(block, d, doubtful, reach, 1)
        return places

    def vote(self, block: Tensor, d: Tensor, lengths: Tensor, k: int) -> Tensor:
        """The class that each query's k nearest references choose, or NONE if all are hidden."""
        k = min(k, d.shape[1])
        column, least, rival = _two_least(self.class_minima(d))
        found = self.classes[column].long().masked_fill_(~least.isfinite(), NONE)
        if k == 1:
            reach = self._reach(least, lengths)
            doubtful = rival <= reach
        else:
            columns = nearest_first(d, min(k + 1, d.shape[1]))
            nearest = d.gather(1, columns)
            reaches = self._reach(nearest, lengths[:, None])
            contested = rival <= reaches[:, k // 2]  # else the nearest class has a sure majority
            voted = self._voter(nearest[:, :k], self.order[columns[:, :k]], k, 0.0)
            found = self.labels[voted].where(contested & least.isfinite(), found)
            reach = reaches[:, k - 1]
            doubtful = contested & (nearest[:, 1:] <= reaches[:, :-1]).any(dim=1)
        doubtful &= least.isfinite()
        if doubtful.any():
            found[doubtful] = self.labels[self._settled(block, d, doubtful, reach, k)]
        return found

    def exact(self, rows: Tensor) -> Tensor:
        """The `d` of these queries in double precision."""
        queries = self.queries[rows].double()
        if self.distance == "manhattan":
            d = torch.cat([d for _, d in self._manhattan(queries)])
        else:
            d = self._double.of(queries)[0]
        self.hide(rows, d)
        return d

    @cached_property
    def _double(self) -> SquaredDistances:
        return SquaredDistances(self.references, self.distance, torch.float64)

    def _manhattan(self, queries: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        references = self.references.to(queries.dtype)
        rows = torch.arange(len(queries), device=queries.device)
        for block in rows.split(max(1, distances.BLOCK_ELEMENTS // len(references))):
            yield block, torch.cdist(queries[block], references, p=1)

    def _reach(self, d: Tensor, lengths: Tensor) -> Tensor:
        """An entry above this is surely farther than one of `d`, and not tied with it."""
        rounding = (self.references.shape[1] + 4) * torch.finfo(d.dtype).eps / 2
        apart = SURELY_APART * self.tolerance
        if self.power == 1:
            return d * (1 + 2 * rounding) + apart
        # The product of a and b errs by at most rounding × (|a| + |b|)², and |b| ≤ |a| + |a − b|.
        d = d.clamp_min(0)
        error = rounding * (2 * lengths.sqrt() + d.sqrt()).square()
        return ((d + error).sqrt() + apart).square() + error

    def _settled(self, block: Tensor, d: Tensor, doubtful: Tensor, reach: Tensor, k: int) -> Tensor:
        """The deciding voter of each doubtful query, among the references within its reach."""
        rows = block[doubtful]
        limit = reach[doubtful, None].clamp_max(torch.finfo(d.dtype).max)
        d = d if doubtful.all() else d[doubtful]
        row, column = _true_entries(d <= limit)
        if d.dtype != torch.float64 and len(row) <= FEW_CANDIDATES * d.numel():
            lengths = self._subtracted(rows[row], column)
        else:
            exact = d if d.dtype == torch.float64 else self.exact(rows)
            lengths = exact[row, column].clamp_min(0) ** (1 / self.power)
        counts = row.bincount(minlength=len(rows))
        slot = torch.arange(len(row), device=row.device) - (counts.cumsum(dim=0) - counts)[row]
        candidates = lengths.new_full((len(rows), max(k, int(counts.max()))), torch.inf)
        candidates[row, slot] = lengths
        places = torch.zeros_like(candidates, dtype=torch.long)
        places[row, slot] = self.order[column]
        return self._voter(candidates, places, k, self.tolerance)

    def _subtracted(self, rows: Tensor, columns: Tensor) -> Tensor:
        """The distance of each of these pairs."""
        parts = []
        size = max(1, SUBTRACTED_ELEMENTS // self.references.shape[1])
        for some, others in zip(rows.split(size), columns.split(size), strict=True):
            a = self.queries.index_select(0, some).double()
            b = self.references.index_select(0, others).double()
            difference = normalize(a) - normalize(b) if self.distance == "cosine" else a.sub_(b)
            parts.append(difference.norm(self.power, dim=1))
        return torch.cat(parts)

    def _voter(self, d: Tensor, places: Tensor, k: int, tolerance: float) -> Tensor:
        return ties.deciding_voter(d, places, self._numbers, len(self.classes), k, tolerance)

    @cached_property
    def _numbers(self) -> Tensor:
        """The labels, numbered without gaps."""
        return self.labels.unique(return_inverse=True)[1]


def _two_least(d: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The column of each row's least entry, that entry, and the next."""
    column = nearest_first(d, 1)
    least = d.gather(1, column)
    second = d.scatter_(1, column, torch.inf).amin(dim=1)
    d.scatter_(1, column, least)
    return column[:, 0], least[:, 0], second


def _true_entries(marked: Tensor) -> tuple[Tensor, Tensor]:
    """Their rows and columns. On a CPU, numpy finds them several times as fast."""
    flat = marked.flatten()
    found = torch.from_numpy(flat.numpy().nonzero()[0]) if flat.is_cpu else flat.nonzero()[:, 0]
    return found // marked.shape[1], found % marked.shape[1]


def _by_class_size(labels: Tensor) -> tuple[Tensor, Tensor, list[tuple[int, int]]]:
    """An order of the rows in which classes of one size form a matrix, with its longer side last.

    Also the classes in their new order, and each matrix's numbers of classes and of rows in each.
    """
    classes, place, sizes = labels.unique(return_inverse=True, return_counts=True)
    by_size = sizes.argsort(stable=True)
    rows = by_size.argsort()[place].argsort(stable=True)
    distinct, counts = sizes.unique(return_counts=True)
    layout = list(zip(counts.tolist(), distinct.tolist(), strict=True))
    parts = zip(rows.split([count * size for count, size in layout]), layout, strict=True)
    order = [p.view(n, size).T.flatten() if n > size else p for p, (n, size) in parts]
    return torch.cat(order), classes[by_size], layout
