from torch import Tensor

from drtstudy.learning.batches import Batch
from drtstudy.learning.distances import squared_distances
from drtstudy.learning.objectives.base import HingeObjective
from drtstudy.learning.pairs import pair_hinge
from drtstudy.study.objectives import DmlSettings


class Dml(HingeObjective[DmlSettings]):
    """The DRT paper's baseline, max(0, ℓ·(d² − t(ℓ)²)). The squares set it apart from λ = 1."""

    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        t_pos, t_neg, weighting = self.t.positive, self.t.negative, self.settings.pair_weighting
        squared = squared_distances(z)
        return {"hinge": pair_hinge(squared, batch.labels, t_pos**2, t_neg**2, weighting)}
