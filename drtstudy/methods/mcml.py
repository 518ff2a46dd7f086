"""MCML: Globerson and Roweis, "Metric Learning by Collapsing Classes"."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from drtstudy.lazy import Tensor, learning, torch
from drtstudy.learning.objective import PackingObjective
from drtstudy.methods.base import Task
from drtstudy.methods.network import INIT_DISTANCE, NetworkMethod
from drtstudy.methods.solver import MAX_ROWS, PENALTY, IterativeMethod, SolverMethod
from drtstudy.settings.declare import Condition, setting
from drtstudy.settings.forms import Range

_SOLVED, _KERNEL = ("form", "convex", "kernel", "nonconvex"), ("form", "kernel")


@dataclass(frozen=True)
class Mcml(NetworkMethod, IterativeMethod):
    network_when = ("form", "deep")
    only_when: ClassVar[dict[str, Condition]] = {
        "max_iterations": _SOLVED,
        "stop_below": _SOLVED,
        "isometry": ("form", "deep"),
    }

    form: Literal["deep", "convex", "kernel", "nonconvex"] = setting(
        "deep", doc="`deep` trains the study's network. The others are the paper's."
    )
    init_distance: float = setting(
        2.0,
        search=Range(0.5, 8.0, log=True),
        above=0,
        when=("form", "deep"),
        doc=f"{INIT_DISTANCE} It acts as the inverse temperature.",
    )
    penalty: float = setting(
        0.0,
        at_least=0,
        when=("form", "convex", "nonconvex"),
        doc=f"{PENALTY} The paper has none; search it when features outnumber rows.",
    )
    kernel: Literal["rbf", "polynomial", "linear"] = setting("rbf", when=_KERNEL, doc="The kernel.")
    kernel_width: float = setting(
        1.0,
        search=Range(0.1, 10.0, log=True),
        above=0,
        when=("kernel", "rbf"),
        doc="w in exp(−d² / (w·m)), where m is the training rows' mean d².",
    )
    kernel_degree: int = setting(
        2,
        search=Range(2, 4),
        at_least=1,
        at_most=10,
        when=("kernel", "polynomial"),
        doc="p in (1 + x·y / m)ᵖ, where m is the training rows' mean ‖x‖².",
    )
    kernel_penalty: float = setting(
        1e-3, search=Range(1e-4, 3e-2, log=True), at_least=0, when=_KERNEL, doc=PENALTY
    )

    @property
    def solves_each_dim(self) -> bool:
        return self.form == "nonconvex"

    @property
    def packs(self) -> bool:
        return self.trains_network

    @property
    def linear(self) -> bool:
        return self.form != "kernel"

    @property
    def max_rows(self) -> float:
        return math.inf if self.trains_network else MAX_ROWS

    def dim_limits(self, rows: int, classes: int, features: int) -> dict[str, int]:
        features = rows if self.form == "kernel" else features
        return {} if self.trains_network else super().dim_limits(rows, classes, features)

    def fit(self, task: Task) -> learning.Fit:
        return (NetworkMethod if self.trains_network else SolverMethod).fit(self, task)

    def objective(self) -> McmlLoss:
        return McmlLoss(self)

    def solve(self, x: Tensor, labels: Tensor, dim: int | None = None) -> learning.Projection:
        def loss(squared: Tensor) -> dict[str, Tensor]:
            return {"kl": learning.collapse_divergence(squared, labels)}

        if self.form == "nonconvex":
            return self._nonconvex(x, loss, dim)
        kernel = self._kernel(x.double()) if self.form == "kernel" else None
        span = learning.kernel_span(kernel(x)) if kernel else learning.span_of(x)
        penalty = self.kernel_penalty if kernel else self.penalty
        matrix, curves = learning.minimise(
            span, loss, penalty, self.max_iterations, self.stop_below
        )
        return learning.Projection(matrix, curves, kernel)

    def _kernel(self, x: Tensor) -> learning.KernelFeatures:
        if self.kernel == "rbf":
            scale = self.kernel_width * 2 * x.var(dim=0).sum()  # the mean d² over pairs
        else:
            scale = x.square().sum(dim=1).mean()
        return learning.KernelFeatures(self.kernel, float(scale) or 1.0, self.kernel_degree, x)

    def _nonconvex(
        self, x: Tensor, loss: learning.PairLoss, dim: int | None
    ) -> learning.Projection:
        """L-BFGS on W, with A = W·Wᵀ of rank `dim`, from the whitened principal components."""
        span = learning.span_of(x)
        space = learning.Whitened.of(span, self.penalty)
        w = torch.eye(len(space.scale), dtype=torch.float64)[:, :dim]
        w = (w / w.shape[1] ** 0.5).contiguous().requires_grad_()

        def terms() -> dict[str, Tensor]:
            kl = loss(learning.squared_distances(space.points @ w))
            trace = (space.scale[:, None] * w).square().sum()
            return kl | {"trace": self.penalty * trace} if self.penalty else kl

        def closure() -> Tensor:
            w.grad = None
            total = torch.stack(list(terms().values())).sum()
            total.backward()
            return total

        optimiser = torch.optim.LBFGS(
            [w], max_iter=1, max_eval=25, history_size=20, line_search_fn="strong_wolfe"
        )
        history: list[dict[str, float]] = []
        values: list[float] = []
        while True:
            history.append({name: term.item() for name, term in terms().items()})
            values.append(sum(history[-1].values()))
            converged = learning.has_converged(values, self.stop_below)
            if converged or len(history) > self.max_iterations:
                break
            optimiser.step(closure)
        report = {
            "iterations": len(history) - 1.0,
            "converged": float(converged),
            "final_loss": values[-1],
        }
        components = span.axes @ learning.by_importance(space.scale[:, None] * w.detach())
        return learning.Projection(components, learning.thinned(dict(enumerate(history)), report))


class McmlLoss(PackingObjective[Mcml]):
    """The paper's divergence, with a network in place of its linear map."""

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        return learning.to_mean_distance(self.settings.init_distance, z)

    def terms(self, z: Tensor, batch: learning.Batch) -> dict[str, Tensor]:
        return {"kl": learning.euclidean_collapse(z, batch.labels)}

    def packed(self) -> learning.packed_losses.PackedForm:
        return learning.packed_losses.PackedForm(learning.packed_losses.Collapse)
