"""MCML's divergence, a block of rows at a time."""

from functools import partial

import torch
from torch import Tensor

from drtstudy.learning.distances import squared_distances
from drtstudy.learning.pairs import collapse_divergence
from drtstudy.learning.tiled.gradient import with_gradient
from drtstudy.learning.tiled.layout import ClassSizes, spans, tiles_for
from drtstudy.learning.tiled.pair_gradient import PairGradient

LEAST_ROWS = 128  # of a block; thinner products wait for memory
FAINTEST = -50.0  # exp of less adds nothing to a sum of 1, and subnormal numbers are very slow


def euclidean_collapse(z: Tensor, labels: Tensor) -> Tensor:
    """`collapse_divergence` of the squared Euclidean distances between the rows of `z`."""
    return with_gradient(
        z, partial(_collapse, labels), lambda z: collapse_divergence(squared_distances(z), labels)
    )


def _collapse(labels: Tensor, z: Tensor, differentiate: bool) -> tuple[Tensor, Tensor | None]:
    """KLᵢ = (mean of dᵢⱼ² over the m classmates) + log Σⱼ exp(−dᵢⱼ²) − log m, with weight wᵢ.

    Over a class, the first terms add up to 2(m + 1)/m · Σᵢ |zᵢ − μ|², which needs no pairs.
    The second has the gradient −2 Σⱼ (sᵢⱼ + sⱼᵢ)(zᵢ − zⱼ), where sᵢⱼ = wᵢ·p(j|i).
    """
    n = len(z)
    classes = ClassSizes.of(labels)
    numbers = classes.numbers
    sizes = classes.sizes
    counted = (sizes > 1).to(z.dtype)[:, None]
    w = counted / counted.sum().clamp_min(1)
    m = (sizes - 1).clamp_min(1).to(z.dtype)[:, None]
    points = PairGradient.of(z)
    log_sums = torch.empty_like(w)

    parts = spans(n, max(LEAST_ROWS, tiles_for(z.device).elements // n))
    buffer = z.new_empty(parts[0].stop, n)
    for part in parts:
        rows = points.take(part)
        d = rows.squared_distances(points, out=buffer[: part.stop - part.start])
        d.diagonal(part.start).fill_(torch.inf)
        least = d.amin(dim=1, keepdim=True)
        odds = torch.sub(least, d, out=d).clamp_min_(FAINTEST).exp_()
        total = odds.sum(dim=1, keepdim=True)
        log_sums[part] = total.log() - least
        if differentiate:
            s = odds.mul_(w[part] / total)
            rows.pull(s, points)
            points.pull(s.T, rows)

    class_sums = z.new_zeros(z.shape).index_add_(0, numbers, points.centred)
    offsets = points.centred - class_sums.index_select(0, numbers) / sizes[:, None]  # zᵢ − μ
    stiffness = 2 * w * (m + 1) / m
    within = stiffness * offsets.square().sum(dim=1, keepdim=True)
    loss = (within + w * (log_sums - m.log())).sum().clamp_min(0)  # against rounding
    return loss, offsets.mul_(stiffness).sub_(points.pulled()).mul_(2) if differentiate else None
