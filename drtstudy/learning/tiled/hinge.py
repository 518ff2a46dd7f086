"""The pair hinge of DRT and DML, over the upper triangle of the pairs."""

from functools import cache, partial
from itertools import combinations_with_replacement

import torch
from torch import Tensor

from drtstudy.learning.distances import distances, squared_distances
from drtstudy.learning.pairs import Weighting, pair_hinge, pair_weights
from drtstudy.learning.tiled.gradient import with_gradient
from drtstudy.learning.tiled.layout import Factored, class_numbers, spans, tiles_for


def euclidean_hinge(
    z: Tensor,
    labels: Tensor,
    t_pos: float,
    t_neg: float,
    weighting: Weighting,
    squared: bool = False,
) -> Tensor:
    """The mean over i ≠ j of max(0, ℓᵢⱼ·(dᵢⱼ − t(ℓᵢⱼ))). With `squared`, d is |zᵢ − zⱼ|²."""

    def plain(z: Tensor) -> Tensor:
        d = squared_distances(z) if squared else distances(z)
        return pair_hinge(d, labels, t_pos, t_neg, weighting)

    if isinstance(t_pos, Tensor) or isinstance(t_neg, Tensor):  # they may be learned too
        return plain(z)
    return with_gradient(z, partial(_hinge, labels, t_pos, t_neg, weighting, squared), plain)


def _hinge(
    labels: Tensor,
    t_pos: float,
    t_neg: float,
    weighting: Weighting,
    squared: bool,
    z: Tensor,
    gradient: Tensor | None,
) -> Tensor:
    """With wᵢⱼ the pair's signed weight where its hinge is active, and else 0,

    ∂H/∂zᵢ = 2 Σⱼ sᵢⱼ (zᵢ − zⱼ),  where sᵢⱼ = wᵢⱼ / dᵢⱼ, or 2wᵢⱼ if the distances are squared.
    """
    n, (numbers, sizes) = len(z), class_numbers(labels)
    same_pairs = sizes.sum()
    counts = torch.stack([same_pairs - n, n * n - same_pairs])
    w_pos, w_neg = pair_weights(counts, weighting, z.dtype)
    # As rows rather than single numbers, since only then is `lerp` vectorised.
    w_ends = torch.stack([-w_neg, w_pos])[:, None].repeat(1, n)
    t_ends = torch.stack([z.new_full((n,), t_neg), z.new_full((n,), t_pos)])
    points, classes = Factored.of(z), numbers.to(z.dtype)
    by_span = [
        (points[part], classes[part], w_ends[:, part].unbind(), t_ends[:, part].unbind())
        for part in spans(n, tiles_for(z.device).side)
    ]

    @cache
    def buffers(height: int, width: int) -> tuple[Tensor, ...]:
        return z.new_empty(3, height, width).unbind()

    sums = [z.new_zeros(())]
    for first, second in combinations_with_replacement(by_span, 2):
        (rows, row_classes, _, _), (columns, column_classes, weights, thresholds) = first, second
        d, w, cost = buffers(len(row_classes), len(column_classes))
        rows.squared_distances(columns, out=d).clamp_min_(0)
        if not squared:
            d.sqrt_()
        same = torch.eq(row_classes[:, None], column_classes, out=w)
        torch.sub(d, torch.lerp(*thresholds, same, out=cost), out=cost)  # d − t(ℓ)
        torch.lerp(*weights, same, out=w)  # ℓ times the pair's weight
        if rows is columns:
            w.fill_diagonal_(0)
        sums += [cost.mul_(w).relu_().sum()] * (1 if rows is columns else 2)
        if gradient is None:
            continue
        s = w.mul_(cost.sign_())
        if not squared:  # duplicate rows have no direction between them
            s.div_(d).nan_to_num_(0, 0, 0)
        rows.pull(s, columns)
        if rows is not columns:
            columns.pull(s.T, rows)
    if gradient is not None:
        gradient.add_(points.pulled(), alpha=4 if squared else 2)
    return torch.stack(sums).sum()
