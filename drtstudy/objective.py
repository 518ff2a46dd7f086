"""What the training loop asks of an objective."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from drtstudy.lazy import Tensor, learning, torch

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Start:
    """The training sample, and the untrained embedding of some or all of it. All on the CPU."""

    x: Tensor  # the reference features
    labels: Tensor  # 0 to classes − 1
    probe: Tensor  # the rows that were embedded
    probe_z: Tensor

    @property
    def dim(self) -> int:
        return self.probe_z.shape[1]

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True)
class Thresholds:
    positive: float
    negative: float
    lowered: bool = False  # the rule broke t(+1) < t(−1), so t(+1) was lowered


@dataclass(frozen=True)
class Hinge:
    """The H whose values on training and held-out pairs are the paper's R_emp and R."""

    t: Thresholds
    weighting: learning.Weighting
    input_distance: str = "euclidean"
    feature_distance: str = "euclidean"


class BaseObjective(ABC, Generic[Settings]):
    """A loss on embeddings. Modules and parameters among its attributes are trained too."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.neighbours: learning.Neighbours | None = None  # every batch brings some of them
        self.hinge: Hinge | None = None

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        """The fixed factor on the network's output, given some rows and their first embedding."""
        return 1.0

    def prepare(self, start: Start) -> None:
        """Called once, before the first step."""

    @abstractmethod
    def terms(self, z: Tensor, batch: learning.Batch) -> dict[str, Tensor]:
        """Named scalars whose sum is the loss. `z` is the embedding of the batch's rows."""

    def classify(self, z: Tensor) -> Tensor | None:
        """Predicted labels, if the objective has a classifier of its own."""
        return None

    def facts(self) -> dict[str, float]:
        """What `prepare` worked out, for the trial's record."""
        if self.hinge is None:
            return {}
        return {
            "threshold_pos": self.hinge.t.positive,
            "threshold_neg": self.hinge.t.negative,
            "threshold_lowered": float(self.hinge.t.lowered),
        }


def own_weights(objective: BaseObjective) -> torch.nn.Module:
    """What is trained, and moved to the device, along with the network."""
    nn = torch.nn
    if isinstance(objective, nn.Module):
        return objective
    parts = vars(objective).values()
    return nn.ParameterList(part for part in parts if isinstance(part, nn.Module | nn.Parameter))


def check_terms(terms: object) -> None:
    if not isinstance(terms, dict) or not terms:
        raise TypeError("terms() must return a dict, as in {'loss': value}")
    for name, term in terms.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise TypeError(f"terms() names a term {name!r}; use letters, digits and underscores")
        if not isinstance(term, torch.Tensor) or term.shape != ():
            raise TypeError(f"terms() must give {name} as a tensor of one number, such as a mean")
