"""The members' networks side by side."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from drtstudy.learning.networks import Network
from drtstudy.learning.packs.buffers import Buffers


class Weights(NamedTuple):
    """Of one layer. The biases are (members, 1, outputs)."""

    weight: Tensor
    bias: Tensor


class StackedLayer(NamedTuple):
    values: Weights
    gradient: Weights

    def forward(self, x: Tensor, out: Tensor) -> Tensor:
        return torch.baddbmm(self.values.bias, x, self.values.weight.mT, out=out)

    def learn(self, x: Tensor, gradient: Tensor) -> None:
        self.gradient.weight.baddbmm_(gradient.mT, x)
        self.gradient.bias.add_(gradient.sum(dim=1, keepdim=True))

    def backward(self, gradient: Tensor, out: Tensor) -> Tensor:
        return torch.bmm(gradient, self.values.weight, out=out)


Backward = Callable[[Tensor], Tensor]
"""Takes the gradient in the embedding, which it may overwrite."""


class StackedNetworks(ABC):
    def __init__(
        self, networks: Sequence[Network], layers: list[StackedLayer], buffers: Buffers
    ) -> None:
        self.network = networks[0]
        self.layers = layers
        self.buffers = buffers
        self.multiplier = torch.stack([network.multiplier for network in networks]).view(-1, 1, 1)

    @abstractmethod
    def forward(self, x: Tensor, name: str, learns: bool = True) -> tuple[Tensor, Backward]:
        """The embedding of (members, rows, features), and the way back.

        That adds to the weights' gradients if the pass `learns`, and else returns the gradient in
        `x`. Passes of one `name` share their buffers.
        """


class Perceptrons(StackedNetworks):
    """`linear` and `mlp`."""

    def forward(self, x: Tensor, name: str, learns: bool = True) -> tuple[Tensor, Backward]:
        inputs = [x]
        last = len(self.layers) - 1
        tanh = last and isinstance(self.network.layers[1], nn.Tanh)
        for n, layer in enumerate(self.layers):
            out = self.buffers((name, n), x.shape[1], layer.values.bias.shape[2])
            layer.forward(inputs[-1], out)
            inputs.append(out if n == last else out.tanh_() if tanh else out.relu_())

        def backward(gradient: Tensor) -> Tensor:
            gradient.mul_(self.multiplier)
            for n in range(last, -1, -1):
                layer = self.layers[n]
                below = inputs[n]
                if learns:
                    layer.learn(below, gradient)
                if n or not learns:
                    gradient = layer.backward(gradient, self.buffers(("back", n), *below.shape[1:]))
                if n and tanh:
                    gradient.mul_(below.square_().neg_().add_(1))
                elif n:
                    where_positive(below, gradient, out=gradient)
            return gradient

        return inputs.pop().mul_(self.multiplier), backward


class LeNets(StackedNetworks):
    """Each member is one group of a grouped convolution."""

    def forward(self, x: Tensor, name: str, learns: bool = True) -> tuple[Tensor, Backward]:
        members, rows, _ = x.shape
        unflatten = self.network.layers[0]
        assert isinstance(unflatten, nn.Unflatten)
        sides = tuple(unflatten.unflattened_size)[1:]
        x = x.detach().requires_grad_(not learns)
        # Not `detach`: autograd would take a write to the gradients beside them for a change.
        flat = [part.data.requires_grad_(learns) for own in self.layers for part in own.values]
        with torch.enable_grad():
            images = x.transpose(0, 1).reshape(rows, -1, *sides)
            for weight, bias in (flat[:2], flat[2:4]):
                images = images.contiguous(memory_format=torch.channels_last)
                images = functional.conv2d(
                    images, weight.flatten(0, 1), bias.flatten(), groups=members
                )
                images = functional.max_pool2d(images, 2).relu()
            features = images.reshape(rows, members, -1).transpose(0, 1)
            z = torch.baddbmm(flat[5], features, flat[4].mT) * self.multiplier

        def backward(gradient: Tensor) -> Tensor:
            found = torch.autograd.grad(z, flat if learns else [x], gradient)
            if learns:
                totals = (part for layer in self.layers for part in layer.gradient)
                for total, part in zip(totals, found, strict=True):
                    total.add_(part)
            return found[0]

        return z.detach(), backward


def where_positive(tested: Tensor, values: Tensor, out: Tensor) -> Tensor:
    """`values` there, and 0 elsewhere. It is ReLU's gradient, which takes a single pass."""
    return torch.ops.aten.threshold_backward.grad_input(values, tested, 0, grad_input=out)


def stack_of(
    networks: Sequence[Network], layers: list[StackedLayer], buffers: Buffers
) -> StackedNetworks:
    kind = LeNets if isinstance(networks[0].layers[0], nn.Unflatten) else Perceptrons
    return kind(networks, layers, buffers)
