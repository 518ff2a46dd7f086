"""The one training loop. What differs between objectives is only their `Objective`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from drtstudy.errors import DivergedError
from drtstudy.learning.batches import Batch, batches, rows_by_class
from drtstudy.learning.distances import mean_distance
from drtstudy.learning.networks import Network
from drtstudy.learning.objectives.base import Objective, Start
from drtstudy.study.settings import AUTO_BATCH_ROWS, AUTO_FULL_BATCH_ROWS, TrainingSettings

PROBE_ROWS = 2048  # initial distances are measured on at most this many rows
CURVE_POINTS = 25
WARM_UP_SHARE = 0.3


@dataclass(frozen=True)
class Curves:
    """Each loss term just before the update of each listed step."""

    steps: list[int]
    terms: dict[str, list[float]]


def fit(
    network: Network,
    objective: Objective,
    x: Tensor,
    labels: Tensor,
    settings: TrainingSettings,
    seed: int,
    device: torch.device,
) -> Curves:
    """Train `network` in place and leave it on `device`. All arguments start on the CPU.

    `seed` fixes the batches. Raises DivergedError.
    """
    rng = np.random.default_rng(seed)
    probe = next(rows_by_class(labels.numpy(), min(len(labels), PROBE_ROWS), rng))
    initial_distance = objective.initial_distance(float(mean_distance(x[probe])))
    z = network.to(device).embed(x[probe]).cpu()
    if (distance := float(mean_distance(z))) == 0:
        raise DivergedError("the untrained network maps every training row to one point")
    network.multiplier.fill_(initial_distance / distance)
    objective.prepare(Start(x, labels, z * (initial_distance / distance), labels[probe]))

    size = batch_rows(settings, len(labels))
    source = batches(x.to(device), labels, objective.neighbours, size, seed)
    curves = _follow(descend(network, objective.to(device), source, settings), settings.steps)
    _check_end(curves, float(mean_distance(network.embed(x[probe]))) / initial_distance)
    return curves


def batch_rows(settings: TrainingSettings, rows: int) -> int:
    if settings.batch_size == "auto":
        return rows if rows <= AUTO_FULL_BATCH_ROWS else AUTO_BATCH_ROWS
    return rows if settings.batch_size == "full" else min(rows, settings.batch_size)


def descend(
    network: Network, objective: Objective, source: Iterator[Batch], settings: TrainingSettings
) -> Iterator[dict[str, Tensor]]:
    """Take the steps, yielding each one's loss terms. It never reads a value from the device."""
    parameters = [*network.parameters(), *objective.parameters()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=settings.weight_decay)
    network.train()
    for step, batch in zip(range(settings.steps), source, strict=False):
        optimiser.param_groups[0]["lr"] = settings.lr * _schedule((step + 0.5) / settings.steps)
        terms = objective.terms(network(batch.x), batch)
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        optimiser.step()
        yield terms


def _schedule(progress: float) -> float:
    """One cycle: straight up from 0 to 1, then down to 0 along half a cosine."""
    if progress < WARM_UP_SHARE:
        return progress / WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


def _follow(steps: Iterator[dict[str, Tensor]], count: int) -> Curves:
    """Run the steps, reading the loss only at the curve's points."""
    points = set(np.linspace(0, count - 1, CURVE_POINTS).round().astype(int).tolist())
    curves = Curves(sorted(points), {})
    for step, terms in enumerate(steps):
        for name, term in terms.items() if step in points else ():
            if not math.isfinite(value := term.item()):
                raise DivergedError(f"the {name} loss was {value} by step {step}")
            curves.terms.setdefault(name, []).append(value)
    return curves


def _check_end(curves: Curves, growth: float) -> None:
    """AdamW's steps are bounded, so a run can blow up or die without ever reaching a NaN."""
    first, last = (sum(values[end] for values in curves.terms.values()) for end in (0, -1))
    if not math.isfinite(growth):
        raise DivergedError("the embedding is not finite")
    if growth == 0:
        raise DivergedError("the embedding collapsed to one point")
    if growth > 1000 and last > 10 * first:
        raise DivergedError(f"the loss rose from {first:.3g} to {last:.3g}")
