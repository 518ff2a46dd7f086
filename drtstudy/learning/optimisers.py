"""AdamW and plain descent, by torch's functional forms.

Its `Optimizer` classes import the compiler, which takes every new worker seconds.
"""

import math
from collections.abc import Callable
from itertools import compress

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from drtstudy.settings.shared import TrainingSettings

WARM_UP_SHARE = 0.3
BETAS = (0.9, 0.999)
EPSILON = 1e-8

Update = Callable[[int], None]
"""Takes the numbered step along the gradients, and clears them."""


def optimiser(parameters: list[Tensor], settings: TrainingSettings) -> Update:
    return (_adamw if settings.solver == "adam" else _descent)(parameters, settings)


def _adamw(parameters: list[Tensor], settings: TrainingSettings) -> Update:
    fused = all(map(_fusable, parameters))
    means = [torch.zeros_like(p) for p in parameters]
    squares = [torch.zeros_like(p) for p in parameters]
    counts = [torch.zeros((), device=p.device if fused else None) for p in parameters]

    @torch.no_grad()
    def update(step: int) -> None:
        moving = [p.grad is not None for p in parameters]
        weights = [*compress(parameters, moving)]
        adamw(
            weights,
            [p.grad for p in weights if p.grad is not None],
            [*compress(means, moving)],
            [*compress(squares, moving)],
            [],
            [*compress(counts, moving)],
            fused=fused,
            has_complex=any(p.is_complex() for p in weights),
            amsgrad=False,
            beta1=BETAS[0],
            beta2=BETAS[1],
            lr=settings.lr * schedule((step + 0.5) / settings.steps),
            weight_decay=settings.weight_decay,
            eps=EPSILON,
            maximize=False,
        )
        for p in weights:
            p.grad = None

    return update


def _fusable(p: Tensor) -> bool:
    """The fused kernel walks a weight and its moments through memory side by side."""
    return p.is_floating_point() and not p.is_meta and torch.empty_like(p).stride() == p.stride()


def _descent(parameters: list[Tensor], settings: TrainingSettings) -> Update:
    @torch.no_grad()
    def update(step: int) -> None:
        for p in parameters:
            if p.grad is not None:
                p.sub_(p.grad.add(p, alpha=settings.l2_penalty), alpha=settings.step_size)
                p.grad = None

    return update


def schedule(progress: float) -> float:
    """One cycle: straight up from 0 to 1, then down to 0 along half a cosine."""
    if progress < WARM_UP_SHARE:
        return progress / WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2
