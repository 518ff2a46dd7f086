"""The one training loop. What differs between objectives is only their `Objective`."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from drtstudy.errors import DivergedError
from drtstudy.learning.batches import Batch, batches, rows_by_class
from drtstudy.learning.curves import Curves, curve_steps, thinned
from drtstudy.learning.distances import mean_distance
from drtstudy.learning.networks import Network, draw_gaussian_weights
from drtstudy.learning.objectives.base import Objective, Start, check_terms
from drtstudy.learning.regularisers import disturb
from drtstudy.study.settings import AUTO_BATCH_ROWS, AUTO_FULL_BATCH_ROWS, TrainingSettings

PROBE_ROWS = 2048  # initial distances are measured on at most this many rows
WARM_UP_SHARE = 0.3
STABLE_STEPS = 10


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

    `x` is (rows, features) or (rows, channels, height, width). `seed` fixes the batches, and
    torch's global generators are seeded with it for noise, warps and dropout.
    Raises DivergedError.
    """
    shape, x = x.shape[1:], x.flatten(1)
    if settings.solver == "descent":
        draw_gaussian_weights(network)
    rng = np.random.default_rng(seed)
    probe = torch.tensor(next(rows_by_class(labels.numpy(), min(len(labels), PROBE_ROWS), rng)))
    z = network.to(device).embed(x[probe]).cpu()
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
    curves = _follow(descend(network, objective.to(device), source, settings, disturbed), settings)
    _check_end(curves, mean_distance(network.embed(x[probe])) / mean_distance(multiplier * z))
    objective.eval()
    return curves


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
    parameters = [*network.parameters(), *objective.parameters()]
    adam = settings.solver == "adam"
    optimiser = (
        torch.optim.AdamW(parameters, weight_decay=settings.weight_decay)
        if adam
        else torch.optim.SGD(parameters, settings.step_size, weight_decay=settings.l2_penalty)
    )
    network.train()
    for step, batch in zip(range(settings.steps), source, strict=False):
        if adam:
            optimiser.param_groups[0]["lr"] = settings.lr * _schedule((step + 0.5) / settings.steps)
        terms = objective.terms(network(disturbed(batch.x)), batch)
        if step == 0:
            check_terms(terms)
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        optimiser.step()
        yield terms


def _disturbance(
    x: Tensor, shape: Sequence[int], settings: TrainingSettings
) -> Callable[[Tensor], Tensor]:
    spread = float(x.var(dim=0, correction=0).mean().sqrt())
    return partial(disturb, shape=shape, spread=spread, settings=settings)


def _schedule(progress: float) -> float:
    """One cycle: straight up from 0 to 1, then down to 0 along half a cosine."""
    if progress < WARM_UP_SHARE:
        return progress / WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


def _follow(steps: Iterator[dict[str, Tensor]], settings: TrainingSettings) -> Curves:
    """Run the steps. With Adam the loss is read only at the curve's points."""
    until_stable, points = settings.solver == "descent", set(curve_steps(settings.steps))
    history: dict[int, dict[str, float]] = {}
    totals: list[float] = []
    stable = False
    for step, terms in enumerate(steps):
        if not (until_stable or step in points):
            continue
        history[step] = {name: term.item() for name, term in terms.items()}
        totals.append(sum(history[step].values()))
        if not math.isfinite(totals[-1]):
            raise DivergedError(f"the loss was {totals[-1]} by step {step}")
        if until_stable and len(totals) >= 2 * STABLE_STEPS:
            # Means, since a constant step zigzags across the kinks of a hinge for ever.
            before, now = np.reshape(totals[-2 * STABLE_STEPS :], (2, -1)).mean(axis=1)
            if stable := bool(abs(before - now) <= settings.tolerance * abs(totals[0] - now)):
                break
    last = float(np.mean(totals[-STABLE_STEPS:]))
    if until_stable and last > max(
        1.1 * totals[0], totals[0] + 1e-6
    ):  # a steady swing is no optimum
        raise DivergedError(f"the loss rose from {totals[0]:.3g} to {last:.3g}; lower step_size")
    report = {"iterations": float(len(totals)), "converged": float(stable)}
    return thinned(history, report if until_stable else {})


def _check_end(curves: Curves, growth: float) -> None:
    """AdamW's steps are bounded, so a run can blow up or die without ever reaching a NaN."""
    first, last = (sum(values[end] for values in curves.terms.values()) for end in (0, -1))
    if not math.isfinite(growth):
        raise DivergedError("the embedding is not finite")
    if growth == 0:
        raise DivergedError("the embedding collapsed to one point")
    if growth > 1000 and last > 10 * first:
        raise DivergedError(f"the loss rose from {first:.3g} to {last:.3g}")
