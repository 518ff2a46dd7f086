"""What a method declares about itself, and what it is given to fit."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from drtstudy.lazy import learning, torch
from drtstudy.learning.objective import Hinge
from drtstudy.settings.declare import Condition, Setting, build, settings_of
from drtstudy.settings.forms import Value, Values
from drtstudy.settings.shared import EMBEDDING_SETTINGS

if TYPE_CHECKING:
    from drtstudy.methods.config import TrialConfig


@dataclass(frozen=True)
class Task:
    """What one fit depends on. Trials and estimators both make one, so they cannot drift apart."""

    sample: learning.Sample
    config: TrialConfig
    seed: int
    device: torch.device
    # Given a key and a way to solve, returns the solution, perhaps that of an earlier trial.
    cached: Callable[[Hashable, Callable[[], Any]], Any] = lambda key, solve: solve()
    build_network: Callable[..., learning.Network] | None = None  # for a backbone
    packs: bool = True  # False keeps to the plain training loop


@dataclass(frozen=True)
class Method:
    """An instance is a method at one trial's settings, which are its fields.

    The rest of the package asks a method what it is, and never goes by its name.
    """

    learns: ClassVar[bool] = True
    uses_labels: ClassVar[bool] = True  # if it learns
    classifies: ClassVar[bool] = False  # its embedding is a score for each training class
    mixes: ClassVar[bool] = False  # it weighs the other methods, and fits nothing of its own
    spreads: ClassVar[bool] = False  # it is handed the unlabelled rows, and guesses for itself
    quick: ClassVar[bool] = False  # so it runs in the first round
    needs_classmates: ClassVar[bool] = False  # it cannot fit if every class has one row
    only_when: ClassVar[dict[str, Condition]] = {}  # conditions on the settings that it inherits

    @classmethod
    def of(cls, objective: str, values: Values) -> Self:
        return build(cls, values)

    @classmethod
    def own_settings(cls) -> dict[str, Setting]:
        return {
            name: dataclasses.replace(setting, when=cls.only_when.get(name, setting.when))
            for name, setting in settings_of(cls).items()
        }

    @classmethod
    def further_settings(
        cls, objective: str, listed: Callable[[str], list[Value]]
    ) -> dict[str, Setting]:
        """Those that depend on what a study file has `listed` for its own. Raises ValueError."""
        return {}

    @classmethod
    def shared_settings(cls) -> dict[str, Setting]:
        """Which of `dim`, `network` and `training` it takes."""
        return EMBEDDING_SETTINGS if cls.learns else {}

    @classmethod
    def problem(cls, values: dict[str, list[Any]]) -> str | None:
        """Why the values that a study file lists for its settings cannot go together.

        They include its `objective`.
        """
        return None

    @property
    def references(self) -> list[str]:
        """Each `module:Name` that its own settings hold. Its model needs the code of these."""
        return []

    @property
    def trains_network(self) -> bool:
        """If so it has checkpoints, and can be pruned."""
        return False

    @property
    def packs(self) -> bool:
        """Whether its objective has a packed form, at these settings."""
        return False

    @property
    def stretches(self) -> bool:
        """Whether it has a `worst_case`. Asking this does not load torch."""
        return False

    @property
    def worst_case(self) -> learning.WorstCase | None:
        """The penalty on stretching that it trains with, if any."""
        return None

    @property
    def unlabelled_rows(self) -> int:
        """How many it wants besides the training sample, without self-training."""
        return 0

    @property
    def needs_unit(self) -> bool:
        """Whether any of its lengths counts in neighbour units."""
        return self.stretches

    @property
    def teacher(self) -> Method | None:
        """Learns the embedding in which self-training spreads again. Else a discriminant does."""
        return self if self.learns and self.uses_labels and not self.classifies else None

    @property
    def linear(self) -> bool:
        """Whether its map is, if it trains no network."""
        return True

    @property
    def distance(self) -> str:
        """The one in which it shapes the embedding, and by default is scored."""
        return "euclidean"

    @property
    def max_rows(self) -> float:
        return math.inf

    def dim_limits(self, rows: int, classes: int, features: int) -> dict[str, int]:
        """Bounds on `dim` for such a training sample, each under the words that explain it."""
        return {}

    def hinge(self, facts: dict[str, float]) -> Hinge | None:
        """The pair hinge that a finished trial with these facts was trained on, if any."""
        return None

    def fit(self, task: Task) -> learning.Fit:
        """Its map from the preprocessed rows, which by default leaves them as they are."""
        width = math.prod(task.sample.shape)
        return learning.Fit(learning.Network([]), {"kind": "identity"}, width)


def in_turn(values: dict[str, list[Any]]) -> Iterator[Values]:
    """The fewest settings among which each listed value has its turn, for a `problem` to try."""
    for turn in range(max(map(len, values.values()))):
        yield {name: each[turn % len(each)] for name, each in values.items()}
