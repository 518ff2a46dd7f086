"""The DRT paper's R_emp and R: the trained hinge on training pairs and on held-out pairs."""

from __future__ import annotations

from drtstudy.lazy import learning, torch
from drtstudy.learning.objective import Hinge
from drtstudy.measures.base import Measure, Score
from drtstudy.measures.evaluation import Evaluation


class _Loss(Measure):
    sign = -1
    share = alone = is_target = False
    in_units_of_t = True

    def value(self, empirical: float, expected: float) -> float:
        raise NotImplementedError

    def score(self, on: Evaluation) -> Score:
        if not (hinge := on.hinge):
            return Score()
        return Score(self.value(on.train.once(_loss, hinge), on.once(_loss, hinge)))


class EmpiricalLoss(_Loss):
    title = heading = "R_emp"

    def value(self, empirical: float, expected: float) -> float:
        return empirical


class ExpectedLoss(_Loss):
    title = "R"

    def value(self, empirical: float, expected: float) -> float:
        return expected


class GeneralizationError(_Loss):
    title = heading = "R − R_emp"
    signed = True

    def value(self, empirical: float, expected: float) -> float:
        return expected - empirical


def _loss(on: Evaluation, hinge: Hinge) -> float:
    return hinge_loss(on.pool.inputs.take(on.pool.subset).moved_to(on.subset_z), hinge)


def hinge_loss(points: learning.Points, hinge: Hinge) -> float:
    """H over all pairs of rows from different groups."""
    if hinge.feature_distance == "euclidean" and len(points.groups.unique()) == len(points):
        rule = hinge.t.positive, hinge.t.negative, hinge.weighting
        return float(learning.euclidean_hinge(points.z.detach(), points.labels, *rule))
    sums, counts = (points.z.new_zeros(2, dtype=torch.float64) for _ in range(2))
    for block, d in learning.distance_blocks(points.z, points.z, hinge.feature_distance):
        counted = points.groups[block, None] != points.groups
        same = points.labels[block, None] == points.labels
        kinds = (same & counted, d - hinge.t.positive), (~same & counted, hinge.t.negative - d)
        for kind, (mask, excess) in enumerate(kinds):
            sums[kind] += excess.relu_().mul_(mask).sum()
            counts[kind] += mask.count_nonzero()
    return float(learning.weighted_mean(sums, counts, hinge.weighting))
