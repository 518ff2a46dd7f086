from torch import Tensor

from drtstudy.learning.batches import Batch
from drtstudy.learning.objectives.base import Objective, to_mean_distance
from drtstudy.learning.tiled.collapse import euclidean_collapse
from drtstudy.study.objectives import McmlSettings


class Mcml(Objective[McmlSettings]):
    """Globerson and Roweis, "Metric Learning by Collapsing Classes", with a network for W."""

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        return to_mean_distance(self.settings.init_distance, z)

    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {"kl": euclidean_collapse(z, batch.labels)}
