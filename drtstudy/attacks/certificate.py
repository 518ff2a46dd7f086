"""The certificate of a network with a proven Lipschitz bound L, under 1-NN.

A change of length ε moves a row's embedding by at most L·ε. So the row is safe if the exact attack,
made in the embedding itself, needs more than that. This is never weaker than the usual
(d_stranger − d_classmate) / 2L, and is much stronger where the three do not lie in a line.
"""

import dataclasses
import math

import torch
from torch import Tensor

from drtstudy.attacks.exact import ExactAttack
from drtstudy.attacks.threat import Ball, Targets, Victim

ROUNDING = 1e-4  # of the radius: allows for a network that computes in single precision


class Certificate:
    def __init__(self, model: Victim) -> None:
        self.model = model
        scale = torch.ones_like(model.vote.examples.z[0], dtype=torch.float64)
        inside = dataclasses.replace(model, embed=torch.clone, scale=scale, linear=True)
        self.exact = ExactAttack(inside)

    @torch.no_grad()
    def proves(self, rows: Targets, ball: Ball) -> Tensor:
        assert self.model.lipschitz
        z, columns = self.model.embed(rows.x).double(), int(self.model.scale.count_nonzero())
        longest = ball.radius * (1 if ball.norm == 2 else math.sqrt(columns))
        free = torch.full_like(z, torch.inf)
        inside = dataclasses.replace(rows, x=z, low=-free, high=free)
        return self.exact.run(inside, Ball(2, self.model.lipschitz * longest * (1 + ROUNDING)))[2]
