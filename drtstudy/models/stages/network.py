"""The map that a method has learned: a trained network, or a solver's projection."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.errors import DivergedError
from drtstudy.learning.lipschitz import lipschitz_bound
from drtstudy.learning.networks import Network, build_network
from drtstudy.models.description import Description
from drtstudy.models.stages.base import Arrays, Stage
from drtstudy.user_code import Sources, importable


class LearnedMap(Stage):
    kind = "network"
    title = "network"
    trained = True
    learns = True

    def __init__(
        self,
        network: Network,
        architecture: dict[str, Any],
        shape: Sequence[int],
        dim: int,
        code: Sources,
    ) -> None:
        super().__init__()
        self.network = network
        self.architecture = architecture
        self.shape = list(shape)  # of a preprocessed row
        self.dim = dim
        self.code = code  # of a plug-in network
        self.linear = architecture["kind"] in ("projection", "linear")
        self.holds_rows = architecture["kind"] == "kernel"

    def forward(self, x: Tensor) -> Tensor:
        with importable(self.code):
            return self.network(x).to(self.precision.dtype)

    def transform(self, x: Tensor) -> Tensor:
        with importable(self.code):
            z = self.network.embed(x)
        if z.shape != (len(x), self.dim):
            raise ValueError(f"the network's output has shape {tuple(z.shape)}, not (rows, dim)")
        if not z.square().sum().isfinite():
            raise DivergedError("the embedding is not finite")
        return z

    def stretch(self, gain: np.ndarray) -> np.ndarray | None:
        if not self.network.bounded:
            return None
        return gain * abs(float(self.network.multiplier)) * lipschitz_bound(self.network)

    def options(self) -> dict[str, Any]:
        return {"architecture": self.architecture, "shape": self.shape, "dim": self.dim}

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        if ":" in options["architecture"]["kind"] and not about.code:
            raise ValueError("it names a plug-in network but lacks its source")
        with torch.random.fork_rng(devices=[]), importable(about.code):
            stage = cls(build_network(**options), code=about.code, **options)
        stage.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return stage
