"""A classifier with the unlabelled rows that it learned from, which enrolment needs again."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.models.description import Description
from drtstudy.models.stages.base import Arrays, Stage
from drtstudy.models.stages.classifiers import ClassScores


class SelfTrained(ClassScores):
    kind = "self_trained"
    holds_rows = True

    def __init__(self, classifier: Stage, rows: np.ndarray) -> None:
        super().__init__()
        self.classifier = classifier
        self.rows = rows
        self.inner = (classifier,)
        for declared in ("title", "differentiable", "linear", "in_onnx", "libraries"):
            setattr(self, declared, getattr(classifier, declared))

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(x)

    def unlabelled(self) -> Tensor:
        return torch.tensor(self.rows)

    def arrays(self) -> Arrays:
        return {"unlabelled.rows": self.rows}

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        return cls(options["inner"][0], arrays["unlabelled.rows"])
