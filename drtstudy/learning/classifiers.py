"""Fitted classifiers as modules from rows to a score for each class. The largest score wins.

They hold only arrays, so that a saved model needs neither pickle nor scikit-learn.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from drtstudy.learning.kernels import KernelFeatures

DUEL_ROWS = 128  # scored at once
LEAD = 1e-3  # of the winner's score, where no class wins all its duels


class Affine(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(width, classes, dtype=torch.float64))
        self.register_buffer("bias", torch.zeros(classes, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        return x.double() @ self.weight + self.bias


class Duels(nn.Module):
    """A one-against-one SVM. A class scores its worst margin against any other.

    So a class that wins every duel is the only one above 0. Where none does, the one with most
    wins is lifted to the top, as LIBSVM would choose it.
    """

    owner: Tensor  # the class of each support vector
    weight: Tensor  # (support vectors, classes): for its own class, in the duel with each other
    bias: Tensor  # (classes, classes), antisymmetric

    def __init__(self, vectors: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("owner", torch.zeros(vectors, dtype=torch.long))
        self.register_buffer("weight", torch.zeros(vectors, classes, dtype=torch.float64))
        self.register_buffer("bias", torch.zeros(classes, classes, dtype=torch.float64))

    def forward(self, kernel: Tensor) -> Tensor:
        return torch.cat([self._scores(block) for block in kernel.split(DUEL_ROWS)])

    def _duels(self, kernel: Tensor) -> Iterator[Tensor]:
        """For each class but the last, its (later classes, rows) margins."""
        by_vector = kernel.T.contiguous()
        places = torch.arange(len(self.owner), device=kernel.device)
        ends = self.owner.bincount(minlength=len(self.bias)).cumsum(dim=0)
        for own, (start, end) in enumerate(pairwise([0, *ends[:-1].tolist()])):
            later = slice(own + 1, None)
            support = self.weight[start:end, later].T @ by_vector[start:end]
            opposition = embedding_bag(
                places[end:],
                by_vector,
                offsets=ends[own:-1] - end,
                mode="sum",
                per_sample_weights=self.weight[end:, own].contiguous(),
            )
            yield support.sub_(opposition).add_(self.bias[own, later, None])

    def _scores(self, kernel: Tensor) -> Tensor:
        wins = kernel.new_zeros(len(self.bias), len(kernel), dtype=torch.int32)
        # For each class still to come, the best margin of an earlier one against it.
        beaten_by = torch.full_like(wins, -torch.inf, dtype=kernel.dtype)
        scores = []
        for own, margins in enumerate(self._duels(kernel)):
            scores.append(margins.amin(dim=0).minimum(-beaten_by[0]))
            beaten_by = beaten_by[1:].maximum(margins)
            won = (margins > 0).int()
            wins[own] += won.sum(dim=0, dtype=torch.int32)
            wins[own + 1 :] += 1 - won
        worst = torch.stack([*scores, -beaten_by[0]], dim=1)
        winner = wins.argmax(dim=0)[:, None]
        top = worst.detach().amax(dim=1, keepdim=True)
        lift = (top - worst.detach().gather(1, winner) + LEAD) * (top <= 0)
        return worst.scatter_add(1, winner, lift)


class Trees(nn.Module):
    """A forest's mean class shares. The nodes of all trees are in one list."""

    roots: Tensor
    feature: Tensor
    threshold: Tensor
    branches: Tensor  # (nodes, 2): left and right. Those of a leaf lead to itself.
    classes: Tensor  # (nodes, most classes in a leaf), as are the shares
    shares: Tensor

    def __init__(self, trees: int, nodes: int, mixed: int, classes: int) -> None:
        super().__init__()
        self.count = classes
        self.register_buffer("roots", torch.zeros(trees, dtype=torch.int32))
        self.register_buffer("feature", torch.zeros(nodes, dtype=torch.int32))
        self.register_buffer("threshold", torch.zeros(nodes, dtype=torch.float64))
        self.register_buffer("branches", torch.zeros(nodes, 2, dtype=torch.int32))
        self.register_buffer("classes", torch.zeros(nodes, mixed, dtype=torch.int32))
        self.register_buffer("shares", torch.zeros(nodes, mixed))

    def forward(self, x: Tensor) -> Tensor:
        x, at = x.float(), self.roots.expand(len(x), -1)  # scikit-learn's trees compare in float32
        for _ in range(len(self.feature)):  # a bound, should a damaged file hold a loop
            right = x.gather(1, self.feature[at].long()) > self.threshold[at]
            at, before = self.branches[at, right.int()], at
            if torch.equal(at, before):
                break
        total = x.new_zeros(len(x), self.count, dtype=torch.float64)
        classes, shares = self.classes[at].flatten(1).long(), self.shares[at].flatten(1).double()
        return total.scatter_add(1, classes, shares) / len(self.roots)


def classifier_layers(architecture: dict[str, Any], width: int, classes: int) -> list[nn.Module]:
    """Still empty. `architecture` gives the sizes of their arrays."""
    if architecture["kind"] == "affine":
        return [Affine(width, classes)]
    if architecture["kind"] == "trees":
        trees, nodes, mixed = (architecture[key] for key in ("trees", "nodes", "mixed"))
        return [Trees(trees, nodes, mixed, classes)]
    rows = torch.zeros(architecture["rows"], width)
    kernel = KernelFeatures(architecture["kernel"], architecture["scale"], 1, rows)
    return [kernel, Duels(len(rows), classes)]
