"""Which attacks a classifier meets, and which rows survive them all at each size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.attacks.decisions import follow_boundary, walk
from drtstudy.attacks.exact import ExactAttack
from drtstudy.attacks.gradient import CHEAP, FULL, GradientAttack
from drtstudy.attacks.threat import Ball, Classifier, Rows
from drtstudy.learning.devices import full_precision

QUERIES, CHEAP_QUERIES = 200, 30  # for each row, where there is no gradient to follow
MASKED_SHARE = 0.05  # of the rows: gradients that fail on more than this cannot be trusted


@dataclass(frozen=True)
class Robustness:
    """The arrays have a row for each radius, and a column for each attacked row."""

    robust: Tensor  # no attack fooled it, at this radius or a smaller one
    certified: Tensor | None  # none can; absent where there is no proof for such a classifier
    gradient_free: bool  # `robust` rests on decisions alone, and may be far too high


@dataclass(frozen=True)
class Attempt:
    fooled: Tensor
    eta: Tensor  # where `fooled`, the change that does it
    proven: Tensor | None = None
    gradient_free: bool = False


def attack(
    model: Classifier,
    rows: Rows,
    right: Tensor,
    norm: float,
    radii: Sequence[float],
    seed: int,
    cheap: bool = False,
) -> Robustness:
    """`right` marks the rows that are classified correctly as they are.

    The largest radius goes first. A row that survives it is not tried at the smaller ones, so only
    one radius costs it the attack's whole effort.
    """
    attacker = Attacker(model, seed, cheap)
    robust = right.new_zeros(len(radii), len(rows))
    certified, safe, proven = robust.clone(), torch.zeros_like(right), torch.zeros_like(right)
    gradient_free = not model.differentiable
    for place in sorted(range(len(radii)), key=lambda place: -radii[place]):
        if radii[place] == 0:
            safe = proven = right
        elif len(at := (right & ~(proven if attacker.exact else safe)).nonzero()[:, 0]):
            found = attacker.attempt(rows.take(at), Ball(norm, radii[place]))
            safe, gradient_free = (
                safe.index_put((at,), ~found.fooled),
                gradient_free or found.gradient_free,
            )
            proven = proven if found.proven is None else proven.index_put((at,), found.proven)
        robust[place], certified[place] = safe, proven
    return Robustness(robust.cpu(), certified.cpu() if attacker.exact else None, gradient_free)


class Attacker:
    def __init__(self, model: Classifier, seed: int, cheap: bool = False) -> None:
        self.model, self.cheap = model, cheap
        self.generator = torch.Generator().manual_seed(seed)
        solvable = model.linear and model.k == 1 and model.distance == "euclidean"
        self.exact = ExactAttack(model) if solvable else None

    def attempt(self, rows: Rows, ball: Ball) -> Attempt:
        """On rows that are classified correctly as they are."""
        every = torch.arange(len(rows), device=rows.x.device)
        blocks = every.tensor_split(math.ceil(len(rows) / self.model.block_rows))
        with full_precision(rows.x.device):
            if self.exact:
                found = [self.exact.run(rows.take(block), ball) for block in blocks]
                return Attempt(*map(torch.cat, zip(*found, strict=True)))  # type: ignore[arg-type]
            fooled, eta, misled = map(
                torch.cat, zip(*(self._search(rows.take(b), ball) for b in blocks), strict=True)
            )
            # One or two rows can go either way on any network.
            masked = not self.model.differentiable or misled.sum() > max(
                2, MASKED_SHARE * len(rows)
            )
            queries = CHEAP_QUERIES if self.cheap else QUERIES
            for at in (block[~fooled[block]] for block in blocks if masked):
                if len(at):
                    fooled[at], eta[at] = follow_boundary(
                        self.model, rows.take(at), ball, queries, self.generator
                    )
        return Attempt(fooled, eta, gradient_free=bool(masked))

    def _search(self, rows: Rows, ball: Ball) -> tuple[Tensor, Tensor, Tensor]:
        """Who is fooled, by what change, and on whom the gradient was of no use."""
        ascent = GradientAttack(self.model, rows, ball)
        if self.model.differentiable:
            ascent.run(CHEAP if self.cheap else FULL, self.generator)
        fooled, eta, misled = ascent.fooled, ascent.eta, ~ascent.has_gradient & ~ascent.fooled
        if len(at := (~fooled).nonzero()[:, 0]):
            fooled[at], eta[at] = walk(self.model, rows.take(at), ball)
            misled[at] |= fooled[at]
        return fooled, eta, misled
