"""The base of the methods that train the study's network on an objective."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

from drtstudy.lazy import learning, torch
from drtstudy.methods.base import Method, Task
from drtstudy.objective import BaseObjective
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import Condition, Setting
from drtstudy.settings.shared import AUTO_DIM, NETWORK_SETTINGS

INIT_SCALE = "Mean distance in the untrained embedding, over the mean input distance."
INIT_DISTANCE = "Mean distance in the untrained embedding."


@dataclass(frozen=True)
class NetworkMethod(Method):
    network_when: ClassVar[Condition | None] = None  # if only some of its forms have a network

    @classmethod
    def shared_settings(cls) -> dict[str, Setting]:
        return super().shared_settings() | {
            name: dataclasses.replace(setting, when=setting.when or cls.network_when)
            for name, setting in NETWORK_SETTINGS.items()
        }

    @property
    def trains_network(self) -> bool:
        when = self.network_when
        return when is None or getattr(self, when[0]) in when[1:]

    def objective(self) -> BaseObjective:
        raise NotImplementedError

    def fit(self, task: Task) -> learning.Fit:
        architecture, settings = task.config.architecture, task.config.training
        dim, seed = task.config.dim or AUTO_DIM, seed_for(task.seed, "batches")
        torch.default_generator.manual_seed(seed_for(task.seed, "weights"))
        network = learning.build_network(architecture, task.sample.shape, dim, settings.dropout)
        sample = task.sample.copy()  # other trials share the original
        objective = self.objective()
        training = learning.Training(network, objective, sample, settings, seed, task.device)
        return learning.Fit(network, architecture, dim, objective=objective, training=training)
