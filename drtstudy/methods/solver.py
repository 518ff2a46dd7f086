"""The bases of the methods that solve for a projection, without a network."""

from __future__ import annotations

from dataclasses import dataclass

from drtstudy.lazy import Tensor, learning
from drtstudy.methods.base import Method, Task
from drtstudy.settings.declare import setting

MAX_ROWS = 5000  # for a solver that holds several rows × rows matrices
PENALTY = "Weight in the loss of the learned metric's trace, which shrinks it."


@dataclass(frozen=True)
class SolverMethod(Method):
    @property
    def solves_each_dim(self) -> bool:
        """False where one solution serves every dimension, by keeping its leading components."""
        return True

    def dim_limits(self, rows: int, classes: int, features: int) -> dict[str, int]:
        return {f"{rows} training rows span": rows - 1, "the input has": features}

    def solve(self, x: Tensor, labels: Tensor, dim: int | None = None) -> learning.Projection:
        """It must draw nothing at random, since trials with the same rows share the solution."""
        raise NotImplementedError

    def fit(self, task: Task) -> learning.Fit:
        x, labels, dim = task.sample.inputs, task.sample.labels, task.config.dim
        key = self, dim if self.solves_each_dim else None
        return task.cached(key, lambda: self.solve(x, labels, dim)).as_fit(x.shape[1], dim)


@dataclass(frozen=True)
class IterativeMethod(SolverMethod):
    needs_classmates = True

    max_iterations: int = setting(1000, at_least=1, doc="The solver stops after this many.")
    stop_below: float = setting(
        1e-5, at_least=0, doc="It has converged once ten iterations lower the loss by less."
    )

    @property
    def solves_each_dim(self) -> bool:
        return False

    @property
    def max_rows(self) -> float:
        return MAX_ROWS
