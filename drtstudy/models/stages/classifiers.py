"""A fitted classifier as the last stage, from features to a score for each class."""

import zipfile
from functools import cached_property
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from drtstudy.errors import InputError
from drtstudy.learning.kernels import KernelFeatures
from drtstudy.messages import listed
from drtstudy.methods.classifier import LinearWeights, linear_weights
from drtstudy.methods.estimator_text import own_member
from drtstudy.models.description import Description
from drtstudy.models.stages.base import Arrays, Stage
from drtstudy.user_code import allowed_code, importable

LEAD = 1e-3  # the least by which the decided class is ahead
LEAD_SHARE = 1e-4  # the same, as a share of scores so large that they would round LEAD away
BLOCK_MARGINS = 2**22
# What scikit-learn's own estimators hold once they are fitted, besides their own classes.
_HELPERS = {
    "drtstudy.ledger.migrations.classifiers.StoredForest",
    "functools.partial",
    "numpy.dtype",
    "numpy.mean",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.cluster._kmeans._kmeans_single_lloyd",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",
}
_SCORE_FUNCTIONS = ("sklearn.metrics.", "sklearn.feature_selection.")


class ClassScores(Stage):
    trained = True
    scores_classes = True
    learns = True


class LinearScores(ClassScores):
    kind = "linear_scores"
    linear = True

    weight: Tensor  # (features, classes), in float64
    bias: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return (x.double() @ self.weight + self.bias).to(self.precision.dtype)


class EstimatorScores(ClassScores):
    """Of any scikit-learn classifier, which was fitted on the classes 0, 1, 2 and so on."""

    kind = "estimator"
    differentiable = False
    libraries = ("scikit-learn", "skops")

    def __init__(self, estimator: Any, holds_rows: bool = False) -> None:
        super().__init__()
        self.estimator = estimator
        self.holds_rows = holds_rows
        self.title = type(estimator).__name__
        self.code = allowed_code()  # of which it may import more when it predicts

    def forward(self, x: Tensor) -> Tensor:
        if not len(x):
            return self.precision.new_zeros(0, len(self.estimator.classes_))
        try:
            with importable(self.code):
                values, predicted = self.answers(x)
        except ValueError as error:  # such as too few examples for its neighbours
            raise InputError(f"The model's {self.title} cannot predict: {error}") from error
        return self.scores(values, predicted)

    def answers(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Its probabilities or decision values, and the class that it predicts."""
        rows = x.detach().cpu().double().numpy()
        predicted = np.ravel(self.estimator.predict(rows)).astype(np.int64)
        marks = predicted[:, None] == self.estimator.classes_
        values = marks
        if hasattr(self.estimator, "predict_proba"):
            values = self.estimator.predict_proba(rows)
        elif hasattr(self.estimator, "decision_function"):
            values = self.estimator.decision_function(rows)
        if values.ndim == 1:
            values = np.column_stack([-values, values])
        if values.shape != marks.shape:
            values = marks
        values = np.where(np.isfinite(values).all(axis=1, keepdims=True), values, marks)
        return x.new_tensor(values, dtype=torch.float64), torch.tensor(predicted, device=x.device)

    def scores(self, values: Tensor, predicted: Tensor) -> Tensor:
        """The values, with the predicted class lifted until it is clearly at the top."""
        own = predicted[:, None] == torch.arange(values.shape[1], device=values.device)
        rival = values.detach().masked_fill(own, -torch.inf).amax(dim=1, keepdim=True)
        behind = rival - values.detach()
        lead = (LEAD_SHARE * rival.abs()).clamp(min=LEAD)
        lift = torch.where(own, (behind + lead).clamp(min=0), 0)
        return (values + lift).to(self.precision.dtype)

    def options(self) -> dict[str, Any]:
        return {"fitted_by": sklearn_release()}

    def arrays(self) -> Arrays:
        import skops.io

        try:
            stored = skops.io.dumps(
                self.estimator, compression=zipfile.ZIP_DEFLATED, compresslevel=1
            )
        except (TypeError, RuntimeError) as error:
            raise InputError(f"skops cannot store the fitted {self.title}: {error}") from error
        return {"skops": np.frombuffer(stored, np.uint8)}

    @classmethod
    def restored(cls, options: dict[str, Any], arrays: Arrays, about: Description) -> Self:
        import skops.io

        stored = arrays["skops"].tobytes()
        named = skops.io.get_untrusted_types(data=stored)
        foreign = [name for name in named if not _is_harmless(name)]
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

    @property
    def nbytes(self) -> int:
        return self.estimator.support_vectors_.nbytes + 2 * self.estimator.dual_coef_.nbytes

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
    from sklearn.svm import SVC

    if _is_linear(fitted):
        fitted = linear_weights(fitted)
    if isinstance(fitted, LinearWeights):
        return LinearScores(weight=fitted.weight, bias=fitted.bias)
    if type(fitted) in (RandomForestClassifier, ExtraTreesClassifier):
        return ForestScores(fitted)
    if type(fitted) is SVC and fitted.kernel in ("rbf", "linear") and not fitted.break_ties:
        return SvmScores(fitted, holds_rows=True)
    last = last_step(fitted)
    if getattr(last, "decision_function_shape", None) == "ovo":
        last.decision_function_shape = "ovr"  # a score for each class, and the same predictions
    return EstimatorScores(fitted, holds_rows)


def last_step(fitted: Any) -> Any:
    """The classifier that decides, at the end of any Pipeline and inside any search."""
    from sklearn.pipeline import Pipeline

    if isinstance(fitted, Pipeline):
        return last_step(fitted[-1])
    return last_step(fitted.best_estimator_) if hasattr(fitted, "best_estimator_") else fitted


def sklearn_release() -> str:
    """Such as 1.9. What a fitted estimator holds may change its meaning from one to the next."""
    return ".".join(version("scikit-learn").split(".")[:2])


def _is_linear(fitted: Any) -> bool:
    """Not if two classes always tie, as under a heavy ℓ1 penalty: a head would choose another."""
    from sklearn.linear_model import LogisticRegression

    kind = type(fitted)
    if not kind.__module__.startswith("sklearn.") or kind.predict is not LogisticRegression.predict:
        return False
    by_class = np.vstack(linear_weights(fitted)).T
    return len(np.unique(by_class, axis=0)) == len(by_class)


def _is_harmless(dotted: str) -> bool:
    """A FunctionTransformer would call any function, and some classes write files when built."""
    if dotted in _HELPERS:
        return True
    module, _, name = dotted.rpartition(".")
    found = own_member(module, name)
    if found is None or isinstance(found, type):
        return found is not None
    return found.__module__.startswith(_SCORE_FUNCTIONS) and not name.startswith("_")
