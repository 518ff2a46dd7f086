"""Losses over all pairs of a batch. No shape depends on the data, so no step waits on a device."""

from typing import Literal

import torch
from torch import Tensor

from drtstudy.learning.distances import squared_distances

Weighting = Literal["uniform", "balanced"]


def pair_masks(labels: Tensor) -> tuple[Tensor, Tensor]:
    """(n, n) masks of the same-class pairs i ≠ j, and of the different-class pairs."""
    same = labels[:, None] == labels[None, :]
    return same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device), ~same


def pair_hinge(
    d: Tensor, labels: Tensor, t_pos: Tensor | float, t_neg: Tensor | float, weighting: Weighting
) -> Tensor:
    """The mean over i ≠ j of max(0, ℓᵢⱼ·(dᵢⱼ − t(ℓᵢⱼ))), for an (n, n) matrix `d`."""
    positive, negative = pair_masks(labels)
    sums = torch.stack(
        [((d - t_pos).relu() * positive).sum(), ((t_neg - d).relu() * negative).sum()]
    )
    counts = torch.stack([positive.sum(), negative.sum()])
    if weighting == "uniform":
        return sums.sum() / counts.sum().clamp_min(1)
    if weighting == "balanced":
        # A kind of pair that the batch lacks adds 0, so the other keeps its weight of one half.
        return (sums / counts.clamp_min(1)).mean()
    raise ValueError(f"pair_weighting is {weighting!r}; it must be 'uniform' or 'balanced'")


def collapse_divergence(z: Tensor, labels: Tensor) -> Tensor:
    """The mean of KL(p₀(·|i) ‖ p(·|i)) over the rows i that have a classmate.

    p(j|i) ∝ exp(−dᵢⱼ²) over j ≠ i, and p₀(·|i) is uniform on the m classmates of i, so
    KL = (mean of dᵢⱼ² over the classmates) + log Σⱼ exp(−dᵢⱼ²) − log m.
    """
    positive, negative = pair_masks(labels)
    squared = squared_distances(z)
    classmates = positive.sum(dim=1)  # (n,)
    m = classmates.clamp_min(1).to(z.dtype)
    # The lowest finite number stands for −∞, which would give a batch of one row a NaN gradient.
    logits = torch.where(positive | negative, -squared, torch.finfo(z.dtype).min)
    divergence = (squared * positive).sum(dim=1) / m + logits.logsumexp(dim=1) - m.log()
    counted = classmates > 0
    return (divergence * counted).sum() / counted.sum().clamp_min(1)
