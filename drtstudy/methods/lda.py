"""Linear discriminant analysis, by scikit-learn."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

from drtstudy.lazy import Tensor, learning, torch
from drtstudy.methods.solver import SolverMethod
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range


@dataclass(frozen=True)
class Lda(SolverMethod):
    needs_classmates = True
    quick = True

    shrinkage: float = setting(
        0.1,
        search=Range(1e-3, 1.0, log=True),
        at_least=0,
        at_most=1,
        doc="Moves the within-class covariance towards a sphere. 0 is Fisher's LDA.",
    )

    def dim_limits(self, rows: int, classes: int, features: int) -> dict[str, int]:
        own = {f"LDA on {classes} classes gives": classes - 1}
        return super().dim_limits(rows, classes, features) | own

    def solve(self, x: Tensor, labels: Tensor, dim: int | None = None) -> learning.Projection:
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        span = learning.span_of(x)
        # Only the SVD solver copes with a singular covariance, and only the other one shrinks.
        options = {"solver": "eigen", "shrinkage": self.shrinkage} if self.shrinkage else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Only one sample")
            found = LinearDiscriminantAnalysis(**options).fit(span.points.numpy(), labels.numpy())
        directions = torch.tensor(found.scalings_[:, : int(labels.max())].copy())
        return learning.Projection(span.axes @ directions)
