"""MCML's divergence, a block of rows at a time."""

from functools import partial

import torch
from torch import Tensor

from drtstudy.learning.distances import squared_distances
from drtstudy.learning.pairs import collapse_divergence
from drtstudy.learning.tiled.gradient import with_gradient
from drtstudy.learning.tiled.layout import Factored, class_numbers, spans, tiles_for

LEAST_ROWS = 128  # of a block; thinner products wait for memory
FAINTEST = -50.0  # exp of less adds nothing to a sum of 1, and subnormal numbers are very slow


def euclidean_collapse(z: Tensor, labels: Tensor) -> Tensor:
    """`collapse_divergence` of the squared Euclidean distances between the rows of `z`."""
    return with_gradient(
        z, partial(_collapse, labels), lambda z: collapse_divergence(squared_distances(z), labels)
    )


def _collapse(labels: Tensor, z: Tensor, gradient: Tensor | None) -> Tensor:
    """KLᵢ = (mean of dᵢⱼ² over the m classmates) + log Σⱼ exp(−dᵢⱼ²) − log m, with weight wᵢ.

    Over a class, the first terms add up to 2(m + 1)/m · Σᵢ |zᵢ − μ|², which needs no pairs.
    The second has the gradient −2 Σⱼ (sᵢⱼ + sⱼᵢ)(zᵢ − zⱼ), where sᵢⱼ = wᵢ·p(j|i).
    """
    if (n := len(z)) < 2:
        return 0 * z.sum()
    numbers, sizes = class_numbers(labels)
    counted = (sizes > 1).to(z.dtype)[:, None]
    w, m = counted / counted.sum().clamp_min(1), (sizes - 1).clamp_min(1).to(z.dtype)[:, None]
    points, log_sums = Factored.of(z), torch.empty_like(w)

    parts = spans(n, max(LEAST_ROWS, tiles_for(z.device).elements // n))
    buffer = z.new_empty(parts[0].stop, n)
    for part in parts:
        rows = points[part]
        d = rows.squared_distances(points, out=buffer[: part.stop - part.start])
        d.diagonal(part.start).fill_(torch.inf)
        least = d.amin(dim=1, keepdim=True)
        odds = torch.sub(least, d, out=d).clamp_min_(FAINTEST).exp_()
        total = odds.sum(dim=1, keepdim=True)
        log_sums[part] = total.log() - least
        if gradient is not None:
            s = odds.mul_(w[part] / total)
            rows.pull(s, points)
            points.pull(s.T, rows)

    class_sums = z.new_zeros(z.shape).index_add_(0, numbers, points.centred)
    offsets = points.centred - class_sums.index_select(0, numbers) / sizes[:, None]  # zᵢ − μ
    stiffness = 2 * w * (m + 1) / m
    if gradient is not None:
        gradient.addcmul_(stiffness, offsets).sub_(points.pulled()).mul_(2)
    within = stiffness * offsets.square().sum(dim=1, keepdim=True)
    return (within + w * (log_sums - m.log())).sum()
