"""The one training loop. What differs between objectives is only their `Objective`."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from drtstudy.errors import DivergedError
from drtstudy.learning.batches import Batch, batches, rows_by_class
from drtstudy.learning.curves import Curves
from drtstudy.learning.devices import full_precision
from drtstudy.learning.distances import mean_distance
from drtstudy.learning.history import History
from drtstudy.learning.networks import Network, draw_gaussian_weights
from drtstudy.learning.objectives.base import Objective, Start, check_terms
from drtstudy.learning.optimisers import optimiser
from drtstudy.learning.regularisers import disturb
from drtstudy.settings.shared import AUTO_BATCH_ROWS, AUTO_FULL_BATCH_ROWS, TrainingSettings

PROBE_ROWS = 2048  # initial distances are measured on at most this many rows


@dataclass(frozen=True)
class Checkpoints:
    """After each share of the steps, `goes_on` is given the steps taken and may end the run."""

    shares: Sequence[float] = ()
    goes_on: Callable[[int], bool] = lambda taken: True

    def steps(self, count: int) -> list[int]:
        """In a very short run, some coincide or are left out."""
        return [step for share in self.shares if (step := math.ceil(share * count)) < count]


def fit(
    network: Network,
    objective: Objective,
    x: Tensor,
    labels: Tensor,
    settings: TrainingSettings,
    seed: int,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
) -> Curves:
    """Train `network` in place and leave it on `device`. All arguments start on the CPU.

    `x` is (rows, features) or (rows, channels, height, width). `seed` fixes the batches, and
    torch's global generators are seeded with it for noise, warps and dropout.
    Raises DivergedError.
    """
    shape, x = x.shape[1:], x.flatten(1)
    if settings.solver == "descent":
        draw_gaussian_weights(network)
    rng = np.random.default_rng(seed)
    probe = torch.tensor(next(rows_by_class(labels.numpy(), min(len(labels), PROBE_ROWS), rng)))
    network.to(device).init_batch_norm(x[probe])
    z = network.embed(x[probe]).cpu()
    if mean_distance(z) == 0:
        raise DivergedError("the untrained network maps every training row to one point")
    multiplier = objective.multiplier(x[probe], z)
    network.multiplier.fill_(multiplier)
    objective.prepare(Start(x, labels, probe, multiplier * z))

    # After `prepare`, which may draw weights: every objective then gets the same noise.
    (torch.cuda.manual_seed if device.type == "cuda" else torch.default_generator.manual_seed)(seed)
    size = batch_rows(settings, len(labels))
    source = batches(x.to(device), labels, objective.neighbours, size, seed)
    disturbed = _disturbance(x[probe], shape, settings)
    history, checkpoints = History(settings), checkpoints or Checkpoints()
    stops = checkpoints.steps(settings.steps)
    with full_precision(device):
        for terms in descend(network, objective.to(device), source, settings, disturbed):
            history.add(terms)
            if history.stable:
                break
            if history.taken in stops:
                history.read()
                with _looked_at(network, objective, device):
                    due = range(stops.count(history.taken))
                    if not all(checkpoints.goes_on(history.taken) for _ in due):
                        break
    curves = history.curves()
    _check_end(curves, mean_distance(network.embed(x[probe])) / mean_distance(multiplier * z))
    objective.eval()
    return curves


@contextmanager
def _looked_at(network: Network, objective: Objective, device: torch.device) -> Iterator[None]:
    """Training goes on afterwards exactly as it would have without the look."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        objective.eval()
        yield
    network.train()
    objective.train()


def batch_rows(settings: TrainingSettings, rows: int) -> int:
    if settings.solver == "descent" or settings.batch_size == "full":
        return rows
    if settings.batch_size == "auto":
        return rows if rows <= AUTO_FULL_BATCH_ROWS else AUTO_BATCH_ROWS
    return min(rows, settings.batch_size)


def descend(
    network: Network,
    objective: Objective,
    source: Iterator[Batch],
    settings: TrainingSettings,
    disturbed: Callable[[Tensor], Tensor],
) -> Iterator[dict[str, Tensor]]:
    """Take the steps, yielding each one's loss terms. It never reads a value from the device."""
    update = optimiser([*dict.fromkeys([*network.parameters(), *objective.parameters()])], settings)
    network.train().zero_grad()
    objective.zero_grad()
    for step, batch in zip(range(settings.steps), source, strict=False):
        terms = objective.terms(_forward(network, disturbed(batch.x), settings), batch)
        if step == 0:
            check_terms(terms)
        torch.stack(list(terms.values())).sum().backward()
        update(step)
        yield terms


def _forward(network: Network, x: Tensor, settings: TrainingSettings) -> Tensor:
    if settings.precision == "float32":
        return network(x)
    with torch.autocast(x.device.type, torch.bfloat16):
        return network(x).float()  # distances need every bit


def _disturbance(
    x: Tensor, shape: Sequence[int], settings: TrainingSettings
) -> Callable[[Tensor], Tensor]:
    spread = float(x.var(dim=0, correction=0).mean().sqrt())
    return partial(disturb, shape=shape, spread=spread, settings=settings)


def _check_end(curves: Curves, growth: float) -> None:
    """AdamW's steps are bounded, so a run can blow up or die without ever reaching a NaN."""
    first, last = (sum(values[end] for values in curves.terms.values()) for end in (0, -1))
    if not math.isfinite(growth):
        raise DivergedError("the embedding is not finite")
    if growth == 0:
        raise DivergedError("the embedding collapsed to one point")
    if growth > 1000 and last > 10 * first:
        raise DivergedError(f"the loss rose from {first:.3g} to {last:.3g}")
