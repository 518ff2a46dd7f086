"""How an embedding generalises and what it does to neighbourhoods, in blocks."""

import torch
from torch import Tensor

from drtstudy.learning.distances import distance_blocks, listed_distances
from drtstudy.learning.neighbourhoods import Neighbours
from drtstudy.learning.objectives.base import Hinge
from drtstudy.learning.pairs import weighted_mean
from drtstudy.learning.tiled.hinge import euclidean_hinge
from drtstudy.measures.neighbours import Points


def hinge_loss(points: Points, hinge: Hinge) -> float:
    """H over all pairs of rows from different groups."""
    if hinge.feature_distance == "euclidean" and len(points.groups.unique()) == len(points):
        rule = hinge.t.positive, hinge.t.negative, hinge.weighting
        return float(euclidean_hinge(points.z.detach(), points.labels, *rule))
    sums, counts = (points.z.new_zeros(2, dtype=torch.float64) for _ in range(2))
    for block, d in distance_blocks(points.z, points.z, hinge.feature_distance):
        counted = points.groups[block, None] != points.groups
        same = points.labels[block, None] == points.labels
        kinds = (same & counted, d - hinge.t.positive), (~same & counted, hinge.t.negative - d)
        for kind, (mask, excess) in enumerate(kinds):
            sums[kind] += excess.relu_().mul_(mask).sum()
            counts[kind] += mask.count_nonzero()
    return float(weighted_mean(sums, counts, hinge.weighting))


def isometry_distortion(z: Tensor, neighbours: Neighbours, kind: str = "euclidean") -> float | None:
    """The mean of |d/s − d⁰| over the mean of d⁰, at the best s. None if that mean is 0."""
    d = listed_distances(z.double(), neighbours.first, neighbours.second, kind)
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


def neighbour_spacing(queries: Points, references: Points) -> float:
    """The median Euclidean distance to the nearest reference of another group, copies aside."""
    nearest = []
    for block, d in distance_blocks(queries.z.double(), references.z.double()):
        other = (queries.groups[block, None] != references.groups) & (d > 1e-6 * d.max())
        nearest.append(d.where(other, torch.inf).amin(dim=1))
    found = torch.cat(nearest)
    return float(found[found.isfinite()].quantile(0.5)) if found.isfinite().any() else 0.0


def with_noise(x: Tensor, length: float, seed: int) -> Tensor:
    """Move each row by `length` in a random direction. The seed alone fixes the directions."""
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(seed), dtype=x.dtype)
    return x + length * torch.nn.functional.normalize(noise)


def largest_change(inputs: Points, z: Tensor, gamma: float, hinge: Hinge) -> float:
    """The theorem's δ: the largest |d − d⁰| over same-class pairs with d⁰ ≤ γ."""
    delta = 0.0
    for label in inputs.labels.unique():
        members = inputs.labels == label
        if int(members.sum()) < 2:
            continue
        x, embedded = inputs.z[members].double(), z[members].double()
        before = distance_blocks(x, x, hinge.input_distance)
        after = distance_blocks(embedded, embedded, hinge.feature_distance)
        groups = inputs.groups[members]
        for (block, d0), (_, d) in zip(before, after, strict=True):
            counted = (d0 <= gamma * (1 + 1e-6)) & (groups[block, None] != groups)
            delta = max(delta, float((d - d0).abs_().mul_(counted).max()))
    return delta


def greedy_cover(x: Tensor, radius: float, distance: str) -> int:
    """How many balls cover the rows when each row not yet covered becomes a centre."""
    covered, centres = torch.zeros(len(x), dtype=torch.bool, device=x.device), 0
    for block, d in distance_blocks(x, x, distance):
        for row, near in zip(block.tolist(), d <= radius, strict=True):
            if not covered[row]:
                covered |= near
                centres += 1
    return centres
