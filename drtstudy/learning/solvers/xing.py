"""Xing, Ng, Jordan and Russell, "Distance Metric Learning, with Application to Clustering with
Side-Information"."""

from torch import Tensor

from drtstudy.learning.distances import distances, root
from drtstudy.learning.pairs import pair_masks
from drtstudy.learning.solvers.projection import Projection, span_of
from drtstudy.learning.solvers.semidefinite import minimise
from drtstudy.study.objectives import XingSettings


def solve(x: Tensor, labels: Tensor, settings: XingSettings, dim: int | None = None) -> Projection:
    """Minimise the mean within-class d² while the mean between-class d stays at least 1.

    Both sides only scale when A does, so minimising within − log(between) gives that A up to a
    factor, and leaves no constraint but A ⪰ 0.
    """
    positive, negative = pair_masks(labels)
    # Means as weighted sums, since picking the pairs out costs more than all the rest.
    within, between = (mask.double() / mask.sum().clamp_min(1) for mask in (positive, negative))

    def loss(squared: Tensor) -> dict[str, Tensor]:
        return {
            "within": (within * squared).sum(),
            "between": -(between * root(squared)).sum().log(),
        }

    components, curves = minimise(span_of(x), loss, settings.penalty, settings)
    return Projection(components / distances(x.double() @ components)[negative].mean(), curves)
