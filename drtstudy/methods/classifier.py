"""The base of the ordinary classifiers. The embedding of such a method is its class scores."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from drtstudy.lazy import np
from drtstudy.methods.base import Method, Task
from drtstudy.seeds import seed_for
from drtstudy.settings.declare import Setting, setting
from drtstudy.settings.forms import Choices


class LinearWeights(NamedTuple):
    weight: np.ndarray  # (features, classes)
    bias: np.ndarray


@dataclass(frozen=True)
class Classifier(Method):
    classifies = True
    draws: ClassVar[bool] = True  # at random. If not, trials with the same rows share its fit
    holds_rows: ClassVar[bool] = False  # once fitted, it may give training rows away

    @classmethod
    def shared_settings(cls) -> dict[str, Setting]:
        return {}

    @property
    def linear(self) -> bool:
        return False

    def estimator(self, x: np.ndarray) -> Any:
        """An unfitted scikit-learn classifier for these training rows."""
        raise NotImplementedError

    def fitted_to(self, task: Task) -> Any:
        """What `fitted` gives, or else a result of its own kind."""
        sample = task.sample
        return self.fitted(sample.inputs.double().numpy(), sample.labels.numpy(), task.seed)

    def fitted(self, x: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        """The estimator, or else its `LinearWeights`. Any seed that it leaves open is set."""
        from sklearn.exceptions import ConvergenceWarning

        estimator = self.estimator(x)
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: seed_for(seed, "weights")})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # validation judges what it reached
            warnings.filterwarnings("ignore", "The number of unique classes")
            estimator.fit(x, labels)
        return estimator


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


def linear_weights(fitted: Any) -> LinearWeights:
    """Of a linear classifier of scikit-learn, with a column for each class, of two classes too."""
    halves = np.array([-0.5, 0.5]) if len(fitted.coef_) == 1 else np.ones(len(fitted.coef_))
    return LinearWeights(fitted.coef_.T * halves, fitted.intercept_ * halves)
