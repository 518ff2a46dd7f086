"""What a method returns: a network that is ready, or one that is about to be trained."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from drtstudy.learning.curves import Curves
from drtstudy.learning.networks import Network
from drtstudy.learning.objective import BaseObjective
from drtstudy.learning.packs.pack import Stop
from drtstudy.learning.training import Training


@dataclass
class Fit:
    network: Network
    architecture: dict[str, Any]
    dim: int
    curves: Curves = field(default_factory=Curves)
    objective: BaseObjective | None = None
    training: Training | None = None  # until it is finished

    def stops(self, shares: Sequence[float] = ()) -> list[Stop]:
        """Where a pack may take it: to each checkpoint, and then to its end. Empty if unpacked."""
        if not (self.training and (member := self.training.member)):
            return []
        steps = [*self.training.stops(shares), self.training.settings.steps]
        return [(member, step) for step in steps]

    def checkpoints(self, shares: Sequence[float]) -> Generator[int, None, None]:
        """Those of `Training`. A method that trains nothing has none."""
        if self.training:
            yield from self.training.checkpoints(shares)

    def finish(self, early: bool = False) -> Self:
        if self.training:
            self.curves, self.training = self.training.finish(early), None
        return self
