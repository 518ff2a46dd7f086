"""The embedding networks. Each takes flat rows and ends in a fixed multiplier."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from drtstudy.study.settings import NetworkSettings


class Network(nn.Module):
    multiplier: Tensor  # set once before training, to give the embedding its initial size

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.register_buffer("multiplier", torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) * self.multiplier

    @torch.no_grad()
    def embed(self, x: Tensor) -> Tensor:
        """Embed any number of rows from any device, a block at a time."""
        self.eval()
        return torch.cat([self(block.to(self.multiplier.device)) for block in x.split(512)])


def build_network(settings: NetworkSettings | None, shape: Sequence[int], dim: int) -> Network:
    """A network for rows of `shape`: (features,) or (channels, height, width).

    Without settings it is the identity. Saved models depend on the order of the layers.
    """
    if settings is None:
        return Network([])
    if settings.kind == "lenet":
        return Network(_lenet(shape, dim))
    layers: list[nn.Module] = []
    width = math.prod(shape)
    for hidden in settings.hidden if settings.kind == "mlp" else []:
        layers += [
            nn.Linear(width, hidden),
            nn.ReLU() if settings.activation == "relu" else nn.Tanh(),
        ]
        width = hidden
    return Network([*layers, nn.Linear(width, dim)])


def _lenet(shape: Sequence[int], dim: int) -> list[nn.Module]:
    """Huang et al. 2015. On 28×28 images the last layer is their 4×4 convolution."""
    channels, *sides = shape
    positions = math.prod(((side - 4) // 2 - 4) // 2 for side in sides)
    return [
        nn.Unflatten(1, tuple(shape)),
        nn.Conv2d(channels, 20, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(20, 50, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(50 * positions, dim),
    ]
