"""Learns the prototypes of a nearest-prototype classifier, for a margin that can be certified."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.errors import DivergedError

BATCH_ROWS = 256
LLOYD_STEPS = 10
BELOW_HALF = 0.3  # the slope of the reward under half the cap, so that wrong labels pull little


@dataclass(frozen=True)
class LearnedPrototypes:
    points: Tensor
    labels: Tensor


def margins(x: Tensor, labels: Tensor, prototypes: LearnedPrototypes) -> Tensor:
    """No shorter change gives a row another class. It is negative for a row that has one.

    With w the nearest prototype of its class, it is the least over other classes' prototypes v of
    (‖x − v‖² − ‖x − w‖²) / 2‖v − w‖, the distance to the plane halfway between them.
    """
    points = prototypes.points
    squares = _squares(x, points)  # (rows, prototypes)
    own = labels[:, None] == prototypes.labels
    to_own, nearest_own = squares.masked_fill(~own, torch.inf).min(dim=1)
    gaps = _squares(points[nearest_own], points).clamp_min(1e-12).sqrt()
    to_planes = (squares - to_own[:, None]) / (2 * gaps)
    return to_planes.masked_fill(own, torch.inf).amin(dim=1)


def learn_prototypes(
    x: Tensor, labels: Tensor, per_class: int, cap: float, steps: int, step: float, seed: int
) -> LearnedPrototypes:
    """From k-means in each class, Adam raises the mean margin, of which only `cap` counts.

    `step` is about how far a prototype moves at a time.
    """
    generator = torch.Generator().manual_seed(seed)
    centre = x.mean(dim=0)  # from which single precision keeps the distances
    x = x - centre
    starts = [_means(x[labels == label], per_class, generator) for label in labels.unique()]
    counts = torch.tensor(list(map(len, starts)))
    points = torch.cat(starts).requires_grad_()
    prototypes = LearnedPrototypes(points, labels.unique().repeat_interleave(counts))
    adam = torch.optim.Adam([points], step / x.shape[1] ** 0.5)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, max(steps, 1))
    with torch.enable_grad():
        for _ in range(steps):
            batch = torch.randperm(len(x), generator=generator)[:BATCH_ROWS]
            found = margins(x[batch], labels[batch], prototypes).clamp_max(cap)
            reward = torch.nn.functional.leaky_relu(found - cap / 2, BELOW_HALF)
            adam.zero_grad()
            (-reward.mean()).backward()
            adam.step()
            schedule.step()
    if not points.isfinite().all():
        raise DivergedError("the prototypes are not finite")
    return LearnedPrototypes(points.detach() + centre, prototypes.labels)


def _squares(a: Tensor, b: Tensor) -> Tensor:
    return a.square().sum(dim=1, keepdim=True) + b.square().sum(dim=1) - 2 * a @ b.T


def _means(x: Tensor, count: int, generator: torch.Generator) -> Tensor:
    distinct = x.unique(dim=0)
    means = distinct[torch.randperm(len(distinct), generator=generator)[:count]]
    for _ in range(LLOYD_STEPS):
        nearest = _squares(x, means).argmin(dim=1)
        members = nearest[:, None].expand_as(x)
        means = means.scatter_reduce(0, members, x, "mean", include_self=False)
    return means
