"""The DRT paper's theorem: a map that changes distances by at most δ within regions of
diameter γ is (K, 2(γ + δ))-robust."""

from __future__ import annotations

from drtstudy.lazy import Tensor, learning, np
from drtstudy.learning.objective import Hinge
from drtstudy.measures.base import Measure, Score
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.pool import Pool


class _Quantity(Measure):
    sign = -1
    share = alone = is_target = False
    symbol: str

    def score(self, on: Evaluation) -> Score:
        hinge = on.hinge
        if not (hinge and (regions := on.train.pool.once(_regions, hinge.input_distance))):
            return Score()
        gamma, k = regions
        delta = max(pool.once(_delta, gamma, hinge) for pool in (on, on.train))
        return Score({"γ": gamma, "δ": delta, "K": float(k), "ε": 2 * (gamma + delta)}[self.symbol])


class Gamma(_Quantity):
    symbol = "γ"


class Delta(_Quantity):
    symbol = "δ"


class K(_Quantity):
    symbol = "K"


class Epsilon(_Quantity):
    symbol = "ε"


def _regions(pool: Pool, distance: str) -> tuple[float, int] | None:
    """γ, the longest pair of NB, and K = classes × N(γ/2)."""
    if not len(lengths := pool.neighbours(distance).distance):
        return None
    gamma = float(lengths.max())
    cover = greedy_cover(pool.inputs.z[pool.subset], gamma / 2, distance)
    return gamma, len(np.unique(pool.labels)) * cover


def _delta(on: Evaluation, gamma: float, hinge: Hinge) -> float:
    return largest_change(on.pool.inputs.take(on.pool.subset), on.subset_z, gamma, hinge)


def largest_change(inputs: learning.Points, z: Tensor, gamma: float, hinge: Hinge) -> float:
    """The theorem's δ: the largest |d − d⁰| over same-class pairs with d⁰ ≤ γ."""
    delta = 0.0
    for members in learning.whole_classes(inputs.labels):
        x, embedded = inputs.z[members].double(), z[members].double()
        before = learning.distance_blocks(x, x, hinge.input_distance)
        after = learning.distance_blocks(embedded, embedded, hinge.feature_distance)
        labels, groups = inputs.labels[members], inputs.groups[members]
        for (block, d0), (_, d) in zip(before, after, strict=True):
            counted = (d0 <= gamma * (1 + 1e-6)) & learning.classmates(block, labels, groups)
            delta = max(delta, float((d - d0).abs_().mul_(counted).max()))
    return delta


def greedy_cover(x: Tensor, radius: float, distance: str) -> int:
    """How many balls cover the rows when each row not yet covered becomes a centre."""
    covered, centres = np.zeros(len(x), dtype=bool), 0
    for block, d in learning.distance_blocks(x, x, distance):
        for row, near in zip(block.tolist(), (d <= radius).cpu().numpy(), strict=True):
            if not covered[row]:
                covered |= near
                centres += 1
    return centres
