"""Rows that gather Σⱼ sᵢⱼ·(zᵢ − zⱼ), the form that the gradient of any loss on distances takes."""

from typing import NamedTuple

import torch
from torch import Tensor


class PairGradient(NamedTuple):
    centred: Tensor  # from the mean row, since |a|² + |b|² − 2a·b cancels far from the origin
    norms: Tensor  # squared
    strength: Tensor  # Σⱼ sᵢⱼ
    drawn: Tensor  # −Σⱼ sᵢⱼ·zⱼ

    @classmethod
    def of(cls, z: Tensor, order: Tensor | None = None) -> "PairGradient":
        mean = z.mean(dim=0)
        centred = z - mean if order is None else z.index_select(0, order).sub_(mean)
        squares = centred.square()
        norms = squares.sum(dim=1)
        return cls(centred, norms, torch.zeros_like(norms), squares.zero_())

    def take(self, rows: slice) -> "PairGradient":
        """A view: what it gathers, the whole does."""
        if rows == slice(0, len(self.norms)):
            return self
        return PairGradient(*(part[rows] for part in self))

    def squared_distances(self, others: "PairGradient", out: Tensor) -> Tensor:
        torch.add(self.norms.unsqueeze(1), others.norms, out=out)
        return out.addmm_(self.centred, others.centred.T, alpha=-2)

    def pull(self, s: Tensor, others: "PairGradient") -> None:
        self.strength.add_(s.sum(dim=1))
        self.drawn.addmm_(s, others.centred, alpha=-1)

    def pulled(self) -> Tensor:
        """Ends the gathering."""
        return self.drawn.addcmul_(self.strength.unsqueeze(1), self.centred)
