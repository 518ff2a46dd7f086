"""The objectives as scikit-learn transformers. They take X as given, so scale it first."""

import inspect
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from drtstudy.errors import InputError
from drtstudy.learning.batches import Sample
from drtstudy.learning.devices import repeatable
from drtstudy.methods.base import Task
from drtstudy.methods.config import TrialConfig
from drtstudy.methods.dml import Dml
from drtstudy.methods.drt import Drt
from drtstudy.methods.hinge import HingeMethod
from drtstudy.methods.mcml import Mcml
from drtstudy.methods.network import NetworkMethod
from drtstudy.methods.softmax import Softmax
from drtstudy.models.fitting import Fitting
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.scale import far_offsets
from drtstudy.settings.forms import Values
from drtstudy.settings.shared import (
    IMAGE_NETWORKS,
    NetworkSettings,
    TrainingSettings,
)
from drtstudy.study.parameters import checked_values, keywords
from drtstudy.study.sizes import check_network_size
from drtstudy.study.values import describe_type
from drtstudy.user_code import Sources, importable

_FLOATS = [np.float64, np.float32]
_BLOCK = 512


@dataclass(eq=False, repr=False, kw_only=True)
class _Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    shape: Sequence[int] | None = None  # (channels, height, width) of a flat row, for images
    random_state: Any = 0
    device: str = "cpu"
    categorical: Any = "auto"
    neighbour_unit: float | None = None
    partly_labelled: bool = False

    def _method(self) -> tuple[str, Values, Sources]:
        """The objective, its settings as a trial has them, and any plug-in's source."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the embedding from labelled rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, as numbers without missing values. They are not scaled here, so put
            a scaler in front. Images are flat rows, whose layout `shape` gives.
        y : array-like of shape (n_samples,)
            The class of each row. There must be at least two classes. If `unlabelled` is above 0
            or `partly_labelled` is set, the label −1 marks a row without a class.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If the data or a parameter is wrong. For a parameter it is a `drtstudy.InputError`.
        DrtStudyError
            If training diverges, or the embedding collapses to one point.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> drtstudy.DRT(dim=2, steps=20).fit(X, y).classes_.tolist()
        [0, 1, 2]
        """
        x, given = validate_data(self, X, y, dtype=_FLOATS, ensure_min_samples=2)
        check_classification_targets(given)
        objective, values, self.code_ = self._method()
        config, shape = TrialConfig.of(objective, values), tuple(self.shape or x.shape[1:])
        wanted = config.unlabelled
        known = ~unlabelled_mark(given) if wanted else labelled(given, self.partly_labelled)
        more = x[np.sort(np.random.default_rng(0).permutation(np.flatnonzero(~known))[:wanted])]
        if not known.all():
            x, given = x[known], given[known]
        self.classes_, labels = np.unique(given, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds one class, and there is nothing to learn from one.")
        _check_input(config, shape, x)
        chosen = {name: [value] for name, value in values.items()}
        check_network_size("The network", chosen, shape, len(x), len(x))
        deep, device = config.method.trains_network, torch.device(self.device)
        # Training is in single precision, which would lose the detail of a column far from 0.
        self.offset_ = far_offsets(x) if deep else np.zeros(x.shape[1])
        rows = torch.tensor(np.ascontiguousarray(x - self.offset_, np.float32 if deep else None))
        unlabelled = torch.tensor(more - self.offset_, dtype=rows.dtype) if len(more) else None
        sample = Sample(rows, torch.tensor(labels), shape, unlabelled=unlabelled)
        if config.needs_unit:
            sample = replace(sample, spacing=self._unit(), movable=self._movable(x, shape))
        if len(shape) > 1:
            ends = np.array([[x.min()], [x.max()]]) - self.offset_
            sample = replace(sample, bounds=torch.tensor(ends, dtype=rows.dtype))
        fitting = fitted(Task(sample, config, self._seed(), device), Chain(), self.code_)
        network = fitting.classifier[0] if fitting.classifier else fitting.fit.network
        # In double precision, a row's embedding does not depend on the rows that come with it.
        self.network_ = network.cpu().double().eval()
        self.loss_curves_ = fitting.fit.curves.terms
        self._n_features_out = fitting.dim
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Embed rows, on the CPU. A row's embedding does not depend on the rows that come with it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with the same features, scaled in the same way, as those given to `fit`.

        Returns
        -------
        numpy.ndarray of shape (n_samples, dim)
            The embedding, in float32 if `X` is, and otherwise in float64.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> drtstudy.DRT(dim=2, steps=20).fit(X, y).transform(X[:5]).shape
        (5, 2)
        """
        check_is_fitted(self)
        x = validate_data(self, X, dtype=_FLOATS, reset=False)
        blocks = (x[start : start + _BLOCK] - self.offset_ for start in range(0, len(x), _BLOCK))
        with torch.no_grad(), importable(self.code_):
            z = torch.cat([self.network_(torch.tensor(block)) for block in blocks])
        return z.numpy().astype(x.dtype)

    def _unit(self) -> float | None:
        unit = self.neighbour_unit
        if unit is not None and not (isinstance(unit, Real) and 0 <= float(unit) < np.inf):
            raise InputError(f"neighbour_unit is {unit!r}, but must be None or a number from 0.")
        return None if unit is None else float(unit)

    def _movable(self, x: np.ndarray, shape: tuple[int, ...]) -> torch.Tensor | None:
        """Marks the columns that are no category's, if any are."""
        fixed = np.zeros(x.shape[1], dtype=bool)
        if isinstance(self.categorical, str) and self.categorical == "auto":
            binary = ((x == 0) | (x == 1)).all(axis=0)
            if len(shape) == 1 and not binary.all():
                fixed = binary
        else:
            columns = self.categorical
            try:
                fixed[columns if isinstance(columns, slice) else list(columns)] = True
            except (IndexError, TypeError) as error:
                raise InputError(
                    f"categorical is {columns!r}, but must be 'auto', or else a slice, a mask or "
                    f"positions among the {len(fixed)} features."
                ) from error
        return torch.tensor(~fixed) if fixed.any() else None

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def fitted(task: Task, preprocessing: Chain, code: Sources, items: Sequence[Any] = ()) -> Fitting:
    """It leaves torch's generators and settings as they were."""
    with repeatable(task.device), torch.enable_grad(), importable(code):
        fitting = Fitting(task, preprocessing, code, items)
        fitting.fit.finish()
    return fitting


def unlabelled_mark(y: ArrayLike) -> np.ndarray:
    """Where the label is −1, in whatever type."""
    return np.isin(np.asarray(y).astype(str).ravel(), ("-1", "-1.0"))


def labelled(y: ArrayLike, partly_labelled: bool) -> np.ndarray:
    """Marks the rows that have a class. Beside only one other label, −1 is a class, as in ±1."""
    known = ~unlabelled_mark(y)
    if partly_labelled and len({*np.asarray(y).ravel()[known]}) > 1:
        return known
    return np.ones_like(known)


def _check_input(config: TrialConfig, shape: tuple[int, ...], x: np.ndarray) -> None:
    if np.prod(shape) != x.shape[1]:
        raise InputError(f"shape is {shape}, but X has {x.shape[1]} features.")
    if config.fine_tunes:
        raise InputError(
            "network='backbone' needs a study's data.backbone. Use results.estimator()."
        )
    if config.training.extra_classes != "none" and (len(shape) != 3 or shape[1] != shape[2]):
        raise InputError("extra_classes needs square images: pass shape=(channels, side, side).")
    warps = config.training.augment != "none"
    side = IMAGE_NETWORKS.get(kind := config.architecture.get("kind", ""), 0)
    side = 2 ** len(filters) if (filters := config.architecture.get("filters")) else side
    if len(shape) != 3 and (warps or side):
        raise InputError(
            "filters, lenet, convnet and augment need images: pass shape=(channels, height, width)."
        )
    if side and min(shape[1:]) < side:
        raise InputError(f"{kind} needs images of at least {side}×{side} pixels, not {shape}.")
    if config.method.worst_case and config.distance != "euclidean":
        raise InputError("isometry='worst_case' needs feature_distance='euclidean'.")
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
    filters: Sequence[int] = ()
    isometry: str = NetworkMethod.isometry
    worst_case_weight: float = NetworkMethod.worst_case_weight
    worst_case_length: float = NetworkMethod.worst_case_length
    unlabelled: int = NetworkMethod.unlabelled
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
    extra_classes: str = TrainingSettings.extra_classes
    adversarial: float = TrainingSettings.adversarial
    adversarial_steps: int = TrainingSettings.adversarial_steps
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
    """Discriminative Robust Transformation: an embedding that keeps local distances in each class.

    It trains a network on the loss λ·H + (1 − λ)·I of Huang, Qiu, Sapiro and Calderbank (2015),
    where λ is `lam`. The hinge H separates the classes: it pulls same-class pairs within a
    distance t(+1), and pushes other pairs beyond a distance t(−1). These two thresholds are set
    once, before training. The isometry term I guards against overfitting: it is the mean absolute
    change that the network makes to the distance between a row and its neighbours. Those are its
    κ nearest classmates (rows of its own class), or its classmates within a distance γ.

    With ``isometry="worst_case"`` it is robust DRT. A third term then keeps the network from
    stretching any small step around a training row, which is what an attack exploits.

    It is a scikit-learn transformer that takes X as given, so scale X first. It searches for no
    setting, and ignores any parameter whose condition is not met. `network` chooses among one
    linear map, a multilayer perceptron, two small convolutional networks for images, and a network
    with a proven Lipschitz bound.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    loss_curves_ : dict of str to list of float
        Each term of the loss, at up to 25 evenly spaced steps of the fit.
        The terms are `hinge`, `isometry` and perhaps `worst_case`, each with its weight.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> X, y = load_wine(return_X_y=True)
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> drt = drtstudy.DRT(lam=0.5, kappa=5, dim=2, steps=50)
    >>> pipeline = make_pipeline(StandardScaler(), drt, KNeighborsClassifier())
    >>> bool(pipeline.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8)
    True
    >>> list(drt.loss_curves_)
    ['hinge', 'isometry']
    """

    objective = "drt"

    lam: float = Drt.lam
    neighbourhood: str = Drt.neighbourhood
    kappa: int = Drt.kappa
    gamma: float | None = Drt.gamma
    gamma_quantile: float = Drt.gamma_quantile
    init_scale: float = Drt.init_scale
    input_distance: str = Drt.input_distance
    feature_distance: str = Drt.feature_distance
    isometry: str = Drt.isometry
    worst_case_weight: float = Drt.worst_case_weight


@dataclass(eq=False, repr=False, kw_only=True)
class DML(_Hinge):
    """Deep metric learning: an embedding trained by a hinge on the squared distances of pairs.

    With ``form="hinge"``, a network learns to pull same-class pairs within a distance t(+1), and
    to push other pairs beyond a distance t(−1). These two thresholds are set once, before
    training. A pair on the wrong side costs the gap between its squared distance d² and the
    squared threshold. This is the baseline of the DRT paper, and has no term that preserves local
    distances. With ``form="smooth"`` it is the loss of Hu, Lu and Tan, which has one threshold τ
    on d², a margin of 1 on either side, and a softplus of sharpness β in place of the hinge.

    It is a scikit-learn transformer that takes X as given, so scale X first. It searches for no
    setting, and ignores any parameter whose condition is not met. `network` chooses among one
    linear map, a multilayer perceptron, two small convolutional networks for images, and a network
    with a proven Lipschitz bound.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    loss_curves_ : dict of str to list of float
        Each term of the loss, at up to 25 evenly spaced steps of the fit.
        The one term is `hinge`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> X, y = load_wine(return_X_y=True)
    >>> dml = drtstudy.DML(form="smooth", tau=3.0, dim=2, steps=50)
    >>> make_pipeline(StandardScaler(), dml).fit_transform(X, y).shape
    (178, 2)
    """

    objective = "dml"

    form: str = Dml.form
    init_scale: float = Dml.init_scale
    tau: float = Dml.tau
    beta: float = Dml.beta
    init_distance: float = Dml.init_distance


@dataclass(eq=False, repr=False, kw_only=True)
class DeepFace(_Network):
    """The embedding that a softmax classifier learns in the layer below its last.

    A network and a linear classifier on its output are trained together by cross-entropy, and the
    classifier is then dropped. That is the objective of the DeepFace face recogniser, which a
    study calls `softmax`. The network is the one that `network` names, and not DeepFace's own.

    It is a scikit-learn transformer that takes X as given, so scale X first. It searches for no
    setting, and ignores any parameter whose condition is not met. `network` chooses among one
    linear map, a multilayer perceptron, two small convolutional networks for images, and a network
    with a proven Lipschitz bound.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    loss_curves_ : dict of str to list of float
        Each term of the loss, at up to 25 evenly spaced steps of the fit.
        The one term is `cross_entropy`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> X, y = load_wine(return_X_y=True)
    >>> deep_face = drtstudy.DeepFace(hidden=[32], dim=4, steps=50)
    >>> make_pipeline(StandardScaler(), deep_face).fit_transform(X, y).shape
    (178, 4)
    """

    objective = "softmax"

    init_distance: float = Softmax.init_distance


@dataclass(eq=False, repr=False, kw_only=True)
class MCML(_Network):
    """Maximally Collapsing Metric Learning: an embedding that draws each class towards one point.

    In the method of Globerson and Roweis (2005), each row picks another with a probability
    proportional to exp(−d²), where d is their distance. The loss is the mean Kullback-Leibler
    divergence between that and a uniform pick among the other rows of its class. It suits classes
    that each form one cluster.

    By default, d² is (a − b)ᵀ·A·(a − b) for two rows a and b, and a convex solver finds the
    positive semidefinite matrix A, with no limit on its rank and no penalty. `dim` then keeps A's
    leading components. The form `kernel` does the same in a kernel's feature space, `nonconvex`
    solves directly for an A of rank `dim`, and `deep` trains a network. All but `deep` run on the
    CPU for at most `max_iterations` iterations, take at most 5,000 rows, and give fewer than `dim`
    columns if A has a lower rank.

    It is a scikit-learn transformer that takes X as given, so scale X first. It searches for no
    setting, and ignores any parameter whose condition is not met. `network` chooses among one
    linear map, a multilayer perceptron, two small convolutional networks for images, and a network
    with a proven Lipschitz bound.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    loss_curves_ : dict of str to list of float
        Each term of the loss, at up to 25 evenly spaced steps of the fit.
        The terms are `kl` and, where there is a penalty, `trace`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> X, y = load_wine(return_X_y=True)
    >>> mcml = drtstudy.MCML(dim=2, max_iterations=20)
    >>> make_pipeline(StandardScaler(), mcml).fit_transform(X, y).shape
    (178, 2)
    """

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
        """Return the matrix of the learned metric.

        Returns
        -------
        numpy.ndarray of shape (n_features, n_features)
            The positive semidefinite A for which (a − b)ᵀ·A·(a − b) is the squared distance
            between the embeddings of two rows a and b.

        Raises
        ------
        InputError
            If `form` is neither `convex` nor `nonconvex`, since only those are linear in the rows.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> mcml = drtstudy.MCML(max_iterations=20).fit(X, y)
        >>> A, z = mcml.get_mahalanobis_matrix(), mcml.transform(X)
        >>> A.shape
        (4, 4)
        >>> import math
        >>> math.isclose((X[0] - X[99]) @ A @ (X[0] - X[99]), sum((z[0] - z[99]) ** 2))
        True
        """
        check_is_fitted(self)
        if (w := self.network_.state_dict().get("layers.0.matrix")) is None:
            raise InputError("Only the forms convex and nonconvex have a Mahalanobis matrix.")
        return (w @ w.T).numpy()


@dataclass(eq=False, repr=False, kw_only=True)
class StudyMethod(_Embedding):
    """Any other method of a study, such as a baseline or a plug-in, with a trial's settings."""

    objective: str = "raw"
    settings: Values | None = None
    code: Sources | None = None

    def _method(self) -> tuple[str, Values, Sources]:
        return self.objective, self.settings or {}, self.code or {}


BY_OBJECTIVE = {kind.objective: kind for kind in (DRT, DML, DeepFace, MCML)}

_OWN_PARAMETERS = """\
shape : sequence of int, default=None
    The (channels, height, width) of the image that each flat row holds. The networks `lenet` and
    `convnet` need it, and so does `augment`.
random_state : int, numpy.random.RandomState or None, default=0
    Seeds the initial weights, the batches and any noise in training. With None, the seed is drawn
    from numpy's global generator.
device : str, default='cpu'
    The torch device on which a network is trained, such as 'cuda'. The fitted one is on the CPU.
categorical : 'auto', slice, or sequence of int or bool, default='auto'
    The one-hot columns, which `isometry='worst_case'` and `adversarial` never move. 'auto' takes
    those that hold only 0 and 1, unless the rows are images or have no other column.
neighbour_unit : float, default=None
    The length that `worst_case_length` and `adversarial` count in. By default it is the median
    distance from a row to its nearest among 300 rows of X, without the one-hot columns.
partly_labelled : bool, default=False
    Whether the label −1 marks a row without a class even where `unlabelled` is 0. Such rows are
    then left out, unless there is only one other label."""

_ATTRIBUTES = """\
classes_ : numpy.ndarray of shape (n_classes,)
    The distinct labels that `fit` was given, sorted.
n_features_in_ : int
    The number of features that `fit` was given.
feature_names_in_ : numpy.ndarray of shape (n_features_in_,)
    Their names, if X had column names that are all strings.
network_ : torch.nn.Module
    The fitted map, in double precision. It takes rows from which `offset_` has been subtracted.
offset_ : numpy.ndarray of shape (n_features_in_,)
    The mean of each feature that lies so far from 0 that training a network in single precision
    would lose its detail, and 0 for the others."""


def _complete_docstring(kind: type[_Network]) -> None:
    """Describes each setting from its declaration, so that the two cannot drift apart."""
    declared, lines = keywords(kind.objective), []
    for keyword, setting in declared.values():
        conditions, when = [], setting.when
        while when:  # the setting that a condition names may have a condition of its own
            other, parent = declared[when[0]]
            conditions.append(f"`{other}` is {' or '.join(map(repr, when[1:]))}")
            when = parent.when
        only = f" It applies only when {' and '.join(conditions[::-1])}." if conditions else ""
        lines.append(f"{keyword} : {describe_type(setting)}, default={getattr(kind, keyword)!r}")
        lines += textwrap.wrap(
            setting.doc + only, 92, initial_indent="    ", subsequent_indent="    "
        )
    text = inspect.cleandoc(kind.__doc__ or "")  # `python -OO` strips docstrings
    text = text.replace("{parameters}", "\n".join([*lines, _OWN_PARAMETERS]))
    kind.__doc__ = text.replace("{attributes}", _ATTRIBUTES)


for _kind in BY_OBJECTIVE.values():
    _complete_docstring(_kind)
