"""How the rows of a batch are laid out for matrix products, and cut into tiles."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Tiles:
    side: int  # of a square tile of pairs
    elements: int  # of any other block


CPU_TILES = Tiles(384, 2**19)  # a tile's three buffers stay near a core's own cache
DEVICE_TILES = Tiles(4096, 2**24)  # few, large launches


def tiles_for(device: torch.device) -> Tiles:
    return CPU_TILES if device.type == "cpu" else DEVICE_TILES


def spans(count: int, most: int) -> list[slice]:
    """As few slices as cover `count` rows, of nearly one size."""
    size = math.ceil(count / math.ceil(count / most)) if count else 1
    size = min(math.ceil(size / 16) * 16, most)  # whole vector registers
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def class_numbers(labels: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, a number below n that only its class has, and the size of that class."""
    labels = labels.contiguous() if labels.is_floating_point() else labels.long().contiguous()
    ordered = labels.sort().values
    first = torch.searchsorted(ordered, labels)
    return first, torch.searchsorted(ordered, labels, right=True) - first


def factors(z: Tensor) -> tuple[Tensor, Tensor]:
    """Each row a as [a, 1, |a|²] and as [−2a, |a|², 1], so that one product gives |a − b|²."""
    norms = z.square().sum(dim=1, keepdim=True)
    ones = torch.ones_like(norms)
    return torch.cat([z, ones, norms], dim=1), torch.cat([-2 * z, norms, ones], dim=1)


@dataclass(frozen=True)
class Factored:
    """Rows that gather Σⱼ sᵢⱼ·(zᵢ − zⱼ), which is the form of any distance loss's gradient."""

    centred: Tensor  # from the mean row, since that product cancels badly far from the origin
    left: Tensor
    right: Tensor
    strength: Tensor  # Σⱼ sᵢⱼ
    target: Tensor  # Σⱼ sᵢⱼ·zⱼ

    @classmethod
    def of(cls, z: Tensor) -> "Factored":
        centred = z - z.mean(dim=0)
        return cls(centred, *factors(centred), z.new_zeros(len(z)), z.new_zeros(z.shape))

    def __getitem__(self, rows: slice) -> "Factored":
        """A view: what it gathers, the whole does."""
        return Factored(*(part[rows] for part in vars(self).values()))

    def squared_distances(self, others: "Factored", out: Tensor) -> Tensor:
        return torch.mm(self.left, others.right.T, out=out)

    def pull(self, s: Tensor, others: "Factored") -> None:
        self.strength.add_(s.sum(dim=1))
        self.target.addmm_(s, others.centred)

    def pulled(self) -> Tensor:
        return (self.strength[:, None] * self.centred).sub_(self.target)
