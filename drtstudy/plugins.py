"""What an objective or network of your own imports. docs/plugins.md shows how."""

from drtstudy.learning.batches import Batch
from drtstudy.learning.distances import distances, mean_distance, squared_distances
from drtstudy.learning.objectives.base import Objective, Start
from drtstudy.learning.pairs import pair_masks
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
