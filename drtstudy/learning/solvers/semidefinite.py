"""Projected gradient descent over positive semidefinite matrices."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.learning.curves import Curves, thinned
from drtstudy.learning.distances import from_products
from drtstudy.learning.solvers.projection import Span, by_importance

WINDOW = 10  # iterations over which progress is judged
SUFFICIENT_DECREASE = 1e-4
HALVINGS = 40

PairLoss = Callable[[Tensor], dict[str, Tensor]]
"""Named terms from the (rows, rows) squared distances."""


@dataclass(frozen=True)
class Whitened:
    """Coordinates in which the loss curves about equally in every direction.

    A = diag(scale)·B·diag(scale) is semidefinite exactly when B is, so the problem is the same.
    """

    points: Tensor
    scale: Tensor

    @classmethod
    def of(cls, span: Span, penalty: float) -> "Whitened":
        scale = (span.variance + penalty).rsqrt()
        return cls(span.points * scale, scale)


def minimise(
    span: Span, loss: PairLoss, penalty: float, max_iterations: int, stop_below: float
) -> tuple[Tensor, Curves]:
    """Minimise loss + penalty·trace(A) over A ⪰ 0. Returns A's eigencomponents on the inputs.

    Each iteration steps along the gradient by Barzilai and Borwein's length, drops the negative
    eigenvalues, and searches the line back to the current point until the loss has fallen enough.
    """
    space = Whitened.of(span, penalty)

    def evaluate(b: Tensor) -> tuple[float, dict[str, float], Tensor]:
        b = b.detach().requires_grad_()
        terms = loss(from_products(space.points @ b @ space.points.T))
        if penalty:
            terms["trace"] = penalty * (b.diagonal() * space.scale.square()).sum()
        total = torch.stack(list(terms.values())).sum()
        (gradient,) = torch.autograd.grad(total, b)
        return total.item(), {k: v.item() for k, v in terms.items()}, (gradient + gradient.T) / 2

    b = torch.eye(len(space.scale), dtype=torch.float64) / space.points.square().sum(dim=1).mean()
    value, terms, gradient = evaluate(b)
    history = [terms]
    values = [value]
    length = 1.0
    converged = False
    while not converged and len(history) <= max_iterations:
        factor = _factor(b - length * gradient)
        direction = factor @ factor.T - b
        slope = float((gradient * direction).sum())
        for _ in range(HALVINGS):
            next_value, terms, next_gradient = evaluate(b + direction)
            if next_value <= value + SUFFICIENT_DECREASE * slope:
                break
            direction = direction / 2
            slope = slope / 2
        else:  # no step lowers the loss within rounding
            converged = True
            break
        change = next_gradient - gradient
        curvature = float((direction * change).sum())
        # The shorter of their two lengths, which the line search seldom has to cut.
        length = min(curvature / float(change.square().sum()), 1e8) if curvature > 0 else 2 * length
        b = b + direction
        value = next_value
        gradient = next_gradient
        history.append(terms)
        values.append(value)
        converged = has_converged(values, stop_below)

    factor = _factor(b - gradient)
    report = {
        "iterations": float(len(history) - 1),
        "converged": float(converged),
        "final_loss": value,
        "residual": float(torch.linalg.matrix_norm(factor @ factor.T - b)),  # 0 at the optimum
    }
    components = span.axes @ by_importance(space.scale[:, None] * _factor(b))
    return components, thinned(dict(enumerate(history)), report)


def has_converged(losses: list[float], stop_below: float) -> bool:
    return len(losses) > WINDOW and losses[-1 - WINDOW] - losses[-1] < stop_below


def _factor(symmetric: Tensor) -> Tensor:
    """F such that F·Fᵀ is the nearest positive semidefinite matrix."""
    values, vectors = torch.linalg.eigh(symmetric)
    return vectors * values.clamp_min(0).sqrt()
