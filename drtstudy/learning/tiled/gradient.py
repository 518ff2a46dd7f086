"""Joins a loss that works out its own gradient to autograd."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Kernel = Callable[[Tensor, bool], tuple[Tensor, Tensor | None]]
"""Returns the loss of `z` and, if asked, its gradient."""
Plain = Callable[[Tensor], Tensor]


def with_gradient(z: Tensor, kernel: Kernel, plain: Plain) -> Tensor:
    """The kernel's loss. `plain` is the same loss in differentiable operations."""
    # torch.func cannot follow a kernel's buffers, and one row has no pairs to tile.
    if torch._C._are_functorch_transforms_active() or len(z) < 2:
        return plain(z)
    if z.dtype not in (
        torch.float32,
        torch.float64,
    ):  # 8 bits of a product leave none of a distance
        z = z.float()
    if z.requires_grad and torch.is_grad_enabled():
        return _ClosedForm.apply(z, kernel, plain)
    return kernel(z.detach(), False)[0]


class _ClosedForm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, kernel: Kernel, plain: Plain) -> Tensor:
        loss, gradient = kernel(z, True)
        ctx.plain = plain
        ctx.save_for_backward(z, gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> tuple[Tensor, None, None]:
        z, gradient = ctx.saved_tensors
        if torch.is_grad_enabled():  # `create_graph`: this gradient will itself be differentiated
            (gradient,) = torch.autograd.grad(ctx.plain(z), z, create_graph=True)
        return weight * gradient, None, None
