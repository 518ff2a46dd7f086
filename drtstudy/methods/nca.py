"""Neighbourhood components analysis, by scikit-learn."""

from __future__ import annotations

from dataclasses import dataclass

from drtstudy.lazy import Tensor, learning, torch
from drtstudy.methods.solver import MAX_ROWS, SolverMethod
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range


@dataclass(frozen=True)
class Nca(SolverMethod):
    needs_classmates = True

    max_iterations: int = setting(
        50, search=Range(2, 100, log=True), at_least=1, doc="Stopping early is its regulariser."
    )
    init_distance: float = setting(
        4.0,
        search=Range(1.0, 16.0, log=True),
        above=0,
        doc="Mean distance of the principal components that it starts from.",
    )

    @property
    def max_rows(self) -> float:
        return MAX_ROWS

    def solve(self, x: Tensor, labels: Tensor, dim: int | None = None) -> learning.Projection:
        from sklearn.neighbors import NeighborhoodComponentsAnalysis

        span = learning.span_of(x)
        start = torch.eye(span.points.shape[1], dtype=torch.float64)[:dim]
        start *= self.init_distance / learning.mean_distance(span.points @ start.T)
        found = NeighborhoodComponentsAnalysis(init=start.numpy(), max_iter=self.max_iterations)
        found.fit(span.points.numpy(), labels.numpy())
        report = learning.Curves(facts={"iterations": float(found.n_iter_)})
        return learning.Projection(span.axes @ torch.tensor(found.components_.T.copy()), report)
