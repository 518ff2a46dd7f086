"""The base of the methods that train the study's network on an objective."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from drtstudy.lazy import learning, torch
from drtstudy.learning.objective import BaseObjective
from drtstudy.methods.base import Method, Task
from drtstudy.methods.packing import packs
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import Condition, Setting, setting
from drtstudy.settings.forms import Range
from drtstudy.settings.shared import AUTO_DIM, MAX_UNLABELLED, NETWORK_SETTINGS

INIT_SCALE = "Mean distance in the untrained embedding, over the mean input distance."
INIT_DISTANCE = "Mean distance in the untrained embedding."
TRAINED_DISTANCE = "trained_distance"  # a setting that a plug-in or a library supplies
WORST_CASE = ("isometry", "worst_case")
WEIGHT = "w, the weight of the worst-case term."


@dataclass(frozen=True, kw_only=True)
class NetworkMethod(Method):
    network_when: ClassVar[Condition | None] = None  # if only some of its forms have a network
    keeps_scale: ClassVar[bool] = False  # its loss and its embedding are in the inputs' own units

    isometry: Literal["none", "worst_case"] = setting(
        "none",
        doc="`worst_case` adds robust DRT's penalty on stretching in the worst direction.",
    )
    worst_case_weight: float = setting(
        0.1, search=Range(0.01, 1.0, log=True), at_least=0, when=WORST_CASE, doc=WEIGHT
    )
    worst_case_length: float = setting(
        0.4,
        search=Range(0.2, 0.8, log=True),
        above=0,
        at_most=100,
        when=WORST_CASE,
        doc="The length of the step whose stretch it penalises, in neighbour units.",
    )
    unlabelled: int = setting(
        0,
        at_least=0,
        at_most=MAX_UNLABELLED,
        when=WORST_CASE,
        doc="The most unlabelled rows on which it is penalised too.",
    )

    @classmethod
    def shared_settings(cls) -> dict[str, Setting]:
        return super().shared_settings() | {
            name: dataclasses.replace(shared, when=shared.when or cls.network_when)
            for name, shared in NETWORK_SETTINGS.items()
        }

    @property
    def trains_network(self) -> bool:
        when = self.network_when
        return when is None or getattr(self, when[0]) in when[1:]

    @property
    def stretches(self) -> bool:
        return self.isometry == "worst_case"

    @property
    def worst_case(self) -> learning.WorstCase | None:
        if not self.stretches:
            return None
        return learning.WorstCase(self.worst_case_weight, self.worst_case_length, self.keeps_scale)

    @property
    def unlabelled_rows(self) -> int:
        return self.unlabelled if self.stretches else 0

    @property
    def teacher(self) -> Method:
        """Without the worst-case term, which costs time and some clean accuracy."""
        return dataclasses.replace(self, isometry=type(self).isometry)

    def objective(self) -> BaseObjective:
        raise NotImplementedError

    def fit(self, task: Task) -> learning.Fit:
        architecture, settings = task.config.architecture, task.config.training
        shape, keeps_width = task.sample.shape, architecture["kind"] in ("residual", "backbone")
        dim = task.config.dim or (math.prod(shape) if keeps_width else AUTO_DIM)
        torch.default_generator.manual_seed(seed_for(task.seed, "weights"))
        build, seed = task.build_network or learning.build_network, seed_for(task.seed, "batches")
        network = build(architecture, shape, dim, settings.dropout)
        network.start_from(task.sample.x)
        sample = learning.with_extra_classes(task.sample, settings.extra_classes)
        objective = self.objective()
        gpu = task.device.type == "cuda"
        packed = task.packs and packs(task.config, shape, len(sample.labels), gpu)
        if sample is task.sample and not packed:  # a plug-in might write to what others share
            sample = sample.copy()
        training = learning.Training(
            network, objective, sample, settings, seed, task.device, self.worst_case, packed
        )
        return learning.Fit(network, architecture, dim, objective=objective, training=training)
