"""Projected gradient ascent on the vote's margin, aimed at each of the nearest wrong classes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from drtstudy.attacks.threat import Ball, Targets, Victim

ANY_CLASS = -1
# The first step's length in radii, by norm. Far beyond the ball, a step lands on its best point
# for the linearised margin, and such jumps find higher peaks than small steps with momentum do.
STRIDE = {2: 8.0, math.inf: 2.0}


@dataclass(frozen=True)
class Effort:
    """Most steps go to the few attempts that come near to success."""

    steps: int  # of the first attempt, which is aimed at whichever stranger is nearest
    targets: int  # wrong classes that each get a probe
    probe_steps: int
    kept: int  # probes that then get `steps` more
    restarts: int  # from random points, for rows that nearly fell
    final_steps: int  # from the best point of such a row


FULL = Effort(steps=15, targets=9, probe_steps=3, kept=2, restarts=4, final_steps=40)
CHEAP = Effort(steps=8, targets=2, probe_steps=2, kept=1, restarts=0, final_steps=0)
NEARLY = 0.25  # of its clean margin: a row with less than this left has nearly fallen


class GradientAttack:
    """On one block of rows, all of which are classified correctly as they are."""

    def __init__(self, model: Victim, rows: Targets, ball: Ball) -> None:
        self.model, self.rows, self.ball = model, rows, ball
        self.eta = torch.zeros_like(rows.low)  # the best change so far
        self.margin = rows.x.new_full((len(rows),), -torch.inf)  # there; above 0 is a loss
        self.target = torch.full_like(rows.labels, ANY_CLASS)  # that it was aimed at
        self.fooled = torch.zeros_like(rows.labels, dtype=torch.bool)
        self.has_gradient = torch.zeros_like(self.fooled)

    def run(self, effort: Effort, generator: torch.Generator) -> Tensor:
        """Which rows it fools. Their changes are in `eta`."""
        model, rows, zero = self.model, self.rows, torch.zeros_like(self.eta)
        anywhere = torch.full_like(rows.labels, ANY_CLASS)
        with torch.no_grad():
            z = model.moved(rows, zero)
            d = model.distances(z, rows)
            clean = _margin(model, z, d, rows, anywhere)
        self._ascend(zero, anywhere, effort.steps)
        targets = _nearest_wrong_classes(model, d, rows, effort.targets)
        probes = [self._ascend(zero, target, effort.probe_steps) for target in targets]
        if probes:
            starts, margins = map(torch.stack, zip(*probes, strict=True))
            each = torch.arange(len(rows), device=zero.device)
            for best in margins.argsort(dim=0, descending=True, stable=True)[: effort.kept]:
                self._ascend(starts[best, each], targets[best, each], effort.steps)
        for _ in range(effort.restarts):
            start, near = self.ball.random(rows, generator), self.margin > NEARLY * clean
            self._ascend(start, self.target.clone(), 2 * effort.steps, near)
        near = self.margin > NEARLY * clean
        self._ascend(self.eta.clone(), anywhere, effort.final_steps, near, stride=0.2)
        return self.fooled

    def _ascend(
        self,
        start: Tensor,
        target: Tensor,
        steps: int,
        among: Tensor | None = None,
        stride: float = 1,
    ) -> tuple[Tensor, Tensor]:
        """Its best point for each row, and the margin there. A row leaves as soon as it falls."""
        model, ball = self.model, self.ball
        best, reached = start.clone(), torch.full_like(self.margin, -torch.inf)
        at = (~self.fooled if among is None else among & ~self.fooled).nonzero()[:, 0]
        rows, eta = self.rows.take(at), start[at]
        for step in range(steps + 1 if steps else 0):
            if not len(at):
                break
            with torch.set_grad_enabled(step < steps):
                z = model.moved(rows, eta.requires_grad_())
                d = model.distances(z, rows)
                margin = _margin(model, z, d, rows, target[at])
                gradient = _gradient(margin, eta)
            eta, margin, fell = eta.detach(), margin.detach(), model.errs(d, rows)
            _keep(best, reached, at, eta, margin)
            improved = _keep(self.eta, self.margin, at, eta, margin.where(~fell, torch.inf))
            self.target[improved] = target[improved]
            self.has_gradient[at] |= gradient.any(dim=1)
            # A part that pushes against a bound would only use up the step.
            blocked = torch.where(gradient > 0, eta >= rows.high, eta <= rows.low)
            heading = ball.steepest(gradient.masked_fill_(blocked, 0))
            length = stride * STRIDE[ball.norm] * ball.radius * (1 - step / steps) ** 2
            eta = ball.project(eta + length * heading, rows)
            if fell.any():
                self.fooled[at[fell]] = True
                at, rows, eta = at[~fell], rows.take(~fell), eta[~fell]
        return best, reached


def _keep(best: Tensor, reached: Tensor, at: Tensor, eta: Tensor, margin: Tensor) -> Tensor:
    """Takes the points that beat the best so far, and returns their rows."""
    better = margin > reached[at]
    best[at[better]], reached[at[better]] = eta[better], margin[better]
    return at[better]


def _gradient(margin: Tensor, eta: Tensor) -> Tensor:
    if not margin.requires_grad:  # as when a network detaches its input
        return torch.zeros_like(eta)
    (gradient,) = torch.autograd.grad(margin.sum(), eta, materialize_grads=True)
    return gradient.nan_to_num_(0, 0, 0)


def _margin(model: Victim, z: Tensor, d: Tensor, rows: Targets, target: Tensor) -> Tensor:
    """The distance to the nearest classmates minus that to the nearest strangers of `target`.

    It takes as many of each as would carry the vote.
    """
    labels, voters = model.vote.examples.labels, min(model.vote.k // 2 + 1, d.shape[1])
    own = rows.labels[:, None] == labels
    others = torch.where(target[:, None] == ANY_CLASS, ~own, target[:, None] == labels)

    def mean_distance(wanted: Tensor) -> Tensor:
        lengths, nearest = d.where(wanted, torch.inf).topk(voters, largest=False)
        apart = torch.linalg.vector_norm(z[:, None] - model.gallery[nearest], model.power, dim=2)
        found = lengths.isfinite()
        return (apart * found).sum(dim=1) / found.sum(dim=1).clamp_min(1)

    return mean_distance(own) - mean_distance(others)


def _nearest_wrong_classes(model: Victim, d: Tensor, rows: Targets, count: int) -> Tensor:
    """(targets, rows). Where there are too few, the nearest stands in."""
    classes, place = model.vote.examples.labels.unique(return_inverse=True)
    nearest = d.new_full((len(d), len(classes)), torch.inf)
    nearest.scatter_reduce_(1, place.expand_as(d), d, "amin")
    nearest.masked_fill_(classes == rows.labels[:, None], torch.inf)
    lengths, order = nearest.topk(min(count, len(classes) - 1), largest=False)
    return classes[order.where(lengths.isfinite(), order[:, :1])].T
