"""The forms of Globerson and Roweis, "Metric Learning by Collapsing Classes"."""

import torch
from torch import Tensor

from drtstudy.learning.curves import thinned
from drtstudy.learning.distances import squared_distances
from drtstudy.learning.kernels import KernelFeatures
from drtstudy.learning.pairs import collapse_divergence
from drtstudy.learning.solvers.projection import Projection, by_importance, kernel_span, span_of
from drtstudy.learning.solvers.semidefinite import WINDOW, Whitened, minimise
from drtstudy.study.objectives import McmlSettings


def solve(x: Tensor, labels: Tensor, settings: McmlSettings, dim: int | None = None) -> Projection:
    """Only the non-convex form looks at `dim`: for the others, one solution serves every one."""

    def loss(squared: Tensor) -> dict[str, Tensor]:
        return {"kl": collapse_divergence(squared, labels)}

    if settings.form == "nonconvex":
        return _nonconvex(x, labels, settings, dim)
    if settings.form == "kernel":
        kernel = _kernel(x.double(), settings)
        span = kernel_span(kernel(x))
        return Projection(*minimise(span, loss, settings.kernel_penalty, settings), kernel)
    return Projection(*minimise(span_of(x), loss, settings.penalty, settings))


def _kernel(x: Tensor, settings: McmlSettings) -> KernelFeatures:
    if settings.kernel == "rbf":
        scale = settings.kernel_width * 2 * x.var(dim=0).sum()  # the mean d² over pairs
    else:
        scale = x.square().sum(dim=1).mean()
    return KernelFeatures(settings.kernel, float(scale) or 1.0, settings.kernel_degree, x)


def _nonconvex(x: Tensor, labels: Tensor, settings: McmlSettings, dim: int | None) -> Projection:
    """L-BFGS on W, with A = W·Wᵀ of rank `dim`, from the whitened principal components."""
    span = span_of(x)
    space = Whitened.of(span, settings.penalty)
    w = torch.eye(len(space.scale), dtype=torch.float64)[:, :dim]
    w = (w / w.shape[1] ** 0.5).contiguous().requires_grad_()

    def terms() -> dict[str, Tensor]:
        kl = {"kl": collapse_divergence(squared_distances(space.points @ w), labels)}
        trace = (space.scale[:, None] * w).square().sum()
        return kl | {"trace": settings.penalty * trace} if settings.penalty else kl

    def closure() -> Tensor:
        w.grad = None
        total = torch.stack(list(terms().values())).sum()
        total.backward()
        return total

    optimiser = torch.optim.LBFGS(
        [w], max_iter=1, max_eval=25, history_size=20, line_search_fn="strong_wolfe"
    )
    history: list[dict[str, float]] = []
    while True:
        history.append({name: term.item() for name, term in terms().items()})
        values = [sum(step.values()) for step in history[-1 - WINDOW :]]
        converged = len(values) > WINDOW and values[0] - values[-1] < settings.stop_below
        if converged or len(history) > settings.max_iterations:
            break
        optimiser.step(closure)
    report = {
        "iterations": len(history) - 1.0,
        "converged": float(converged),
        "final_loss": values[-1],
    }
    components = span.axes @ by_importance(space.scale[:, None] * w.detach())
    return Projection(components, thinned(dict(enumerate(history)), report))
