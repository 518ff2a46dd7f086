"""What a plug-in of your own imports. docs/plugins.md shows how."""

from torch import nn

from drtstudy.learning.batches import Batch
from drtstudy.learning.distances import distances, mean_distance, squared_distances
from drtstudy.learning.objective import BaseObjective, Settings, Start
from drtstudy.learning.pairs import pair_masks
from drtstudy.measures.plugin import HeldOut, Measure
from drtstudy.measures.stresses.plugin import Stress
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Choices, Range

__all__ = [
    "Batch",
    "Choices",
    "HeldOut",
    "Measure",
    "Objective",
    "Range",
    "Start",
    "Stress",
    "distances",
    "mean_distance",
    "pair_masks",
    "setting",
    "squared_distances",
]


class Objective(BaseObjective[Settings], nn.Module):
    """The base of an objective of your own: a loss on embeddings, which a study can train with.

    A subclass defines `terms`, and may define `multiplier`, `prepare`, `classify` and `facts`. A
    study names it as ``objective: "module:Class"``, and gives it the same network, batches, search
    budget and measures as the built-in ones. It is a torch module, and any parameters of its own
    are trained with the network's. `drtstudy.testing.ObjectiveContract` tests it.

    Parameters
    ----------
    settings : dataclass instance
        One trial's values of the subclass's nested dataclass `Settings`, whose fields a study can
        fix, sweep or search. A subclass needs no `Settings` if it has nothing to set. One with an
        `__init__` of its own must call ``super().__init__(settings)``.

    Attributes
    ----------
    settings : dataclass instance
        The settings, as given.
    distance : {"euclidean", "cosine", "manhattan"}
        Set it on the class to the distance that the loss trains. The method is then scored by it,
        unless the study sets `evaluate.distance`. Without it, the distance is Euclidean.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import torch
    >>> from drtstudy.plugins import Batch, Objective, Range, distances, pair_masks, setting
    >>> class Contrastive(Objective):
    ...     @dataclass(frozen=True)
    ...     class Settings:
    ...         margin: float = setting(1.0, search=Range(0.5, 4.0), above=0)
    ...
    ...     def terms(self, z, batch):
    ...         d = distances(z)
    ...         same, different = pair_masks(batch.labels)
    ...         short = (self.settings.margin - d).relu()
    ...         return {"pull": (d * same).mean(), "push": (short * different).mean()}
    >>> objective = Contrastive(Contrastive.Settings(margin=3.0))
    >>> z = torch.tensor([[0.0], [2.0]])
    >>> objective.terms(z, Batch(x=z, labels=torch.tensor([0, 1])))
    {'pull': tensor(0.), 'push': tensor(0.5000)}
    """
