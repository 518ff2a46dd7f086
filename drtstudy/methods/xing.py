"""Xing, Ng, Jordan and Russell, "Distance Metric Learning, with Application to Clustering with
Side-Information"."""

from __future__ import annotations

from dataclasses import dataclass

from drtstudy.lazy import Tensor, learning
from drtstudy.methods.solver import PENALTY, IterativeMethod
from drtstudy.settings.declare import setting


@dataclass(frozen=True)
class Xing(IterativeMethod):
    penalty: float = setting(
        0.0,
        at_least=0,
        doc=f"{PENALTY} The paper has none; search it when features outnumber rows.",
    )

    def solve(self, x: Tensor, labels: Tensor, dim: int | None = None) -> learning.Projection:
        """Minimise the mean within-class d² while the mean between-class d stays at least 1.

        Both sides only scale when A does, so minimising within − log(between) gives that A up to a
        factor, and leaves no constraint but A ⪰ 0.
        """
        positive, negative = learning.pair_masks(labels)
        # Means as weighted sums, since picking the pairs out costs more than all the rest.
        within, between = (mask.double() / mask.sum().clamp_min(1) for mask in (positive, negative))

        def loss(squared: Tensor) -> dict[str, Tensor]:
            return {
                "within": (within * squared).sum(),
                "between": -(between * learning.root(squared)).sum().log(),
            }

        span, stop = learning.span_of(x), (self.max_iterations, self.stop_below)
        components, curves = learning.minimise(span, loss, self.penalty, *stop)
        apart = learning.distance_matrix(x.double() @ components)[negative].mean()
        return learning.Projection(components / apart, curves)
