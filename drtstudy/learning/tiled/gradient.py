"""Joins a loss that works out its own gradient to autograd."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from drtstudy.learning.devices import full_precision, widened, without_autocast

ClosedForm = Callable[[Tensor, bool], tuple[Tensor, Tensor | None]]
"""Returns the loss of `z` and, if asked, its gradient."""
Plain = Callable[[Tensor], Tensor]


def with_gradient(z: Tensor, closed_form: ClosedForm | None, plain: Plain) -> Tensor:
    """By the closed form, if there is one. `plain` is the same loss in plain operations."""
    z = widened(z)
    if closed_form is None or len(z) < 2 or _is_transformed(z):
        with without_autocast(z.device):
            return plain(z)
    with full_precision(z.device):
        if z.requires_grad and torch.is_grad_enabled():
            return _KnownGradient.apply(z, closed_form, plain)
        return closed_form(z.detach(), False)[0]


def _is_transformed(z: Tensor) -> bool:
    """By torch.func, forward-mode differentiation or a tracer. None can follow a closed form."""
    return (
        torch._C._are_functorch_transforms_active()
        or torch.jit.is_tracing()
        or torch.compiler.is_compiling()
        or forward_ad.unpack_dual(z).tangent is not None
    )


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, closed_form: ClosedForm, plain: Plain) -> Tensor:
        loss, gradient = closed_form(z, True)
        ctx.plain = plain
        ctx.save_for_backward(z, gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> tuple[Tensor, None, None]:
        z, gradient = ctx.saved_tensors
        if torch.is_grad_enabled():  # `create_graph`: this gradient will itself be differentiated
            (gradient,) = torch.autograd.grad(
                with_gradient(z, None, ctx.plain), z, create_graph=True
            )
        return weight * gradient, None, None
