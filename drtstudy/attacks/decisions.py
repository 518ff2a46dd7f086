"""Attacks that use only the classifier's decisions, so that no masked gradient can mislead them."""

import torch
from torch import Tensor

from drtstudy.attacks.threat import Ball, Targets, Victim
from drtstudy.learning.distances import BLOCK_ELEMENTS

STRANGERS = 5
BISECTIONS = 8


def walk(model: Victim, rows: Targets, ball: Ball) -> tuple[Tensor, Tensor]:
    """Head for each of the nearest strangers. Returns who is fooled, and by what change."""
    classmate, strangers = _neighbours(model, rows)
    fooled, found = torch.zeros_like(rows.labels, dtype=torch.bool), torch.zeros_like(rows.low)
    for stranger in strangers:
        # Straight there, and across the plane between the stranger and the nearest classmate.
        for eta in (stranger, ball.radius * ball.steepest(stranger - classmate)):
            if len(at := (~fooled).nonzero()[:, 0]):
                found[at] = ball.project(eta, rows)[at]
                fooled[at] = model.fooled_by(rows.take(at), found[at])
    return fooled, found


def follow_boundary(
    model: Victim, rows: Targets, ball: Ball, queries: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Start at the nearest stranger, and creep towards the row while the decision stays wrong.

    After Brendel, Rauber and Bethge's boundary attack. Returns who is fooled, and by what change.
    """
    classmate, strangers = _neighbours(model, rows)
    eta, length = torch.zeros_like(rows.low), torch.full_like(rows.low[:, 0], torch.inf)

    def offer(change: Tensor, among: Tensor) -> Tensor:
        """Keeps it where it is wrong and shorter. Says where it is wrong."""
        change, wrong = change.clamp(rows.low, rows.high), torch.zeros_like(among)
        if len(at := (among & (length > ball.radius)).nonzero()[:, 0]):
            wrong[at] = model.fooled_by(rows.take(at), change[at])
        better = wrong & (ball.length(change) < length)
        eta[better], length[better] = change[better], ball.length(change)[better]
        return wrong

    for stranger in strangers:
        offer(stranger, length.isinf())
    started = length.isfinite()
    far, low, high = eta.clone(), torch.zeros_like(length), torch.ones_like(length)
    for _ in range(BISECTIONS):
        wrong = offer((middle := (low + high) / 2)[:, None] * far, started)
        low, high = low.where(wrong, middle), middle.where(wrong, high)
    shrink = torch.full_like(length, 0.03)
    for query in range(queries):
        noise = torch.randn(eta.shape, generator=generator).to(eta.device)
        # Steps of two kinds: in any direction, and in parts of the way to a stranger.
        toward = strangers[query // 2 % len(strangers)] - classmate
        aside = toward * noise.abs() if query % 2 else noise * (rows.high > rows.low)
        aside = torch.nn.functional.normalize(aside) * eta.norm(dim=1, keepdim=True)
        tried = (eta + 2 * shrink.sqrt()[:, None] * aside).clamp(rows.low, rows.high)
        wanted = (1 - shrink) * length.nan_to_num(posinf=0)
        if ball.norm == 2:
            tried *= (wanted / ball.length(tried).clamp_min(1e-30))[:, None]
        else:
            tried = tried.clamp(-wanted[:, None], wanted[:, None])
        shrink = (shrink * torch.where(offer(tried, started), 1.5, 0.85)).clamp(1e-3, 0.2)
    return length <= ball.radius, eta


def _neighbours(model: Victim, rows: Targets) -> tuple[Tensor, Tensor]:
    """The changes that lead to the nearest classmate's input, and to the nearest strangers'."""
    references = model.examples
    inverse = model.scale.reciprocal().nan_to_num(posinf=0)
    centre = rows.x.nanmean(dim=0).nan_to_num()

    def placed(x: Tensor) -> Tensor:
        return ((x.to(centre.device) - centre) * inverse).nan_to_num().float()

    here, parts = placed(rows.x), model.example_x.split(max(1, BLOCK_ELEMENTS // len(centre)))
    d = torch.cat([torch.cdist(here, placed(part)) for part in parts], dim=1)
    d.masked_fill_(rows.groups[:, None] == references.groups, torch.inf)
    own = rows.labels[:, None] == references.labels
    classmate = d.where(own, torch.inf).argmin(dim=1)
    strangers = d.where(~own, torch.inf).topk(min(STRANGERS, d.shape[1]), largest=False).indices
    return placed(model.example_x[classmate.cpu()]) - here, (
        placed(model.example_x[strangers.T.cpu()]) - here
    )
