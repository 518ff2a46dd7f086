"""What the training loop asks of an objective."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:  # a study file is checked without torch
    from torch import Tensor

    from drtstudy.learning.batches import Batch
    from drtstudy.learning.neighbourhoods import Neighbours
    from drtstudy.learning.packs.losses import PackedForm
    from drtstudy.learning.pairs import Weighting

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Start:
    """What `Objective.prepare` is told before training. All its tensors are on the CPU.

    Parameters
    ----------
    x : Tensor of shape (n, features)
        The whole training sample, preprocessed and flat.
    labels : Tensor of shape (n,)
        The class of each row, numbered from 0.
    probe : Tensor of shape (m,)
        The indices of the rows that were embedded: all of them, or 2,048 of a larger sample.
    probe_z : Tensor of shape (m, dim)
        The untrained network's embedding of those rows, times the objective's `multiplier`.

    Attributes
    ----------
    dim : int
        The dimension of the embedding.
    classes : int
        The number of classes.

    Examples
    --------
    >>> import torch
    >>> from drtstudy.plugins import Start
    >>> start = Start(torch.randn(6, 5), torch.arange(6) % 3, torch.arange(6), torch.randn(6, 2))
    >>> start.classes, start.dim
    (3, 2)
    """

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
    weighting: Weighting
    input_distance: str = "euclidean"
    feature_distance: str = "euclidean"


class BaseObjective(ABC, Generic[Settings]):
    """A loss on embeddings. Modules and parameters among its attributes are trained too."""

    own_lr_factor = 1.0  # on the learning rate, for those

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.neighbours: Neighbours | None = None  # every batch brings some of them
        self.hinge: Hinge | None = None

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        """Choose a fixed factor on the network's output. It is called once, before `prepare`.

        Override it to start from an embedding of known size, so that a margin means the same for
        any network and data.

        Parameters
        ----------
        x : Tensor of shape (m, features)
            Up to 2,048 preprocessed training rows, on the CPU.
        z : Tensor of shape (m, dim)
            The untrained network's embedding of those rows.

        Returns
        -------
        float
            The factor, which becomes part of the model. By default it is 1.

        Examples
        --------
        >>> import torch
        >>> from drtstudy.plugins import Objective, mean_distance
        >>> class UnitSize(Objective):
        ...     def multiplier(self, x, z):
        ...         return 1 / mean_distance(z)
        ...
        ...     def terms(self, z, batch): ...
        >>> UnitSize(None).multiplier(torch.randn(2, 5), torch.tensor([[0.0], [4.0]]))
        0.25
        """
        return 1.0

    def prepare(self, start: Start) -> None:
        """Set up whatever depends on the training sample. It is called once, before any step.

        Any torch parameters and modules that it stores as attributes are moved to the device and
        trained with the network. By default it does nothing.

        Parameters
        ----------
        start : Start
            The training sample and its untrained embedding.

        Examples
        --------
        Give each class a point in the embedding that is learned:

        >>> import torch
        >>> from drtstudy.plugins import Objective, Start
        >>> class Proxies(Objective):
        ...     def prepare(self, start):
        ...         self.proxies = torch.nn.Parameter(torch.randn(start.classes, start.dim))
        ...
        ...     def terms(self, z, batch): ...
        >>> x, labels, objective = torch.randn(6, 5), torch.arange(6) % 3, Proxies(None)
        >>> objective.prepare(Start(x, labels, torch.arange(6), x[:, :2]))
        >>> [tuple(weights.shape) for weights in objective.parameters()]
        [(3, 2)]
        """

    @abstractmethod
    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Compute the loss of one step, as named terms. Every objective must define it.

        Weigh by masks rather than indexing by them, and avoid `.item()`, since either makes a GPU
        wait at every step.

        Parameters
        ----------
        z : Tensor of shape (n, dim)
            The embedding of the batch's rows, through which the gradient flows.
        batch : Batch
            The labels of those rows, and their inputs without noise or augmentation.

        Returns
        -------
        dict of str to Tensor
            Scalars whose sum is the loss, named like Python variables. Each gets a loss curve.

        Examples
        --------
        >>> import torch
        >>> from drtstudy.plugins import Batch, Objective, pair_masks, squared_distances
        >>> class Pull(Objective):
        ...     def terms(self, z, batch):
        ...         same, _ = pair_masks(batch.labels)
        ...         return {"pull": (squared_distances(z) * same).sum() / same.sum().clamp_min(1)}
        >>> z = torch.tensor([[0.0], [2.0]])
        >>> Pull(None).terms(z, Batch(x=z, labels=torch.tensor([0, 0])))
        {'pull': tensor(4.)}
        """

    def classify(self, z: Tensor) -> Tensor | None:
        """Predict classes with the objective's own classifier, if it has one.

        It is called in eval mode, and its predictions are scored as `head_accuracy`.

        Parameters
        ----------
        z : Tensor of shape (n, dim)
            The embedding of held-out rows.

        Returns
        -------
        Tensor of shape (n,) or None
            The classes, numbered as in training. By default it is None, for no classifier.

        Examples
        --------
        >>> import torch
        >>> from drtstudy.plugins import Objective
        >>> class AxisPerClass(Objective):
        ...     def terms(self, z, batch):
        ...         return {"entropy": torch.nn.functional.cross_entropy(z, batch.labels)}
        ...
        ...     def classify(self, z):
        ...         return z.argmax(dim=1)
        >>> AxisPerClass(None).classify(torch.tensor([[0.1, 0.9], [2.0, 0.0]]))
        tensor([1, 0])
        """
        return None

    def facts(self) -> dict[str, float]:
        """Report numbers that the objective worked out, for the trial's record.

        Returns
        -------
        dict of str to float
            A plug-in's entries become the columns `fact_NAME` of `Results.trials`. By default
            there are none, except for the thresholds of a built-in hinge.

        Examples
        --------
        >>> import torch
        >>> from drtstudy.plugins import Objective, Start, mean_distance
        >>> class Margin(Objective):
        ...     def prepare(self, start):
        ...         self.margin = mean_distance(start.probe_z) / 2
        ...
        ...     def facts(self):
        ...         return {"margin": self.margin}
        ...
        ...     def terms(self, z, batch): ...
        >>> x, objective = torch.tensor([[0.0], [4.0]]), Margin(None)
        >>> objective.prepare(Start(x, torch.tensor([0, 1]), torch.arange(2), x))
        >>> objective.facts()
        {'margin': 2.0}
        """
        if self.hinge is None:
            return {}
        return {
            "threshold_pos": self.hinge.t.positive,
            "threshold_neg": self.hinge.t.negative,
            "threshold_lowered": float(self.hinge.t.lowered),
        }


class PackingObjective(BaseObjective[Settings]):
    """One whose loss `learning.packs` has too. `terms` remains the statement of it."""

    @abstractmethod
    def packed(self) -> PackedForm:
        """Asked after `prepare`, and only where its method `packs`."""
