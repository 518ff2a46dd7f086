"""The rows of a pack's steps. The device gets as few calls for many members as for one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drtstudy.learning.batches import Draw
from drtstudy.learning.devices import send
from drtstudy.learning.neighbourhoods import Neighbours
from drtstudy.learning.packs.buffers import Buffers


@dataclass(frozen=True)
class TrainingRows:
    """A member's, on the CPU."""

    x: Tensor
    labels: Tensor
    neighbours: Neighbours | None
    draws: Iterator[Draw] | None  # None if every batch is the whole sample


class Links(NamedTuple):
    """NB as matrices, (members, rows, rows), from a pair's first row to its second."""

    weights: Tensor
    lengths: Tensor


class PackBatch(NamedTuple):
    """A row that only fills it up, or is the far end of a pair, has the label −1."""

    x: Tensor
    labels: Tensor
    links: Links | None


def whole_samples(members: Sequence[TrainingRows], rows: int, buffers: Buffers) -> PackBatch:
    device = buffers.like.device
    x = buffers("x", rows, members[0].x.shape[1])
    x.copy_(_stacked([own.x for own in members], rows, 0))
    labels = _stacked([own.labels for own in members], rows, -1).to(device)
    if not any(own.neighbours for own in members):
        return PackBatch(x, labels, None)
    weights, lengths = torch.zeros(2, len(members), rows, rows, dtype=x.dtype)
    for n, own in enumerate(members):
        if pairs := own.neighbours:
            weights[n, pairs.first, pairs.second] = _weight(len(pairs.first))
            lengths[n, pairs.first, pairs.second] = pairs.distance.to(x.dtype)
    return PackBatch(x, labels, Links(weights.to(device), lengths.to(device)))


class Minibatches:
    """Each member draws from its own seed, on the CPU. The device gathers all the rows at once."""

    def __init__(self, members: Sequence[TrainingRows], rows: int, buffers: Buffers) -> None:
        self.draws = [own.draws for own in members if own.draws]
        self.linked = any(own.neighbours for own in members)
        self.buffers = buffers
        device = buffers.like.device
        self.room = 1 + max(len(own.labels) for own in members)  # the last row only fills up
        self.x = _stacked([own.x for own in members], self.room, 0).flatten(0, 1).to(device)
        self.labels = _stacked([own.labels for own in members], self.room, -1).flatten().to(device)
        self.positions = torch.arange(rows, device=device)[:, None]
        # For each row of the batch: its place in `x`, and where a pair that ends in it starts.
        self.places = torch.zeros(2, len(members), rows, dtype=torch.long, device=device)
        self.pairs = buffers.like.new_zeros(2, len(members), rows)  # that pair's weight and length

    def draw(self) -> None:
        """It stays outside a graph."""
        places = np.full(self.places.shape, -1)
        pairs = np.zeros(self.pairs.shape)
        for n, draw in enumerate(map(next, self.draws)):
            far_ends = slice(len(draw.rows) - len(draw.places), len(draw.rows))
            places[0, n, : len(draw.rows)] = draw.rows
            places[1, n, far_ends] = draw.places
            pairs[0, n, far_ends] = _weight(len(draw.places))
            pairs[1, n, far_ends] = draw.distances
        places[0] = places[0] % self.room + self.room * np.arange(len(self.draws))[:, None]
        self.places.copy_(send(torch.from_numpy(places), self.places.device))
        self.pairs.copy_(send(torch.from_numpy(pairs).to(self.pairs.dtype), self.pairs.device))

    def gathered(self) -> PackBatch:
        """The rows that were last drawn."""
        rows, starts = self.places
        x = self.buffers("x", rows.shape[1], self.x.shape[1])
        x.copy_(self.x.index_select(0, rows.flatten()).view_as(x))
        labels = self.labels.index_select(0, rows.flatten()).view_as(rows)
        if not self.linked:
            return PackBatch(x, labels, None)
        joined = starts[:, None] == self.positions
        weights, lengths = self.pairs[:, :, None] * joined
        return PackBatch(x, labels.masked_fill(starts >= 0, -1), Links(weights, lengths))


def _weight(pairs: int) -> float:
    """Of one pair, in either half of the matrix."""
    return 0.5 / max(pairs, 1)


def _stacked(parts: Sequence[Tensor], rows: int, filling: int) -> Tensor:
    stack = parts[0].new_full((len(parts), rows, *parts[0].shape[1:]), filling)
    for own, part in zip(stack, parts, strict=True):
        own[: len(part)] = part
    return stack
