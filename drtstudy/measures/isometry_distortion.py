"""How far an embedding is from keeping the distances of same-class neighbours, up to scale."""

from __future__ import annotations

from drtstudy.lazy import Tensor, learning, torch
from drtstudy.measures.base import Measure, Score
from drtstudy.measures.evaluation import Evaluation


class IsometryDistortion(Measure):
    title = "isometry distortion"
    heading = "distortion"
    sign = -1
    share = alone = False
    on_pairs = True

    def score(self, on: Evaluation) -> Score:
        hinge, distance = on.hinge, on.model.distance
        between_inputs = (
            hinge.input_distance if hinge and hinge.feature_distance == distance else distance
        )
        return Score(isometry_distortion(on.subset_z, on.pool.neighbours(between_inputs), distance))


def isometry_distortion(
    z: Tensor, neighbours: learning.Neighbours, kind: str = "euclidean"
) -> float | None:
    """The mean of |d/s − d⁰| over the mean of d⁰, at the best s. None if that mean is 0."""
    d = learning.listed_distances(z.double(), neighbours.first, neighbours.second, kind)
    d0 = neighbours.distance
    if not d0.sum() > 0:
        return None
    if not (apart := d > 0).any():
        return 1.0
    # Σ|a·d − d⁰| = Σ d·|a − d⁰/d| is least at the median of d⁰/d weighted by d.
    ratios, order = (d0[apart] / d[apart]).sort(stable=True)
    weight = d[apart][order].cumsum(0)
    best = ratios[torch.searchsorted(weight, weight[-1] / 2)]
    return float((best * d - d0).abs().sum() / d0.sum())
