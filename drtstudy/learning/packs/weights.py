"""All the weights of a pack in one tensor, and AdamW over it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from drtstudy.learning.optimisers import BETAS, EPSILON, schedule
from drtstudy.learning.packs.buffers import LINE, Buffers
from drtstudy.learning.packs.networks import StackedLayer, Weights
from drtstudy.settings.shared import TrainingSettings


class PackedWeights:
    def __init__(
        self,
        modules: Sequence[Sequence[nn.Linear | nn.Conv2d]],
        moments: Sequence[Tensor | None],
        settings: Sequence[TrainingSettings],
        buffers: Buffers,
    ) -> None:
        """`modules` are each member's layers, and `moments` what `unpack` last gave for it."""
        self.parameters = [[p for layer in own for p in layer.parameters()] for own in modules]
        self.settings = settings
        sizes = [math.ceil(p.numel() / LINE) * LINE for p in self.parameters[0]]
        self.state = buffers("state", 4, sum(sizes))
        self.values, self.gradient, self.means, self.squares = self.state.unbind(1)

        def views(flat: Tensor) -> list[Tensor]:
            parts = zip(flat.split(sizes, dim=1), self.parameters[0], strict=True)
            return [part[:, : p.numel()].view(-1, *p.shape) for part, p in parts]

        def by_layer(parts: list[Tensor]) -> list[Weights]:
            return [Weights(w, b[:, None]) for w, b in zip(parts[::2], parts[1::2], strict=True)]

        self.views = views(self.values)
        self.layers = list(map(StackedLayer, by_layer(self.views), by_layer(views(self.gradient))))
        for view, *own in zip(self.views, *self.parameters, strict=True):
            view.copy_(torch.stack(own))
        for state, own_moments in zip(self.state, moments, strict=True):
            if own_moments is not None:
                state[2:] = own_moments
        # On a device, what changes from step to step is in tensors, which a graph can replay.
        self.fused = buffers.like.is_cpu
        self.lr = buffers.column([own.lr for own in settings])[:, 0]
        self.decay = buffers.column([own.lr * own.weight_decay for own in settings])[:, 0]
        self.share = buffers.like.new_zeros(())
        self.count = buffers.like.new_zeros(())
        self.rows = [[[part] for part in state] for state in self.state] if self.fused else []

    def load(self, step: int) -> None:
        self.now = schedule((step + 0.5) / self.settings[0].steps)
        self.share.fill_(self.now)
        self.count.fill_(step + 1)

    def update(self) -> None:
        """Along the gradient, which it clears."""
        first, second = BETAS
        if self.fused:  # in one pass. The public function costs as much again for each call
            for own, state in zip(self.settings, self.rows, strict=True):
                values, gradient, means, squares = state
                torch._fused_adamw_(
                    values,
                    gradient,
                    means,
                    squares,
                    [],
                    [self.count.float()],
                    lr=own.lr * self.now,
                    beta1=first,
                    beta2=second,
                    weight_decay=own.weight_decay,
                    eps=EPSILON,
                    amsgrad=False,
                    maximize=False,
                )
        else:
            self.means.lerp_(self.gradient, 1 - first)
            self.squares.mul_(second).addcmul_(self.gradient, self.gradient, value=1 - second)
            spread = (self.squares / -torch.expm1(self.count * math.log(second))).sqrt_()
            rate = self.lr * self.share / torch.expm1(self.count * math.log(first))
            self.values.mul_(1 - self.decay * self.share)
            self.values.addcmul_(self.means / spread.add_(EPSILON), rate)
        self.gradient.zero_()

    def unpack(self) -> list[Tensor]:
        """Put the weights back into the members' own layers, and return their moments."""
        for view, *own in zip(self.views, *self.parameters, strict=True):
            for parameter, values in zip(own, view, strict=True):
                parameter.copy_(values)
        return [state[2:].clone() for state in self.state]
