"""What a method returns: a network that is ready, or one that is about to be trained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from drtstudy.learning.curves import Curves
from drtstudy.learning.networks import Network
from drtstudy.learning.training import Training
from drtstudy.objective import BaseObjective


@dataclass
class Fit:
    network: Network
    architecture: dict[str, Any]
    dim: int
    curves: Curves = field(default_factory=Curves)
    training: Training | None = None

    @property
    def objective(self) -> BaseObjective | None:
        return self.training.objective if self.training else None

    def checkpoints(self, shares: Sequence[float]) -> Iterator[int]:
        """Those of `Training`. A method that trains nothing has none."""
        return self.training.checkpoints(shares) if self.training else iter(())

    def finish(self, early: bool = False) -> Self:
        if self.training:
            self.curves = self.training.finish(early)
        return self
