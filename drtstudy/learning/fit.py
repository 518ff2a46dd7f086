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
    objective: BaseObjective | None = None
    training: Training | None = None  # until it is finished

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.network.state_dict().values())

    def checkpoints(self, shares: Sequence[float]) -> Iterator[int]:
        """Those of `Training`. A method that trains nothing has none."""
        return self.training.checkpoints(shares) if self.training else iter(())

    def finish(self, early: bool = False) -> Self:
        if self.training:
            self.curves, self.training = self.training.finish(early), None
        return self
