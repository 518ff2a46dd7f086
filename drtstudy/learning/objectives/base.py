"""What the training loop asks of an objective."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor, nn

from drtstudy.learning.batches import Batch
from drtstudy.learning.neighbourhoods import Neighbours
from drtstudy.learning.thresholds import initial_thresholds
from drtstudy.study.objectives import DmlSettings, DrtSettings, ObjectiveSettings

Settings = TypeVar("Settings", bound=ObjectiveSettings)
HingeSettings = TypeVar("HingeSettings", DrtSettings, DmlSettings)


@dataclass(frozen=True)
class Start:
    """The training sample, and the untrained embedding of some or all of it. All on the CPU."""

    x: Tensor
    labels: Tensor  # 0 to classes − 1
    probe_z: Tensor
    probe_labels: Tensor


class Objective(nn.Module, ABC, Generic[Settings]):
    """A loss on embeddings. Any parameters of its own are trained with the network's."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.neighbours: Neighbours | None = None  # if set, every batch brings some of these pairs

    @abstractmethod
    def initial_distance(self, input_distance: float) -> float:
        """The mean distance that the untrained embedding should have, given the input's."""

    def prepare(self, start: Start) -> None:
        """Called once, before the first step."""

    @abstractmethod
    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Named scalars whose sum is the loss. `z` is the embedding of `batch.x`."""

    def classify(self, z: Tensor) -> Tensor | None:
        """Predicted labels, if the objective has a classifier of its own."""
        return None

    def facts(self) -> dict[str, float]:
        """What `prepare` worked out, for the trial's record."""
        return {}


class HingeObjective(Objective[HingeSettings]):
    """An objective with thresholds t(+1) and t(−1), fixed by the untrained embedding."""

    def initial_distance(self, input_distance: float) -> float:
        return self.settings.init_scale * input_distance

    def prepare(self, start: Start) -> None:
        self.t = initial_thresholds(start.probe_z, start.probe_labels, self.settings)

    def facts(self) -> dict[str, float]:
        return {
            "threshold_pos": self.t.positive,
            "threshold_neg": self.t.negative,
            "threshold_lowered": float(self.t.lowered),
        }
