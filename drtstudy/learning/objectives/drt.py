from torch import Tensor

from drtstudy.learning.batches import Batch
from drtstudy.learning.distances import distances
from drtstudy.learning.neighbourhoods import distortion, nearest_classmates
from drtstudy.learning.objectives.base import HingeObjective, Start
from drtstudy.learning.pairs import pair_hinge
from drtstudy.study.objectives import DrtSettings


class Drt(HingeObjective[DrtSettings]):
    """λ·H + (1 − λ)·I: a hinge on all pairs, and isometry between same-class neighbours.

    Huang, Qiu, Sapiro and Calderbank, "Discriminative Robust Transformation Learning".
    """

    def prepare(self, start: Start) -> None:
        super().prepare(start)
        if self.settings.lam < 1:
            self.neighbours = nearest_classmates(start.x, start.labels, self.settings.kappa)

    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        lam, weighting = self.settings.lam, self.settings.pair_weighting
        d = distances(z[: len(batch.labels)])
        hinge = pair_hinge(d, batch.labels, self.t.positive, self.t.negative, weighting)
        isometry = distortion(z, batch.neighbours) if batch.neighbours else z.new_zeros(())
        return {"hinge": lam * hinge, "isometry": (1 - lam) * isometry}
