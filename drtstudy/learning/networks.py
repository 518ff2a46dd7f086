"""The maps from flat preprocessed rows to an embedding. Each ends in a fixed multiplier.

An architecture is a JSON-like dict that, with the weights, is all that a saved model needs.
"""

import math
import pkgutil
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase

from drtstudy.learning.batches import CLASSMATES_TOGETHER
from drtstudy.learning.devices import full_precision
from drtstudy.learning.kernels import KernelFeatures
from drtstudy.learning.lipschitz import lipschitz_layers
from drtstudy.learning.residual import Reduction, Residual, to_dim
from drtstudy.settings.declare import NoSettings, build

BLOCK_ROWS = 512
NORM_MOMENTUM = 0.1


class Network(nn.Module):
    multiplier: Tensor  # set once before training, to give the embedding its initial size

    bounded = False  # it is held to a Lipschitz constant of 1, apart from the multiplier
    # How `Training` treats it.
    classmates = CLASSMATES_TOGETHER  # in a batch
    own_lr_factor = 1.0  # on the learning rate, for the weights of the objective

    def __init__(self, layers: Sequence[nn.Module], bounded: bool = False) -> None:
        super().__init__()
        self.bounded = bounded
        self.layers = nn.Sequential(*layers)
        self.register_buffer("multiplier", torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) * self.multiplier

    @torch.no_grad()
    def embed(self, x: Tensor) -> Tensor:
        """Embed any number of rows from any device, a block at a time."""
        self.eval()
        device = self.multiplier.device
        with full_precision(device):
            return torch.cat([self(block.to(device)).float() for block in x.split(BLOCK_ROWS)])

    def start_from(self, x: Tensor) -> None:
        """Show the training sample's features to a network that begins with their geometry."""
        for layer in self.modules():
            if isinstance(layer, Reduction):
                layer.start_from(x)

    @torch.no_grad()
    def init_batch_norm(self, x: Tensor) -> None:
        """Start batch normalisation from these rows, so that `embed` shows what training will."""
        layers = self.train().modules()  # a plug-in's frozen layers stay in eval mode
        norms = [(m, m.momentum) for m in layers if isinstance(m, _NormBase) and m.training]
        self.eval()
        for norm, _ in norms:
            norm.train().momentum = 1.0
        if norms:
            with full_precision(self.multiplier.device):
                self(x[:BLOCK_ROWS].to(self.multiplier.device))
        for norm, momentum in norms:
            norm.momentum = momentum


class _Projection(nn.Module):
    matrix: Tensor

    def __init__(self, width: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.zeros(width, dim, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        return x.double() @ self.matrix


class _Shaped(nn.Unflatten):
    """Copies too: the rows are used again, and a plug-in may work in place."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).clone()


class _Convolution(nn.Conv2d):
    """Its output has the channels last. On a CPU, a whole step then takes half the time."""

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight.to(memory_format=torch.channels_last)
        return nn.functional.conv2d(input, weight, self.bias, padding=self.padding)


class _MeanOverImage(nn.Module):
    """On a GPU, adaptive pooling has no deterministic gradient."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=(2, 3))


def build_network(
    architecture: dict[str, Any], shape: Sequence[int], dim: int, dropout: float = 0.0
) -> Network:
    """For rows of `shape`: (features,) or (channels, height, width).

    Saved models depend on the order of the layers.
    """
    kind, width = architecture["kind"], math.prod(shape)
    layers: list[nn.Module] = []
    if kind == "linear":
        layers = [nn.Dropout(dropout), nn.Linear(width, dim)]
    elif kind == "mlp":
        activation = nn.ReLU if architecture["activation"] == "relu" else nn.Tanh
        for hidden in architecture["hidden"]:
            layers += [nn.Linear(width, hidden), activation(), nn.Dropout(dropout)]
            width = hidden
        layers.append(nn.Linear(width, dim))
    elif kind == "lenet":
        layers = _lenet(shape, dim, dropout)
    elif kind == "convnet":
        layers = _convnet(shape, dim, dropout)
    elif kind == "convblocks":
        layers = _convblocks(shape, architecture.get("filters") or (64, 64, 64), dim, dropout)
    elif kind == "lipschitz":
        filters, hidden = architecture.get("filters", []), architecture["hidden"]
        layers = lipschitz_layers(shape, filters, hidden, dim, dropout)
    elif kind == "projection":
        layers = [_Projection(width, dim)]
    elif kind == "kernel":
        rows = torch.zeros(architecture["rows"], width)
        kernel = {key: architecture[key] for key in ("kernel", "scale", "degree")}
        layers = [KernelFeatures(**kernel, rows=rows), _Projection(len(rows), dim)]
    elif kind == "backbone":  # what follows it
        layers = [to_dim(width, dim)]
    elif kind == "residual":
        layers = [Residual(width, architecture["hidden"], dim, dropout)]
    else:
        own = pkgutil.resolve_name(kind)
        settings = build(getattr(own, "Settings", NoSettings), architecture)
        layers = [
            nn.Dropout(dropout),
            _Shaped(1, tuple(shape)),
            own(tuple(shape), dim, settings),
        ]
    return Network(layers, bounded=kind == "lipschitz")


def _lenet(shape: Sequence[int], dim: int, dropout: float) -> list[nn.Module]:
    """Huang et al. 2015. On 28×28 images the last layer is their 4×4 convolution."""
    channels, *sides = shape
    positions = math.prod(((side - 4) // 2 - 4) // 2 for side in sides)
    return [
        nn.Unflatten(1, tuple(shape)),
        _Convolution(channels, 20, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        _Convolution(20, 50, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(50 * positions, dim),
    ]


def _convnet(shape: Sequence[int], dim: int, dropout: float) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Unflatten(1, tuple(shape))]
    channels = shape[0]
    for filters, side, pooled in ((16, 5, True), (32, 3, False), (64, 3, True), (128, 3, False)):
        layers.append(_Convolution(channels, filters, side, bias=False))
        layers += [nn.MaxPool2d(2)] if pooled else []
        layers += [nn.BatchNorm2d(filters, momentum=NORM_MOMENTUM), nn.ReLU()]
        channels = filters
    return [*layers, _MeanOverImage(), nn.Dropout(dropout), nn.Linear(channels, dim)]


def _convblocks(
    shape: Sequence[int], filters: Sequence[int], dim: int, dropout: float
) -> list[nn.Module]:
    """Unlike `_convnet`, it keeps where in the image each feature lies."""
    layers: list[nn.Module] = [nn.Unflatten(1, tuple(shape))]
    for channels in filters:
        layers += [_Convolution(shape[0], channels, 3, padding=1, bias=False), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(channels, momentum=NORM_MOMENTUM), nn.ReLU()]
        shape = (channels, *(side // 2 for side in shape[1:]))
    return [*layers, nn.Flatten(), nn.Dropout(dropout), nn.Linear(math.prod(shape), dim)]


def draw_gaussian_weights(network: Network) -> None:
    """The DRT paper's start, with variance 1 / inputs and no bias."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
