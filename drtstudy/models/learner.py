"""From preprocessed rows and a method's settings to a network: trained, solved for, or as is."""

import math
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from drtstudy.learning.curves import Curves
from drtstudy.learning.networks import Network, build_network
from drtstudy.learning.objectives.base import Objective
from drtstudy.learning.solvers.projection import Projection
from drtstudy.learning.training import Checkpoints, fit
from drtstudy.seeds import seed_for
from drtstudy.settings import shared as shared
from drtstudy.settings.declare import NoSettings, build
from drtstudy.settings.forms import Values
from drtstudy.study.objectives import OBJECTIVES

Recall = Callable[[Any, Callable[[], Projection]], Projection]
"""Given a key and a way to solve, returns the solution, perhaps from memory."""


@dataclass(frozen=True)
class Learned:
    network: Network
    architecture: dict[str, Any]
    dim: int
    curves: Curves
    objective: Objective | None = None  # of a trained network


@dataclass(frozen=True)
class Watch:
    """After each share of its steps, a network in training is shown to `goes_on`."""

    shares: Sequence[float]
    goes_on: Callable[[Learned, int], bool]  # also given the steps taken


@dataclass(frozen=True)
class Learner:
    """Trials and estimators both learn through this, so they cannot drift apart."""

    objective: str
    values: Values
    seed: int
    device: torch.device
    watch: Watch | None = None

    def learn(
        self, x: Tensor, labels: Tensor, shape: Sequence[int], recall: Recall | None = None
    ) -> Learned:
        """`x` is flat rows of `shape`. `labels` count from 0 without gaps."""
        asked = build(shared.EmbeddingSettings, self.values).dim
        dim = None if asked == "auto" else asked
        if "network.kind" in self.values:
            return self._train(x, labels, shape, dim or shared.AUTO_DIM)
        if "dim" in self.values:
            projection = self._solve(x, labels, dim, recall or (lambda _, solve: solve()))
            architecture, network, dim = projection.network(math.prod(shape), dim)
            return Learned(network, architecture, dim, projection.curves)
        identity, width = {"kind": "identity"}, math.prod(shape)
        return Learned(build_network(identity, shape, width), identity, width, Curves())

    def _train(self, x: Tensor, labels: Tensor, shape: Sequence[int], dim: int) -> Learned:
        values, group = self.values, OBJECTIVES.get(self.objective)
        architecture = {
            n.removeprefix("network."): v for n, v in values.items() if n.startswith("network.")
        }
        kind = pkgutil.resolve_name(str(group.implementation) if group else self.objective)
        training = build(shared.TrainingSettings, values, "training")
        torch.default_generator.manual_seed(seed_for(self.seed, "weights"))
        network = build_network(architecture, shape, dim, training.dropout)
        objective = kind(build(group or getattr(kind, "Settings", NoSettings), values))
        x = x.clone().view(-1, *shape)  # other trials share the original
        seed = seed_for(self.seed, "batches")
        so_far, watch = Learned(network, architecture, dim, Curves(), objective), self.watch
        checkpoints = Checkpoints(watch.shares, partial(watch.goes_on, so_far)) if watch else None
        curves = fit(network, objective, x, labels, training, seed, self.device, checkpoints)
        return replace(so_far, curves=curves)

    def _solve(self, x: Tensor, labels: Tensor, dim: int | None, recall: Recall) -> Projection:
        group = OBJECTIVES[self.objective]
        settings = build(group, self.values)
        solve = pkgutil.resolve_name(str(group.solver))
        key = settings, dim if settings.solves_each_dim else None
        return recall(key, lambda: solve(x, labels, settings, dim))
