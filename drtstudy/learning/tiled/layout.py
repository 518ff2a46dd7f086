"""How the rows of a batch are sorted into classes and cut into tiles."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Tiles:
    side: int  # of a square tile of pairs
    elements: int  # of any other block


CPU_TILES = Tiles(320, 2**19)  # a tile's three buffers stay near a core's own cache
DEVICE_TILES = Tiles(4096, 2**24)  # few, large launches


def tiles_for(device: torch.device) -> Tiles:
    return CPU_TILES if device.type == "cpu" else DEVICE_TILES


def spans(count: int, most: int) -> list[slice]:
    """As few slices as cover `count` rows, of nearly one size."""
    size = math.ceil(count / math.ceil(count / most)) if count else 1
    size = min(math.ceil(size / 16) * 16, most)  # whole vector registers
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@dataclass(frozen=True)
class ClassSizes:
    numbers: Tensor  # for each row, a number below n that only its class has
    sizes: Tensor  # for each row, that of its class
    same_pairs: int | Tensor  # ordered, and counting each row with itself

    @classmethod
    def of(cls, labels: Tensor) -> "ClassSizes":
        labels = (
            labels.detach().double() if labels.is_floating_point() else labels.long()
        ).contiguous()
        if labels.is_cpu:  # where looking at the values waits for nothing
            values = labels.numpy()  # on so few numbers, numpy takes a third of torch's time
            in_order = np.sort(values)
            before = in_order.searchsorted(values)
            counts = in_order.searchsorted(values, "right") - before
            return cls(torch.from_numpy(before), torch.from_numpy(counts), int(counts.sum()))
        ordered = labels.sort().values
        first = torch.searchsorted(ordered, labels)
        sizes = torch.searchsorted(ordered, labels, right=True) - first
        return cls(first, sizes, sizes.sum())

    def order(self) -> Tensor | None:
        """The rows by class, if that can be put to use without waiting for a device."""
        return self.numbers.argsort(stable=True) if self.numbers.is_cpu else None
