"""The objectives as scikit-learn transformers. They take X as given, so scale it first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from drtstudy.data.preprocess import far_offsets
from drtstudy.errors import InputError
from drtstudy.learning.batches import Sample
from drtstudy.methods.base import Task
from drtstudy.methods.config import TrialConfig
from drtstudy.methods.dml import Dml
from drtstudy.methods.drt import Drt
from drtstudy.methods.hinge import HingeMethod
from drtstudy.methods.mcml import Mcml
from drtstudy.methods.softmax import Softmax
from drtstudy.settings.forms import Values
from drtstudy.settings.shared import (
    IMAGE_NETWORKS,
    NetworkSettings,
    TrainingSettings,
)
from drtstudy.study.parameters import checked_values
from drtstudy.study.plugins import Sources, importable

_FLOATS = [np.float64, np.float32]
_BLOCK = 512


@dataclass(eq=False, repr=False, kw_only=True)
class _Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    shape: Sequence[int] | None = None  # (channels, height, width) of a flat row, for images
    random_state: Any = 0
    device: str = "cpu"

    def _method(self) -> tuple[str, Values, Sources]:
        """The objective, its settings as a trial has them, and any plug-in's source."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, y = validate_data(self, X, y, dtype=_FLOATS, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds one class, and there is nothing to learn from one.")
        objective, values, self.code_ = self._method()
        config, shape = TrialConfig.of(objective, values), tuple(self.shape or x.shape[1:])
        _check_input(config, shape, x)
        deep, device = config.method.trains_network, torch.device(self.device)
        # Training is in single precision, which would lose the detail of a column far from 0.
        self.offset_ = far_offsets(x) if deep else np.zeros(x.shape[1])
        rows = torch.tensor(np.ascontiguousarray(x - self.offset_, np.float32 if deep else None))
        task = Task(Sample(rows, torch.tensor(labels), shape), config, self._seed(), device)
        generators = torch.random.fork_rng([device] if device.type == "cuda" else [])
        with generators, torch.enable_grad(), importable(self.code_):
            fit = config.method.fit(task).finish()
        # In double precision, a row's embedding does not depend on the rows that come with it.
        self.network_ = fit.network.cpu().double().eval()
        self.loss_curves_ = fit.curves.terms
        self._n_features_out = fit.dim
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=_FLOATS, reset=False)
        blocks = (x[start : start + _BLOCK] - self.offset_ for start in range(0, len(x), _BLOCK))
        with torch.no_grad(), importable(self.code_):
            z = torch.cat([self.network_(torch.tensor(block)) for block in blocks])
        return z.numpy().astype(x.dtype)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _check_input(config: TrialConfig, shape: tuple[int, ...], x: np.ndarray) -> None:
    if np.prod(shape) != x.shape[1]:
        raise InputError(f"shape is {shape}, but X has {x.shape[1]} features.")
    warps = config.training.augment != "none"
    side = IMAGE_NETWORKS.get(kind := config.architecture.get("kind", ""), 0)
    if len(shape) != 3 and (warps or side):
        raise InputError(
            "lenet, convnet and augment need images: pass shape=(channels, height, width)."
        )
    if side and min(shape[1:]) < side:
        raise InputError(f"{kind} needs images of at least {side}×{side} pixels, not {shape}.")
    if len(x) > (most := config.method.max_rows):
        raise InputError(f"This solver takes at most {most:,} rows, not {len(x):,}.")


@dataclass(eq=False, repr=False, kw_only=True)
class _Network(_Embedding):
    """Parameters are the study file's settings, without their sections."""

    objective: ClassVar[str]

    dim: int | str = "auto"
    network: str = NetworkSettings.kind
    hidden: Sequence[int] = tuple(NetworkSettings().hidden)
    activation: str = NetworkSettings.activation
    solver: str = TrainingSettings.solver
    steps: int = TrainingSettings.steps
    lr: float = TrainingSettings.lr
    weight_decay: float = TrainingSettings.weight_decay
    batch_size: int | str = TrainingSettings.batch_size
    step_size: float = TrainingSettings.step_size
    l2_penalty: float = TrainingSettings.l2_penalty
    tolerance: float = TrainingSettings.tolerance
    dropout: float = TrainingSettings.dropout
    input_noise: float = TrainingSettings.input_noise
    augment: str = TrainingSettings.augment
    augment_strength: float = TrainingSettings.augment_strength
    precision: str = TrainingSettings.precision

    def _method(self) -> tuple[str, Values, Sources]:
        values = checked_values(self.objective, self.get_params(), type(self).__name__)
        return self.objective, values, {}


@dataclass(eq=False, repr=False, kw_only=True)
class _Hinge(_Network):
    t_init: str = HingeMethod.t_init
    t_pos_quantile: float = HingeMethod.t_pos_quantile
    t_neg_quantile: float = HingeMethod.t_neg_quantile
    t_pos: float | None = HingeMethod.t_pos
    t_neg: float | None = HingeMethod.t_neg
    t_pos_scale: float = HingeMethod.t_pos_scale
    t_neg_scale: float = HingeMethod.t_neg_scale
    pair_weighting: str = HingeMethod.pair_weighting


@dataclass(eq=False, repr=False, kw_only=True)
class DRT(_Hinge):
    """A pair hinge, weighted by `lam`, plus isometry among `kappa` same-class neighbours."""

    objective = "drt"

    lam: float = Drt.lam
    neighbourhood: str = Drt.neighbourhood
    kappa: int = Drt.kappa
    gamma: float | None = Drt.gamma
    gamma_quantile: float = Drt.gamma_quantile
    init_scale: float = Drt.init_scale
    input_distance: str = Drt.input_distance
    feature_distance: str = Drt.feature_distance


@dataclass(eq=False, repr=False, kw_only=True)
class DML(_Hinge):
    """A hinge on squared distances or, with `form="smooth"`, Hu, Lu and Tan's."""

    objective = "dml"

    form: str = Dml.form
    init_scale: float = Dml.init_scale
    tau: float = Dml.tau
    beta: float = Dml.beta
    init_distance: float = Dml.init_distance


@dataclass(eq=False, repr=False, kw_only=True)
class DeepFace(_Network):
    """The layer below a softmax classifier."""

    objective = "softmax"

    init_distance: float = Softmax.init_distance


@dataclass(eq=False, repr=False, kw_only=True)
class MCML(_Network):
    """Collapses classes. By default convex, of full rank and without a penalty."""

    objective = "mcml"

    form: str = "convex"
    max_iterations: int = Mcml.max_iterations
    stop_below: float = Mcml.stop_below
    init_distance: float = Mcml.init_distance
    penalty: float = Mcml.penalty
    kernel: str = Mcml.kernel
    kernel_width: float = Mcml.kernel_width
    kernel_degree: int = Mcml.kernel_degree
    kernel_penalty: float = Mcml.kernel_penalty

    def get_mahalanobis_matrix(self) -> np.ndarray:
        """A, such that (a − b)ᵀ·A·(a − b) is the squared distance of two rows' embeddings."""
        check_is_fitted(self)
        if (w := self.network_.state_dict().get("layers.0.matrix")) is None:
            raise InputError("Only the forms convex and nonconvex have a Mahalanobis matrix.")
        return (w @ w.T).numpy()


@dataclass(eq=False, repr=False, kw_only=True)
class Method(_Embedding):
    """Any other method of a study, such as a baseline or a plug-in, with a trial's settings."""

    objective: str = "raw"
    settings: Values | None = None
    code: Sources | None = None

    def _method(self) -> tuple[str, Values, Sources]:
        return self.objective, self.settings or {}, self.code or {}


BY_OBJECTIVE = {kind.objective: kind for kind in (DRT, DML, DeepFace, MCML)}
