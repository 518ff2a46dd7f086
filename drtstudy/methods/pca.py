"""Principal component analysis, which ignores the labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from drtstudy.lazy import Tensor, learning
from drtstudy.methods.solver import SolverMethod
from drtstudy.settings.declare import Condition, setting
from drtstudy.settings.forms import Range


@dataclass(frozen=True)
class Pca(SolverMethod):
    uses_labels = False
    only_when: ClassVar[dict[str, Condition]] = {"variance": ("dim", "auto")}

    variance: float = setting(
        0.95, search=Range(0.6, 1.0), above=0, at_most=1, doc="Share of the variance to keep."
    )

    def solve(self, x: Tensor, labels: Tensor, dim: int | None = None) -> learning.Projection:
        span = learning.span_of(x)
        if dim is None:
            before = (span.variance.cumsum(0) - span.variance) / span.variance.sum()
            return learning.Projection(span.axes[:, before < self.variance])
        return learning.Projection(span.axes)
