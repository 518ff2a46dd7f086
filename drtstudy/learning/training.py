"""The one training loop. What differs between objectives is only their loss.

A training that is `packed` has its steps taken by `learning.packs`, alone or beside others.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from drtstudy.errors import DivergedError
from drtstudy.learning import lipschitz
from drtstudy.learning.batches import Batch, Sample, batches, draws, rows_by_class
from drtstudy.learning.curves import Curves
from drtstudy.learning.devices import full_precision
from drtstudy.learning.distances import mean_distance
from drtstudy.learning.history import LossHistory
from drtstudy.learning.networks import Network, draw_gaussian_weights
from drtstudy.learning.objective import BaseObjective, PackingObjective, Start
from drtstudy.learning.optimisers import Update, optimiser
from drtstudy.learning.packs.batches import TrainingRows
from drtstudy.learning.packs.pack import PackMember, train_together
from drtstudy.learning.regularisers import disturb
from drtstudy.learning.worst_case import NEIGHBOUR_UNIT, Adversary, WorstCase, without_dropout
from drtstudy.settings.shared import TrainingSettings

PROBE_ROWS = 2048  # initial distances are measured on at most this many rows
# Over this share of the steps, the adversary grows to its size. Against a full one from the start,
# the easiest answer is to map every row to one point.
ADVERSARY_RAMP = 0.5


class Training:
    """Trains `network` in place, and leaves it on `device`. Any step may raise DivergedError.

    `seed` fixes the batches, and torch's global generators are seeded with it for noise, warps
    and dropout. `methods.packing` says which trainings may be `packed`.
    """

    def __init__(
        self,
        network: Network,
        objective: BaseObjective,
        sample: Sample,
        settings: TrainingSettings,
        seed: int,
        device: torch.device,
        worst_case: WorstCase | None = None,
        packed: bool = False,
    ) -> None:
        self.network = network
        self.objective = objective
        self.settings = settings
        self.device = device
        labels = sample.labels
        rng = np.random.default_rng(seed)
        if settings.solver == "descent":
            draw_gaussian_weights(network)
        if network.bounded:
            lipschitz.hold_orthogonal(network)
        probe = torch.tensor(next(rows_by_class(labels.numpy(), min(len(labels), PROBE_ROWS), rng)))
        self._probe = sample.inputs[probe]
        network.to(device).init_batch_norm(self._probe)
        z = network.embed(self._probe).cpu()
        if mean_distance(z) == 0:
            raise DivergedError("the untrained network maps every training row to one point")
        if network.bounded:  # it starts small, so objectives are shown the size that it can reach
            z *= lipschitz.ATTAINABLE * mean_distance(self._probe) / mean_distance(z)
        multiplier = objective.multiplier(sample.x[probe], z)
        network.multiplier.fill_(multiplier)
        self._first_size = mean_distance(multiplier * z)
        objective.prepare(Start(sample.x, labels, probe, multiplier * z))
        own_weights(objective).to(device)

        # After `prepare`, which may draw weights: every objective then gets the same noise.
        generator = torch.cuda if device.type == "cuda" else torch.default_generator
        self._reseed = partial(generator.manual_seed, seed)
        self._reseed()
        size = settings.batch_rows(len(labels))
        near = objective.neighbours
        disturbed = _disturbance(self._probe, sample.shape, settings)
        adversary = None
        if worst_case or settings.adversarial:
            adversary = Adversary(sample, self._probe, (multiplier * z).to(device), seed)
        self._facts = {NEIGHBOUR_UNIT: adversary.unit} if adversary else {}
        self._history = LossHistory(settings)
        self.member: PackMember | None = None
        if packed and isinstance(objective, PackingObjective):
            whole = size >= len(labels)
            further = 0 if whole or near is None else size // 2
            drawn = None if whole else draws(labels, near, size, seed, network.classmates)
            rows = TrainingRows(sample.x, labels, near, drawn)
            stretch = (worst_case, adversary) if worst_case and adversary else None
            form = objective.packed()
            self.member = PackMember(
                network, form, rows, size, further, settings, self._history, stretch
            )
        else:
            inputs = None if sample.reference is None else sample.inputs.to(device)
            x = sample.x.to(device)
            source = batches(x, labels, near, size, seed, inputs, network.classmates)
            self._steps = descend(
                network, objective, source, settings, disturbed, adversary, worst_case
            )

    def stops(self, shares: Sequence[float]) -> list[int]:
        """The steps of the checkpoints at these rising shares. In a short run, some coincide."""
        count = self.settings.steps
        steps = (math.ceil(share * count) for share in shares)
        return [step for step in steps if step < count]

    def checkpoints(self, shares: Sequence[float]) -> Iterator[int]:
        """Train up to each of the `stops`, and yield the steps taken.

        Whatever the caller does with the network meanwhile, training goes on as it would have.
        """
        device = self.device
        for stop in self.stops(shares):
            self._train_to(stop)
            if self._history.stable:
                return
            self._history.read()
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                own_weights(self.objective).eval()
                yield stop
            self.network.train()
            own_weights(self.objective).train()

    def finish(self, early: bool = False) -> Curves:
        """Take the remaining steps, unless it is to end `early`, and check the result."""
        if not early:
            self._train_to(self.settings.steps)
        if self.network.bounded:
            lipschitz.release(self.network)
        curves = self._history.curves()
        _check_end(curves, mean_distance(self.network.embed(self._probe)) / self._first_size)
        own_weights(self.objective).eval()
        return replace(curves, facts=curves.facts | self._facts)

    def _train_to(self, stop: int) -> None:
        if self.member:  # which its pack may have brought there already
            train_together([(self.member, stop)])
            self._reseed()  # it drew nothing, but its pack-mates' scoring may have
            return
        with full_precision(self.device):
            while self._history.taken < stop and not self._history.stable:
                self._history.add(next(self._steps))


def fit(
    network: Network,
    objective: BaseObjective,
    x: Tensor,
    labels: Tensor,
    settings: TrainingSettings,
    seed: int,
    device: torch.device,
) -> Curves:
    """A whole `Training` on `x`, which is (rows, features) or (rows, channels, height, width)."""
    sample = Sample(x.flatten(1), labels, x.shape[1:])
    return Training(network, objective, sample, settings, seed, device).finish()


def descend(
    network: Network,
    objective: BaseObjective,
    source: Iterator[Batch],
    settings: TrainingSettings,
    disturbed: Callable[[Tensor], Tensor],
    adversary: Adversary | None = None,
    worst_case: WorstCase | None = None,
) -> Iterator[dict[str, Tensor]]:
    """Take the steps, yielding each one's loss terms. It never reads a value from the device."""
    own = own_weights(objective)
    updates = _optimisers(network, objective, settings)
    network.train().zero_grad()
    own.zero_grad()
    forward = partial(_forward, network, settings=settings)

    def terms_at(x: Tensor, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        z = forward(x)
        return z, objective.terms(z, replace(batch, seen=x, network=forward))

    def step_terms(step: int, batch: Batch) -> dict[str, Tensor]:
        x = clean = disturbed(batch.x if batch.inputs is None else batch.inputs)
        if adversary and settings.adversarial:
            size = settings.adversarial * min(1, (step + 1) / (ADVERSARY_RAMP * settings.steps))
            steps = settings.adversarial_steps
            x = adversary.worst_inputs(x, lambda at: _total(terms_at(at, batch)[1]), size, steps)
        z, terms = terms_at(x, batch)
        if not (adversary and worst_case):
            return terms
        with without_dropout(network) as dropped:
            known = z if x is clean and not dropped else None
            batch = replace(batch, seen=clean, network=forward)
            return terms | {
                "worst_case": adversary.penalty(worst_case, batch, known, _total(terms))
            }

    for step, batch in zip(range(settings.steps), source, strict=False):
        terms = step_terms(step, batch)
        _total(terms, check=step == 0).backward()
        for update in updates:
            update(step)
        yield terms


def _optimisers(
    network: Network, objective: BaseObjective, settings: TrainingSettings
) -> list[Update]:
    """The objective's own weights may learn faster than the network's, but decay as fast."""
    both = [*network.parameters(), *own_weights(objective).parameters()]
    weights: list[Tensor] = list(dict.fromkeys(both))
    factor = max(network.own_lr_factor, objective.own_lr_factor)
    shared = len(list(network.parameters()))
    if factor == 1 or not weights[shared:]:
        return [optimiser(weights, settings)]
    faster = replace(settings, lr=settings.lr * factor, weight_decay=settings.weight_decay / factor)
    return [optimiser(weights[:shared], settings), optimiser(weights[shared:], faster)]


def _total(terms: dict[str, Tensor], check: bool = True) -> Tensor:
    if check:
        check_terms(terms)
    return torch.stack(list(terms.values())).sum()


def _forward(network: Network, x: Tensor, settings: TrainingSettings) -> Tensor:
    if settings.precision == "float32":
        return network(x)
    with torch.autocast(x.device.type, torch.bfloat16):
        return network(x).float()  # distances need every bit


def _disturbance(
    x: Tensor, shape: Sequence[int], settings: TrainingSettings
) -> Callable[[Tensor], Tensor]:
    spread = float(x.var(dim=0, correction=0).mean().sqrt()) if settings.input_noise else 0.0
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


def own_weights(objective: BaseObjective) -> nn.Module:
    """What is trained, and moved to the device, along with the network."""
    if isinstance(objective, nn.Module):
        return objective
    parts = vars(objective).values()
    return nn.ParameterList(part for part in parts if isinstance(part, nn.Module | nn.Parameter))


def check_terms(terms: object) -> None:
    if not isinstance(terms, dict) or not terms:
        raise TypeError("terms() must return a dict, as in {'loss': value}")
    for name, term in terms.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise TypeError(f"terms() names a term {name!r}; use letters, digits and underscores")
        if not isinstance(term, Tensor) or term.shape != ():
            raise TypeError(f"terms() must give {name} as a tensor of one number, such as a mean")
