"""The nearest of some learned prototypes, which are trained for a certified margin."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Literal

from drtstudy.lazy import learning
from drtstudy.methods.base import Method, Task
from drtstudy.methods.classifier import Classifier
from drtstudy.methods.softmax import Softmax
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import Setting, setting
from drtstudy.settings.forms import Range
from drtstudy.settings.shared import NETWORK_SETTINGS

STEP = 0.1  # in neighbour units


@dataclass(frozen=True)
class Prototypes(Classifier):
    per_class: int = setting(
        20,
        search=Range(2, 60, log=True),
        at_least=1,
        at_most=1000,
        doc="The prototypes of each class, or as many as it has rows.",
    )
    margin: float = setting(
        0.3,
        search=Range(0.1, 1.0, log=True),
        above=0,
        at_most=100,
        doc="Training rewards each row's certified margin up to this many neighbour units.",
    )
    iterations: int = setting(
        300, at_least=0, at_most=10**6, doc="The steps of Adam that follow k-means."
    )
    guided_by: Literal["discriminant", "network"] = setting(
        "discriminant",
        key="teacher",
        doc="What the earlier rounds of `self_training` learn, to spread the labels again in it. "
        "`network` trains the study's network by softmax.",
    )

    @classmethod
    def shared_settings(cls) -> dict[str, Setting]:
        return {
            name: dataclasses.replace(shared, when=shared.when or ("teacher", "network"))
            for name, shared in NETWORK_SETTINGS.items()
        }

    @property
    def linear(self) -> bool:
        return True

    @property
    def needs_unit(self) -> bool:
        return True

    @property
    def teacher(self) -> Method | None:
        return Softmax() if self.guided_by == "network" else None

    def fitted_to(self, task: Task) -> learning.LearnedPrototypes:
        sample = task.sample
        unit = learning.neighbour_unit(sample) or 1.0
        return learning.learn_prototypes(
            sample.inputs.float(),
            sample.labels,
            self.per_class,
            self.margin * unit,
            self.iterations,
            STEP * unit,
            seed_for(task.seed, "weights"),
        )
