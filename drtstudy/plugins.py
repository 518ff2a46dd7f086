"""What an objective or network of your own imports. docs/plugins.md shows how."""

from torch import nn

from drtstudy.learning.batches import Batch
from drtstudy.learning.distances import distances, mean_distance, squared_distances
from drtstudy.learning.pairs import pair_masks
from drtstudy.objective import BaseObjective, Settings, Start
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Choices, Range

__all__ = [
    "Batch",
    "Choices",
    "Objective",
    "Range",
    "Start",
    "distances",
    "mean_distance",
    "pair_masks",
    "setting",
    "squared_distances",
]


class Objective(BaseObjective[Settings], nn.Module):
    """A loss on embeddings. Any parameters of its own are trained with the network's."""
