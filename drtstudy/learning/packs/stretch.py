"""Robust DRT's worst-case term for a pack. `worst_case.excess_stretch` states it plainly."""

from collections.abc import Sequence

import torch
from torch import Tensor

from drtstudy.learning.devices import send
from drtstudy.learning.packs.buffers import Buffers
from drtstudy.learning.packs.losses import Terms
from drtstudy.learning.packs.networks import StackedNetworks
from drtstudy.learning.worst_case import Adversary, WorstCase


class PackedStretch:
    def __init__(
        self,
        members: Sequence[tuple[WorstCase, Adversary]],
        rows: Sequence[int],
        shape: Sequence[int],
        buffers: Buffers,
    ) -> None:
        """`shape` is the (rows, features) of the part of a batch that holds the labelled `rows`."""
        self.members = members
        self.rows = rows
        self.shape = shape
        self.buffers = buffers
        self.length = buffers.column([own.length * adversary.unit for own, adversary in members])
        self.limit = buffers.column([1.0 if own.absolute else a.limit for own, a in members])
        everywhere = buffers.like.new_ones(shape[1])
        movable = [everywhere if a.movable is None else a.movable for _, a in members]
        self.movable = buffers.stacked("movable", movable, shape[1])[:, None]
        self.directions = buffers("directions", *shape)
        self.weights = buffers("w", shape[0], 1)
        for weights, count in zip(self.weights, rows, strict=True):
            weights[:count] = 1 / count
        self.factor: Tensor | None = None

    def draw(self) -> None:
        """A step's random directions for each member's labelled rows, from its own seed."""
        directions = self.directions
        drawn = directions if directions.is_cpu else torch.zeros_like(directions, device="cpu")
        for (_, adversary), own, count in zip(self.members, drawn, self.rows, strict=True):
            own[:count].normal_(generator=adversary.generator)
        if drawn is not directions:
            directions.copy_(send(drawn, directions.device))

    def add(
        self, stack: StackedNetworks, x: Tensor, z: Tensor, gradient: Tensor, terms: Terms | None
    ) -> None:
        """To the gradients in `z` and in the weights. A pack's first step must bring `terms`."""
        if self.factor is None:
            assert terms is not None
            self.factor = self._factor(torch.stack(list(terms.values())).sum(dim=0))
        x, z, gradient = (part[:, : self.shape[0]] for part in (x, z, gradient))
        probed, backward = stack.forward(self._moved(x, self.directions), "moved", learns=False)
        steepest = backward(_to_unit_length(probed.sub_(z))[0])
        moved, backward = stack.forward(self._moved(x, steepest), "moved")
        direction, stretch = _to_unit_length(moved.sub_(z))
        excess = (stretch / self.limit - self.length).relu_()
        if terms is not None:
            terms["worst_case"] = (excess * self.weights * self.factor).sum(dim=(1, 2))
        direction.mul_(excess.sign_() * self.weights * (self.factor / self.limit))
        gradient.sub_(direction)
        backward(direction)

    def _moved(self, x: Tensor, direction: Tensor) -> Tensor:
        eta = torch.mul(direction, self.movable, out=self.buffers("eta", *self.shape))
        return _to_unit_length(eta)[0].mul_(self.length).add_(x)

    def _factor(self, loss: Tensor) -> Tensor:
        factors = [a.factor(own, now) for (own, a), now in zip(self.members, loss, strict=True)]
        return torch.stack(factors).view(-1, 1, 1)


def _to_unit_length(rows: Tensor) -> tuple[Tensor, Tensor]:
    """In place. Also gives the lengths that they had."""
    lengths = torch.linalg.vector_norm(rows, dim=2, keepdim=True)
    return rows.div_(lengths.clamp_min(1e-30)), lengths
