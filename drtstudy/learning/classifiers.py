"""Fitted classifiers as modules from rows to a score for each class. The largest score wins.

They hold only arrays, so that a saved model needs neither pickle nor scikit-learn.
"""

from typing import Any

import torch
from torch import Tensor, nn

from drtstudy.learning.distances import BLOCK_ELEMENTS
from drtstudy.learning.kernels import KernelFeatures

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
        rows = max(1, BLOCK_ELEMENTS // self.bias.numel())
        return torch.cat([self._scores(block) for block in kernel.split(rows)])

    def _scores(self, kernel: Tensor) -> Tensor:
        counts = self.owner.bincount(minlength=len(self.bias)).tolist()
        parts = zip(kernel.split(counts, dim=1), self.weight.split(counts), strict=True)
        support = torch.stack([values @ weight for values, weight in parts], dim=1)
        margins = support - support.transpose(1, 2) + self.bias
        itself = torch.eye(len(self.bias), dtype=torch.bool, device=kernel.device)
        worst = margins.masked_fill(itself, torch.inf).amin(dim=2)
        winner = (margins > 0).sum(dim=2).argmax(dim=1, keepdim=True)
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
