"""Spreads labels over a graph that joins each row to its nearest rows."""

from dataclasses import dataclass
from typing import Literal, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

DEPTH = 20  # the most neighbours that a row can be joined to
FALL = 4.0  # the weight of a row's farthest neighbour is exp(−FALL)
PLAIN_STEPS = 40
POISSON_STEPS = 40
POISSON_CONTRAST = 4.0  # turns its scores into shares, in units of their standard deviation
BLOCK_DISTANCES = 2**23
GPU_BLOCK_DISTANCES = 2**26
CHUNK = 64

Propagation = Literal["plain", "poisson", "both"]


@dataclass(frozen=True)
class Weights:
    """The sparse, symmetric matrix W, as each row's list of edges."""

    ends: Tensor
    strengths: Tensor
    starts: Tensor  # of each row's edges

    def __matmul__(self, values: Tensor) -> Tensor:
        return embedding_bag(
            self.ends, values, self.starts, mode="sum", per_sample_weights=self.strengths
        )


@dataclass(frozen=True)
class Graph:
    nearest: Tensor  # (rows, depth), the nearest first
    squares: Tensor  # of the distances to them

    @classmethod
    def of(cls, z: Tensor, device: torch.device | str = "cpu") -> Self:
        """Exactly, in memory that is linear in the rows. Only the search is on the `device`."""
        z = z.to(device)
        rows = len(z)
        depth = min(DEPTH, rows - 1)
        lengths = z.square().sum(dim=1)
        spare = -rows % CHUNK
        references = torch.cat([z, z.new_zeros(spare, z.shape[1])]).T.contiguous()
        offsets = torch.cat([lengths, lengths.new_full((spare,), torch.inf)])
        nearest = z.new_empty(rows, depth, dtype=torch.int32)
        squares = z.new_empty(rows, depth)
        size = min(rows, max(1, (BLOCK_DISTANCES if z.is_cpu else GPU_BLOCK_DISTANCES) // rows))
        memory = z.new_empty(size, len(offsets))
        for start in range(0, rows, size):
            block = slice(start, start + size)
            d = torch.addmm(offsets, z[block], references, alpha=-2, out=memory[: rows - start])
            d.diagonal(start).fill_(torch.inf)
            least, columns = _least(d, depth)
            nearest[block] = columns.int()
            squares[block] = (least + lengths[block, None]).clamp_min(0)
        return cls(nearest.cpu(), squares.cpu())

    @property
    def nbytes(self) -> int:
        return self.nearest.nbytes + self.squares.nbytes

    def weights(self, neighbours: int) -> Weights:
        """Each row's distances count in that to its farthest neighbour. Edges go both ways."""
        squares = self.squares[:, :neighbours]
        rows, kept = squares.shape
        strengths = (-FALL * squares / squares[:, -1:].clamp_min(1e-12)).exp().flatten() / 2
        one = torch.arange(rows).repeat_interleave(kept)
        other = self.nearest[:, :kept].flatten().long()
        sources, order = torch.cat([one, other]).sort(stable=True)
        starts = torch.searchsorted(sources, torch.arange(rows))
        return Weights(torch.cat([other, one])[order], strengths.repeat(2)[order], starts)


def _least(d: Tensor, depth: int) -> tuple[Tensor, Tensor]:
    """`topk`, several times as fast: the least entries lie in the chunks of the least minima."""
    chunks = d.view(len(d), CHUNK, -1)
    count = chunks.shape[2]
    best = chunks.amin(dim=1).topk(min(depth, count), largest=False).indices
    columns = (best[:, None] + count * torch.arange(CHUNK, device=d.device)[:, None]).flatten(1)
    least, places = d.gather(1, columns).topk(depth, largest=False)
    return least, columns.gather(1, places)


def spread(weights: Weights, seeds: Tensor, propagation: Propagation, reach: float) -> Tensor:
    """Each row's shares of the classes. `seeds` counts the labels that it has of each.

    Nothing prescribes how many rows a class gets. A row that no label reaches gets equal shares.
    """
    degrees = (weights @ torch.ones(len(seeds), 1)).clamp_min(1e-12)
    shares = []
    if propagation != "poisson":
        shares.append(_plain(weights, degrees, seeds, reach))
    if propagation != "plain":
        shares.append(_poisson(weights, degrees, seeds))
    return torch.stack(shares).mean(dim=0)


def _plain(weights: Weights, degrees: Tensor, seeds: Tensor, reach: float) -> Tensor:
    """F ← reach·D^(−½)·W·D^(−½)·F + Y."""
    roots = degrees.sqrt()
    scores = seeds
    for _ in range(PLAIN_STEPS):
        scores = reach / roots * (weights @ (scores / roots)) + seeds
    scores = scores + 1e-30
    return scores / scores.sum(dim=1, keepdim=True)


def _poisson(weights: Weights, degrees: Tensor, seeds: Tensor) -> Tensor:
    """U ← D⁻¹·(W·U + B). In B, each label is a source of its class and a sink of the others."""
    label_shares = seeds.sum(dim=0) / seeds.sum()
    sources = seeds - seeds.sum(dim=1, keepdim=True) * label_shares
    scores = torch.zeros_like(seeds)
    for _ in range(POISSON_STEPS):
        scores = (weights @ scores + sources) / degrees
    return (POISSON_CONTRAST * scores / scores.std().clamp_min(1e-30)).softmax(dim=1)
