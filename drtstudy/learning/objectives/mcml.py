from torch import Tensor

from drtstudy.learning.batches import Batch
from drtstudy.learning.objectives.base import Objective
from drtstudy.learning.pairs import collapse_divergence
from drtstudy.study.objectives import McmlSettings


class Mcml(Objective[McmlSettings]):
    """Globerson and Roweis, "Metric Learning by Collapsing Classes", with a network for W."""

    def initial_distance(self, input_distance: float) -> float:
        return self.settings.init_distance

    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {"kl": collapse_divergence(z, batch.labels)}
