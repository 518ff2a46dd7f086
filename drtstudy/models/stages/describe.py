"""Replaces each image by histograms of its local patterns or gradients. It fits nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drtstudy.data.features import DESCRIPTORS
from drtstudy.models.stages.base import Stage


class Describe(Stage):
    kind = "describe"
    differentiable = False
    in_onnx = False

    def __init__(self, features: str, shape: Sequence[int]) -> None:
        super().__init__()
        self.features = features
        self.shape = list(shape)
        self.title = f"{features} features"
        self.libraries = (DESCRIPTORS[features].library,)

    def transform(self, x: Any) -> np.ndarray:
        return DESCRIPTORS[self.features].compute(np.asarray(x), self.shape)

    def options(self) -> dict[str, Any]:
        return {"features": self.features, "shape": self.shape}
