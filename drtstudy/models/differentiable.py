"""A model's stages as the torch module that a user gets."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from drtstudy.errors import InputError


class Differentiable(nn.Module):
    """It takes flat rows, or images with their channels first or last."""

    def __init__(self, stages: nn.Module, shape: Sequence[int]) -> None:
        super().__init__()
        self.stages = stages
        self.shape = tuple(shape)
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        x = torch.as_tensor(x)
        shape = self.shape
        given = tuple(x.shape[1:])
        if given == shape[1:] + shape[:1] != shape:
            x = x.movedim(-1, 1)
        elif given not in (shape, (math.prod(shape),)) and (1, *given) != shape:
            raise InputError(f"X has shape {tuple(x.shape)}, but each row must have shape {shape}.")
        return self.stages(x.flatten(1))
