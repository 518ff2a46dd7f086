"""Joins a loss that works out its own gradient to autograd."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Kernel = Callable[[Tensor, Tensor | None], Tensor]
"""Returns the loss of `z`. If it is given zeros shaped like `z`, it leaves the gradient in them."""
Plain = Callable[[Tensor], Tensor]


def with_gradient(z: Tensor, kernel: Kernel, plain: Plain) -> Tensor:
    """The kernel's loss. `plain` is the same loss in differentiable operations."""
    if torch._C._are_functorch_transforms_active():  # torch.func cannot follow a kernel's buffers
        return plain(z)
    if z.dtype not in (
        torch.float32,
        torch.float64,
    ):  # 8 bits of a product leave none of a distance
        z = z.float()
    if z.requires_grad and torch.is_grad_enabled():
        return _ClosedForm.apply(z, kernel, plain)
    return kernel(z.detach(), None)


class _ClosedForm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, kernel: Kernel, plain: Plain) -> Tensor:
        gradient = z.new_zeros(z.shape)
        loss = kernel(z, gradient)
        ctx.plain = plain
        ctx.save_for_backward(z, gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> tuple[Tensor, None, None]:
        z, gradient = ctx.saved_tensors
        if torch.is_grad_enabled():  # `create_graph`: this gradient will itself be differentiated
            (gradient,) = torch.autograd.grad(ctx.plain(z), z, create_graph=True)
        return weight * gradient, None, None
