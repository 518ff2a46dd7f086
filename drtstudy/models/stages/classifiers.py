"""A fitted classifier as the last stage, from features to a score for each class."""

import pkgutil
import zipfile
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.errors import InputError
from drtstudy.learning.kernels import KernelFeatures
from drtstudy.messages import listed
from drtstudy.methods.classifier import LinearWeights, linear_weights
from drtstudy.models.description import Description
from drtstudy.models.stages.base import Arrays, Stage
from drtstudy.user_code import importable

LEAD = 1e-3  # of the decided class, where its score would not be the highest
BLOCK_MARGINS = 2**22
_OWN_PACKAGES = ("sklearn", "numpy", "drtstudy")


class ClassScores(Stage):
    trained = True
    scores_classes = True
    learns = True


class LinearScores(ClassScores):
    kind = "linear_scores"

    weight: Tensor  # (features, classes), in float64
    bias: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return (x.double() @ self.weight + self.bias).to(self.precision.dtype)


class EstimatorScores(ClassScores):
    """Of any scikit-learn classifier, which was fitted on the classes 0, 1, 2 and so on."""

    kind = "estimator"
    differentiable = False
    linear = False
    libraries = ("scikit-learn", "skops")

    def __init__(self, estimator: Any, holds_rows: bool = False) -> None:
        super().__init__()
        self.estimator = estimator
        self.holds_rows = holds_rows
        self.title = type(estimator).__name__

    def forward(self, x: Tensor) -> Tensor:
        if not len(x):
            return self.precision.new_zeros(0, len(self.estimator.classes_))
        return self.scores(*self.answers(x))

    def answers(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Its probabilities or decision values, and the class that it predicts."""
        rows = x.detach().cpu().double().numpy()
        predicted = np.ravel(self.estimator.predict(rows)).astype(np.int64)
        if hasattr(self.estimator, "predict_proba"):
            values = self.estimator.predict_proba(rows)
        elif hasattr(self.estimator, "decision_function"):
            values = self.estimator.decision_function(rows)
        else:
            values = predicted[:, None] == self.estimator.classes_
        if values.ndim == 1:
            values = np.column_stack([-values, values])
        return x.new_tensor(values, dtype=torch.float64), torch.tensor(predicted, device=x.device)

    def scores(self, values: Tensor, predicted: Tensor) -> Tensor:
        """The values, with the predicted class lifted to the top if it is not there alone."""
        own = predicted[:, None] == torch.arange(values.shape[1], device=values.device)
        rival = values.detach().masked_fill(own, -torch.inf).amax(dim=1, keepdim=True)
        behind = rival - values.detach()
        lift = torch.where(own & (behind >= 0), behind + LEAD, 0)
        return (values + lift).to(self.precision.dtype)

    def arrays(self) -> Arrays:
        import skops.io

        stored = skops.io.dumps(self.estimator, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        return {"skops": np.frombuffer(stored, np.uint8)}

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        import skops.io

        stored = arrays["skops"].tobytes()
        named = skops.io.get_untrusted_types(data=stored)
        foreign = [name for name in named if not _is_own_class(name)]
        if foreign and not about.code:  # whose loading the user has allowed
            raise InputError(f"The model's classifier names code that it lacks: {listed(foreign)}.")
        with importable(about.code):
            return cls(skops.io.loads(stored, trusted=named))


class ForestScores(EstimatorScores):
    """The same shares as `predict_proba`, whose overhead for each tree would slow an attack."""

    kind = "forest"

    def answers(self, x: Tensor) -> tuple[Tensor, Tensor]:
        rows = np.ascontiguousarray(x.detach().cpu().numpy(), np.float32)
        trees = self.estimator.estimators_
        total = sum(tree.tree_.predict(rows) for tree in trees)
        shares = x.new_tensor(total / len(trees), dtype=torch.float64)
        return shares, shares.argmax(dim=1)


class SvmScores(EstimatorScores):
    """A class scores its worst margin against any other. An attack needs their gradients."""

    kind = "svm"
    differentiable = True

    def answers(self, x: Tensor) -> tuple[Tensor, Tensor]:
        blocks = x.split(max(1, BLOCK_MARGINS // len(self.estimator.classes_) ** 2))
        worst = torch.cat([self.worst(self._margins(block)) for block in blocks])
        top, predicted = worst.detach().max(dim=1)
        undecided = top <= 0  # no class has beaten all others
        if undecided.any():
            found = self.estimator.predict(x[undecided].detach().cpu().double().numpy())
            predicted[undecided] = torch.tensor(found, device=x.device)
        return worst, predicted

    @staticmethod
    def worst(margins: Tensor) -> Tensor:
        """From (rows, classes, rivals)."""
        classes = torch.arange(margins.shape[1], device=margins.device)
        return margins.masked_fill(classes[:, None] == classes, torch.inf).amin(dim=2)

    def _margins(self, x: Tensor) -> Tensor:
        svm = self.estimator
        vectors = x.new_tensor(svm.support_vectors_, dtype=torch.float64)
        kernel = KernelFeatures(svm.kernel, 1 / svm._gamma, 1, vectors)(x)
        weights, bias = (part.to(x.device) for part in self._coefficients)
        counts = svm.n_support_.tolist()
        parts = zip(kernel.split(counts, dim=1), weights.split(counts), strict=True)
        support = torch.stack([own @ weight for own, weight in parts], dim=1) + bias
        return support - support.transpose(1, 2)

    @cached_property
    def _coefficients(self) -> tuple[Tensor, Tensor]:
        """Each vector's weight for its own class against each rival, and each pair's bias."""
        svm = self.estimator
        count = len(svm.classes_)
        rivals = np.arange(count) != np.repeat(np.arange(count), svm.n_support_)[:, None]
        weights = np.zeros(rivals.shape)
        weights[rivals] = np.abs(svm.dual_coef_.T).ravel()
        bias = np.zeros((count, count))
        bias[np.triu_indices(count, 1)] = -svm.intercept_ if count == 2 else svm.intercept_
        return torch.tensor(weights), torch.tensor(bias)


def scores_of(fitted: Any, holds_rows: bool) -> ClassScores:
    """The stage that knows most about this classifier, so that it meets the strongest attack."""
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    if getattr(type(fitted), "predict", None) is LogisticRegression.predict:  # all linear ones
        fitted = linear_weights(fitted)
    if isinstance(fitted, LinearWeights):
        return LinearScores(weight=fitted.weight, bias=fitted.bias)
    if type(fitted) in (RandomForestClassifier, ExtraTreesClassifier):
        return ForestScores(fitted)
    if type(fitted) is SVC and fitted.kernel in ("rbf", "linear") and not fitted.break_ties:
        return SvmScores(fitted, holds_rows=True)
    return EstimatorScores(fitted, holds_rows)


def _is_own_class(name: str) -> bool:
    """A function is not, since a FunctionTransformer would call it."""
    return name.partition(".")[0] in _OWN_PACKAGES and isinstance(pkgutil.resolve_name(name), type)
