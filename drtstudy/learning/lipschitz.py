"""Networks that cannot stretch any distance, and the proof of by how much one can.

While they train, their weights are held orthogonal. Afterwards they are ordinary layers, whose
bound follows from their singular values, whatever training did.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

RIDGE = 1e-4  # keeps the Cholesky factor in existence, and can only shrink the result
KERNEL = 4
STRIDE = 2
# Of the mean input distance: about what the classes' mean distance can usefully become.
ATTAINABLE = 0.7


class MaxMin(nn.Module):
    """Sorts the units in pairs, which keeps every gradient's norm (Anil, Lucas and Grosse)."""

    def forward(self, x: Tensor) -> Tensor:
        half = x.shape[1] // 2
        a = x[:, :half]
        b = x[:, half : 2 * half]
        odd = x[:, 2 * half :]
        return torch.cat([a.maximum(b), a.minimum(b), odd], dim=1)


def lipschitz_layers(
    shape: Sequence[int], filters: Sequence[int], hidden: Sequence[int], dim: int, dropout: float
) -> list[nn.Module]:
    """Each convolution halves the image's sides."""
    layers: list[nn.Module] = [nn.Unflatten(1, tuple(shape))]
    for channels in filters:
        layers += [nn.Conv2d(shape[0], channels, KERNEL, STRIDE, padding=1), MaxMin()]
        shape = (channels, *(side // STRIDE for side in shape[1:]))
    layers.append(nn.Flatten())
    width = math.prod(shape)
    for units in hidden:
        layers += [nn.Linear(width, units), MaxMin(), nn.Dropout(dropout)]
        width = units
    return [*layers, nn.Linear(width, dim)]


class _Orthogonal(nn.Module):
    """L⁻¹V, where LLᵀ = VVᵀ + εI. Then WWᵀ = I − εL⁻¹L⁻ᵀ, so no singular value is above 1.

    torch's own `orthogonal` works on the longer side's square, or cannot take weight decay.
    """

    def __init__(self, overlap: float) -> None:
        super().__init__()
        self.overlap = overlap

    def forward(self, weight: Tensor) -> Tensor:
        v = weight.flatten(1)
        tall = len(v) > v.shape[1]
        v = v.T if tall else v
        with torch.autocast(v.device.type, enabled=False):
            gram = v @ v.T
            ridge = RIDGE * gram.diagonal().mean() * torch.eye(len(v), device=v.device)
            w = torch.linalg.solve_triangular(
                torch.linalg.cholesky_ex(gram + ridge)[0], v, upper=False
            )
        return (w.T if tall else w).reshape_as(weight) / self.overlap


def hold_orthogonal(network: nn.Module) -> None:
    for layer in weighted_layers(network):
        parametrize.register_parametrization(layer, "weight", _Orthogonal(_overlap(layer)))


def release(network: nn.Module) -> None:
    """Keep the orthogonal weights as plain ones, which can be saved and pickled."""
    for layer in weighted_layers(network):
        parametrize.remove_parametrizations(layer, "weight")
        layer.weight.data = layer.weight.data.contiguous()


@torch.no_grad()
def lipschitz_bound(network: nn.Module) -> float:
    """For a network of `lipschitz_layers`, in Euclidean distance and without its multiplier."""
    norms = (
        float(torch.linalg.matrix_norm(layer.weight.flatten(1).cpu().double(), 2)) * _overlap(layer)
        for layer in weighted_layers(network)
    )
    return math.prod(norms)


def weighted_layers(network: nn.Module) -> list[nn.Linear | nn.Conv2d]:
    return [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]


def _overlap(layer: nn.Module) -> float:
    """A pixel lies in at most (KERNEL / STRIDE)² patches, so cutting them out stretches by this."""
    return KERNEL / STRIDE if isinstance(layer, nn.Conv2d) else 1.0
