"""The tensors that a pack's steps use again and again."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

LINE = 16  # numbers in a cache line


class Buffers:
    """On a CPU it leaves a gap after each member's part of a tensor.

    torch then works through the members one by one, each at the same alignment. So a member is
    rounded in the same way in any pack, and alone.
    """

    def __init__(self, members: int, like: Tensor) -> None:
        self.members = members
        self.like = like
        self._kept: dict[tuple[object, ...], Tensor] = {}

    def __call__(self, name: object, *shape: int) -> Tensor:
        """Of shape (members, *shape). It holds zeros at first, and then what was last put there."""
        key = (name, *shape)
        if key not in self._kept:
            size = math.prod(shape)
            room = (size // LINE + 1) * LINE if self.like.is_cpu else size
            whole = self.like.new_zeros(self.members, room)
            self._kept[key] = whole[:, :size].view(self.members, *shape)
        return self._kept[key]

    def stacked(self, name: object, parts: Sequence[Tensor], *shape: int) -> Tensor:
        """Each member's rows, followed by rows of zeros."""
        kept = self(name, *shape).zero_()
        for own, part in zip(kept, parts, strict=True):
            own[: len(part)] = part
        return kept

    def column(self, values: Sequence[float]) -> Tensor:
        """One number for each member, of shape (members, 1, 1)."""
        return torch.tensor(values, dtype=self.like.dtype).view(-1, 1, 1).to(self.like.device)
