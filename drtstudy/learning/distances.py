"""Euclidean distances whose gradients stay finite when two rows coincide."""

import torch
from torch import Tensor


def squared_distances(z: Tensor) -> Tensor:
    """(n, n) squared distances between the rows of `z`, exactly 0 on the diagonal."""
    # The expansion |a|² + |b|² − 2a·b cancels badly far from the origin.
    z = z - z.detach().mean(dim=0)
    products = z @ z.T
    norms = products.diagonal()
    return (norms[:, None] + norms[None, :] - 2 * products).clamp_min(0)


def root(squared: Tensor) -> Tensor:
    """The square root, with gradient 0 at 0, where duplicate rows put it."""
    # Testing for zero rather than for a positive value lets a NaN through to be noticed.
    zero = squared == 0
    return torch.where(zero, 0.0, torch.where(zero, 1.0, squared).sqrt())


def distances(z: Tensor) -> Tensor:
    return root(squared_distances(z))


def listed_distances(z: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """The distance from each row `first[p]` of `z` to row `second[p]`."""
    return torch.linalg.vector_norm(z.index_select(0, first) - z.index_select(0, second), dim=1)


def mean_distance(z: Tensor) -> Tensor:
    """The mean over pairs of different rows."""
    return distances(z).sum() / max(len(z) * (len(z) - 1), 1)
