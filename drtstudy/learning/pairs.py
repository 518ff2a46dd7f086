"""Losses over all pairs of a batch. No shape depends on the data, so no step waits on a device."""

from typing import Literal

import torch
from torch import Tensor

Weighting = Literal["uniform", "balanced"]


def pair_masks(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Mark which pairs of rows share a class, and which do not.

    Parameters
    ----------
    labels : Tensor of shape (n,)
        The class of each row.

    Returns
    -------
    same : Tensor of shape (n, n)
        True where two different rows are of one class, and so False on the diagonal.
    different : Tensor of shape (n, n)
        True where two rows are of different classes.

    Examples
    --------
    >>> import torch
    >>> from drtstudy.plugins import pair_masks
    >>> same, different = pair_masks(torch.tensor([0, 0, 1]))
    >>> same.int().tolist()
    [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    >>> different.int().tolist()
    [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    """
    same = labels[:, None] == labels[None, :]
    return same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device), ~same


def pair_weights(
    same: int | Tensor, others: int | Tensor, weighting: Weighting
) -> tuple[float | Tensor, float | Tensor]:
    """The weight in the mean of a same-class pair and of another, from the count of each kind."""
    if weighting not in ("uniform", "balanced"):
        raise ValueError(f"pair_weighting is {weighting!r}; it must be 'uniform' or 'balanced'")
    # A kind of pair that the batch lacks adds 0, so the other keeps its weight of one half.
    counts = [same + others] * 2 if weighting == "uniform" else [2 * same, 2 * others]
    first, second = (1 / (n.clamp_min(1) if isinstance(n, Tensor) else max(n, 1)) for n in counts)
    return first, second


def weighted_mean(sums: Tensor, counts: Tensor, weighting: Weighting) -> Tensor:
    """From the sums and counts of the same-class pairs and of the others."""
    same, others = counts.to(torch.promote_types(sums.dtype, torch.float32))
    w_same, w_other = pair_weights(same, others, weighting)
    return sums[0] * w_same + sums[1] * w_other


def pair_mean(
    if_same: Tensor, if_different: Tensor, labels: Tensor, weighting: Weighting
) -> Tensor:
    """The mean over i ≠ j of whichever of two (n, n) costs applies."""
    positive, negative = pair_masks(labels)
    sums = torch.stack([(if_same * positive).sum(), (if_different * negative).sum()])
    return weighted_mean(sums, torch.stack([positive.sum(), negative.sum()]), weighting)


def pair_hinge(
    d: Tensor, labels: Tensor, t_pos: float, t_neg: float, weighting: Weighting
) -> Tensor:
    """The mean over i ≠ j of max(0, ℓᵢⱼ·(dᵢⱼ − t(ℓᵢⱼ))), for an (n, n) matrix `d`."""
    return pair_mean((d - t_pos).relu(), (t_neg - d).relu(), labels, weighting)


def collapse_divergence(squared: Tensor, labels: Tensor) -> Tensor:
    """The mean of KL(p₀(·|i) ‖ p(·|i)) over the rows i that have a classmate.

    p(j|i) ∝ exp(−dᵢⱼ²) over j ≠ i, and p₀(·|i) is uniform on the m classmates of i, so
    KL = (mean of dᵢⱼ² over the classmates) + log Σⱼ exp(−dᵢⱼ²) − log m.
    """
    positive, negative = pair_masks(labels)
    classmates = positive.sum(dim=1)  # (n,)
    m = classmates.clamp_min(1).to(squared.dtype)
    # The lowest finite number stands for −∞, which would give a batch of one row a NaN gradient.
    logits = torch.where(positive | negative, -squared, torch.finfo(squared.dtype).min)
    divergence = (squared * positive).sum(dim=1) / m + logits.logsumexp(dim=1) - m.log()
    counted = classmates > 0
    return (divergence * counted).sum() / counted.sum().clamp_min(1)
