from torch import Tensor
from torch.nn.functional import softplus

from drtstudy.learning.batches import Batch
from drtstudy.learning.distances import distances, mean_distance, squared_distances
from drtstudy.learning.objectives.base import Hinge, Objective, Start, to_mean_distance
from drtstudy.learning.pairs import pair_mean
from drtstudy.learning.thresholds import initial_thresholds
from drtstudy.learning.tiled.hinge import euclidean_hinge
from drtstudy.study.objectives import DmlSettings


class Dml(Objective[DmlSettings]):
    """A hinge on squared distances, which sets it apart from DRT at λ = 1.

    `hinge` is the DRT paper's baseline, max(0, ℓ·(d² − t(ℓ)²)). `smooth` is Hu, Lu and Tan's
    softplus_β(1 − ℓ·(τ − d²)).
    """

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        s = self.settings
        wanted = s.init_distance if s.form == "smooth" else s.init_scale * mean_distance(x)
        return to_mean_distance(wanted, z)

    def prepare(self, start: Start) -> None:
        s = self.settings
        if s.form == "hinge":
            t = initial_thresholds(distances(start.probe_z), start.labels[start.probe], s)
            self.hinge = Hinge(t, s.pair_weighting)

    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        s = self.settings
        if self.hinge:
            t_pos, t_neg = self.hinge.t.positive**2, self.hinge.t.negative**2
            hinge = euclidean_hinge(z, batch.labels, t_pos, t_neg, s.pair_weighting, squared=True)
            return {"hinge": hinge}
        squared = squared_distances(z)
        same, different = (softplus(1 - sign * (s.tau - squared), s.beta) for sign in (1, -1))
        return {"hinge": pair_mean(same, different, batch.labels, s.pair_weighting)}
