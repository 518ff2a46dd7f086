"""Which attacks a classifier meets, and which rows survive them all at each size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.attacks.certificate import Certificate
from drtstudy.attacks.decisions import follow_boundary, walk
from drtstudy.attacks.exact import ExactAttack
from drtstudy.attacks.gradient import CHEAP, FULL, GradientAttack
from drtstudy.attacks.threat import Ball, Targets, Victim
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
    model: Victim,
    rows: Targets,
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
    attacker, gradient_free = Attacker(model, seed, cheap, len(rows)), not model.differentiable
    robust = right.new_zeros(len(radii), len(rows))
    certified, safe, proven = robust.clone(), torch.zeros_like(right), torch.zeros_like(right)
    for place in sorted(range(len(radii)), key=lambda place: -radii[place]):
        ball = Ball(norm, radii[place])
        if ball.radius == 0:
            safe, proven = right, right
        if attacker.certificate and len(at := (right & ~proven).nonzero()[:, 0]):
            proven = proven.index_put((at,), attacker.certify(rows.take(at), ball))
            safe = safe | proven
        if len(at := (right & ~(proven if attacker.exact else safe)).nonzero()[:, 0]):
            found = attacker.attempt(rows.take(at), ball)
            safe = safe.index_put((at,), ~found.fooled)
            proven = proven if found.proven is None else proven.index_put((at,), found.proven)
            gradient_free |= found.gradient_free
        robust[place], certified[place] = safe, proven
    return Robustness(robust.cpu(), certified.cpu() if model.provable else None, gradient_free)


class Attacker:
    """Its methods take rows that are classified correctly as they are."""

    def __init__(self, model: Victim, seed: int, cheap: bool = False, rows: int = 0) -> None:
        """`rows` counts all that are attacked, of which later attempts see only a few."""
        self.model, self.cheap = model, cheap
        self.excusable = max(2, MASKED_SHARE * rows)  # one or two can go either way on any network
        self.generator = torch.Generator().manual_seed(seed)
        self.exact = ExactAttack(model) if model.provable and model.linear else None
        self.certificate = Certificate(model) if model.provable and not model.linear else None

    def certify(self, rows: Targets, ball: Ball) -> Tensor:
        assert self.certificate
        with full_precision(rows.x.device):
            return torch.cat(
                [self.certificate.proves(rows.take(b), ball) for b in self._blocks(rows)]
            )

    def attempt(self, rows: Targets, ball: Ball) -> Attempt:
        model, blocks = self.model, self._blocks(rows)
        run = self.exact.run if self.exact else self._search
        with full_precision(rows.x.device):
            found = [run(rows.take(block), ball) for block in blocks]
            fooled, eta, marked = map(torch.cat, zip(*found, strict=True))
            if self.exact:
                return Attempt(fooled, eta, proven=marked)
            masked = not model.differentiable or marked.sum() > self.excusable
            queries = CHEAP_QUERIES if self.cheap else QUERIES
            for at in (
                block[~fooled[block]] for block in blocks if masked or model.partial_gradient
            ):
                if len(at):
                    some = rows.take(at)
                    fooled[at], eta[at] = follow_boundary(
                        model, some, ball, queries, self.generator
                    )
        return Attempt(fooled, eta, gradient_free=bool(masked))

    def _blocks(self, rows: Targets) -> tuple[Tensor, ...]:
        every = torch.arange(len(rows), device=rows.x.device)
        return every.tensor_split(math.ceil(len(rows) / self.model.block_rows))

    def _search(self, rows: Targets, ball: Ball) -> tuple[Tensor, Tensor, Tensor]:
        """Who is fooled, by what change, and on whom the gradient was of no use."""
        ascent = GradientAttack(self.model, rows, ball)
        if self.model.differentiable:
            ascent.run(CHEAP if self.cheap else FULL, self.generator)
        fooled, eta, misled = ascent.fooled, ascent.eta, ~ascent.has_gradient & ~ascent.fooled
        if len(at := (~fooled).nonzero()[:, 0]):
            fooled[at], eta[at] = walk(self.model, rows.take(at), ball)
            misled[at] |= fooled[at]
        return fooled, eta, misled
