"""Layers that start as the identity, or as near to it as their width allows."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Reduction(nn.Linear):
    """It starts as the projection onto the training sample's principal axes."""

    def __init__(self, width: int, dim: int) -> None:
        super().__init__(width, dim, bias=False)

    @torch.no_grad()
    def start_from(self, x: Tensor) -> None:
        """Any further rows keep their random weights."""
        axes = torch.linalg.svd(x - x.mean(dim=0), full_matrices=False).Vh[: self.out_features]
        self.weight[: len(axes)] = axes


def to_dim(width: int, dim: int) -> nn.Module:
    return nn.Identity() if dim == width else Reduction(width, dim)


class Residual(nn.Module):
    """x + g(x), where g starts at 0. Weight decay then draws it towards the identity."""

    def __init__(self, width: int, hidden: Sequence[int], dim: int, dropout: float) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, units in zip([width, *hidden], hidden, strict=False):
            layers += [nn.Linear(inputs, units), nn.ReLU(), nn.Dropout(dropout)]
        last = nn.Linear(hidden[-1], width, bias=False)
        nn.init.zeros_(last.weight)
        self.change = nn.Sequential(*layers, last)
        self.out = to_dim(width, dim)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(x + self.change(x))
