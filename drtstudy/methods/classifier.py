"""The base of the ordinary classifiers. The embedding of such a method is its class scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from drtstudy.lazy import learning, np, torch
from drtstudy.methods.base import Method, Task
from drtstudy.settings.declare import Setting, setting
from drtstudy.settings.forms import Choices

Fitted = tuple[dict[str, Any], dict[str, Any]]
"""An architecture, and the arrays of its layers by their place and name."""


@dataclass(frozen=True)
class Classifier(Method):
    classifies = True

    @classmethod
    def shared_settings(cls) -> dict[str, Setting]:
        return {}

    def arrays(self, x: np.ndarray, labels: np.ndarray, seed: int) -> Fitted:
        """Only a method whose `draws` is true may use the seed."""
        raise NotImplementedError

    @property
    def draws(self) -> bool:
        """Whether its fit is random. If not, trials with the same rows share it."""
        return False

    def fit(self, task: Task) -> learning.Fit:
        return task.cached((self, self.draws and task.seed), lambda: self._fit(task))

    def _fit(self, task: Task) -> learning.Fit:
        x, labels = task.sample.inputs.double().numpy(), task.sample.labels.numpy()
        (architecture, arrays), classes = self.arrays(x, labels, task.seed), int(labels.max()) + 1
        network = learning.build_network(architecture, x.shape[1:], classes)
        network.layers.load_state_dict({name: torch.as_tensor(a) for name, a in arrays.items()})
        return learning.Fit(network, architecture, classes)


@dataclass(frozen=True)
class WeightedClassifier(Classifier):
    class_weight: Literal["none", "balanced"] = setting(
        "none",
        search=Choices(["none", "balanced"]),
        doc="With `balanced`, each class weighs the same in the fit, however few rows it has.",
    )

    @property
    def weights(self) -> str | None:
        """As scikit-learn takes it."""
        return None if self.class_weight == "none" else self.class_weight


def affine(weight: np.ndarray, bias: np.ndarray) -> Fitted:
    return {"kind": "affine"}, {"0.weight": weight, "0.bias": bias}
