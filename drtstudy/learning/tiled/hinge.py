"""The pair hinge of DRT and DML, over the upper triangle of the pairs."""

from functools import partial
from itertools import combinations_with_replacement

import torch
from torch import Tensor

from drtstudy.learning.distances import distances, squared_distances
from drtstudy.learning.pairs import Weighting, pair_hinge, pair_weights
from drtstudy.learning.tiled.gradient import with_gradient
from drtstudy.learning.tiled.layout import ClassSizes, spans, tiles_for
from drtstudy.learning.tiled.pair_gradient import PairGradient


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
        return with_gradient(z, None, plain)
    return with_gradient(z, partial(_hinge, labels, t_pos, t_neg, weighting, squared), plain)


def _hinge(
    labels: Tensor,
    t_pos: float,
    t_neg: float,
    weighting: Weighting,
    squared: bool,
    z: Tensor,
    differentiate: bool,
) -> tuple[Tensor, Tensor | None]:
    """With wᵢⱼ = ℓᵢⱼ times the pair's weight where its hinge is active, and else 0,

    ∂H/∂zᵢ = 2 Σⱼ sᵢⱼ·(zᵢ − zⱼ), where sᵢⱼ = wᵢⱼ / dᵢⱼ, or 2wᵢⱼ if the distances are squared.
    """
    n = len(z)
    classes = ClassSizes.of(labels)
    w_pos, w_neg = pair_weights(classes.same_pairs - n, n * n - classes.same_pairs, weighting)
    tile = _Tile(z, t_pos, t_neg, w_pos / w_neg)
    parts = spans(n, tiles_for(z.device).side)
    # In the order of their classes, most tiles hold no same-class pair, and need no mask.
    order = classes.order() if len(parts) > 2 else None
    points = PairGradient.of(z, order)
    numbers = classes.numbers.to(z.dtype)
    if order is not None:
        numbers = numbers[order]
    by_span = [(points.take(part), numbers[part]) for part in parts]
    limits = [(float(own[0]), float(own[-1])) for _, own in by_span if order is not None]

    sums = []
    for i, j in combinations_with_replacement(range(len(by_span)), 2):
        rows, row_numbers = by_span[i]
        columns, column_numbers = by_span[j]
        d = tile.distances(rows, columns, squared)
        if limits and limits[i][1] < limits[j][0]:
            total, s = tile.of_different_classes(d)
        else:
            total, s = tile.of_any_classes(d, row_numbers, column_numbers, diagonal=i == j)
        sums += [total] if i == j else [total, total]
        if differentiate:
            if not squared:  # duplicate rows have no direction between them
                s.div_(d).nan_to_num_(0, 0, 0)
            rows.pull(s, columns)
            if i != j:
                columns.pull(s.T, rows)
    loss = w_neg * (torch.stack(sums).sum() if len(sums) > 1 else sums[0])
    if not differentiate:
        return loss, None
    gradient = points.pulled().mul_((4 if squared else 2) * w_neg)
    return loss, gradient if order is None else gradient.index_select(0, order.argsort())


class _Tile:
    """Gives a tile's summed hinges and its wᵢⱼ, both in units of a different-class pair's weight.

    Every tile of one shape works in the same memory, which therefore stays in the cache.
    """

    def __init__(self, like: Tensor, t_pos: float, t_neg: float, w_same: float | Tensor) -> None:
        self.like = like
        self.t_neg = t_neg
        self.constants = (t_neg, t_pos, -1, w_same)
        self._buffers: dict[tuple[int, ...], tuple[Tensor, ...]] = {}
        self._as_rows: dict[int, list[Tensor]] = {}

    def distances(self, rows: PairGradient, columns: PairGradient, squared: bool) -> Tensor:
        shape = len(rows.norms), len(columns.norms)
        if shape not in self._buffers:
            self._buffers[shape] = self.like.new_empty(3, *shape).unbind()
        d = rows.squared_distances(columns, out=self._buffers[shape][0]).clamp_min_(0)
        return d if squared else d.sqrt_()

    def of_different_classes(self, d: Tensor) -> tuple[Tensor, Tensor]:
        shortfall = torch.sub(d, self.t_neg, out=self._buffers[d.shape][1]).clamp_max_(0)
        return -shortfall.sum(), shortfall.sign_()

    def of_any_classes(
        self, d: Tensor, rows: Tensor, columns: Tensor, diagonal: bool
    ) -> tuple[Tensor, Tensor]:
        _, excess, w = self._buffers[d.shape]
        width = d.shape[1]
        if width not in self._as_rows:  # only then is lerp vectorised
            self._as_rows[width] = [d.new_empty(width).fill_(value) for value in self.constants]
        t_other, t_same, w_other, w_same = self._as_rows[width]
        same = torch.eq(rows.unsqueeze(1), columns, out=w)
        torch.sub(d, torch.lerp(t_other, t_same, same, out=excess), out=excess)  # d − t(ℓ)
        torch.lerp(w_other, w_same, same, out=w)
        if diagonal:
            w.diagonal().zero_()
        return excess.mul_(w).relu_().sum(), w.mul_(excess.sign_())
