import math

from torch import Tensor
from torch.nn.functional import normalize

from drtstudy.learning.batches import Batch
from drtstudy.learning.distances import distances, mean_distance
from drtstudy.learning.neighbourhoods import Neighbours, distortion, nearest_classmates
from drtstudy.learning.objectives.base import Hinge, Objective, Start, to_mean_distance
from drtstudy.learning.pairs import pair_hinge
from drtstudy.learning.thresholds import initial_thresholds
from drtstudy.learning.tiled.hinge import euclidean_hinge
from drtstudy.learning.tiled.isometry import euclidean_distortion
from drtstudy.study.objectives import DrtSettings


class Drt(Objective[DrtSettings]):
    """λ·H + (1 − λ)·I: a hinge on all pairs, and isometry between same-class neighbours.

    Huang, Qiu, Sapiro and Calderbank, "Discriminative Robust Transformation Learning".
    """

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        s = self.settings
        if s.feature_distance == "cosine":  # which no factor changes
            return 1.0
        wanted = s.init_scale * mean_distance(x, s.input_distance)
        return to_mean_distance(wanted, z, s.feature_distance)

    def prepare(self, start: Start) -> None:
        s = self.settings
        d = distances(start.probe_z, s.feature_distance)
        self.t = initial_thresholds(d, start.labels[start.probe], s)
        self.hinge = Hinge(self.t, s.pair_weighting, s.input_distance, s.feature_distance)
        if s.lam < 1:
            kappa, gamma = s.kappa if s.neighbourhood == "kappa" else None, self._gamma(start)
            self.neighbours = nearest_classmates(
                start.x, start.labels, kappa, gamma, s.input_distance
            )

    def terms(self, z: Tensor, batch: Batch) -> dict[str, Tensor]:
        s, nb = self.settings, batch.neighbours
        hinge = self._hinge(z[: len(batch.labels)], batch.labels)
        isometry = self._isometry(z, nb) if nb else z.new_zeros(())
        return {"hinge": s.lam * hinge, "isometry": (1 - s.lam) * isometry}

    def facts(self) -> dict[str, float]:
        found = {"neighbour_pairs": float(len(self.neighbours.first))} if self.neighbours else {}
        return super().facts() | found

    def _hinge(self, z: Tensor, labels: Tensor) -> Tensor:
        kind = self.settings.feature_distance
        rule = self.t.positive, self.t.negative, self.settings.pair_weighting
        if kind == "euclidean":
            return euclidean_hinge(z, labels, *rule)
        if kind == "cosine":  # 1 − cos is half the squared distance of unit vectors
            return euclidean_hinge(normalize(z) / math.sqrt(2), labels, *rule, squared=True)
        return pair_hinge(distances(z, kind), labels, *rule)

    def _isometry(self, z: Tensor, nb: Neighbours) -> Tensor:
        kind = self.settings.feature_distance
        return euclidean_distortion(z, nb) if kind == "euclidean" else distortion(z, nb, kind)

    def _gamma(self, start: Start) -> float:
        s = self.settings
        if s.neighbourhood == "quantile":
            x, labels = start.x[start.probe].double(), start.labels[start.probe]
            within = nearest_classmates(x, labels, kind=s.input_distance).distance
            # The margin keeps a pair at γ itself in, in both directions, whatever the rounding.
            return float(within.quantile(s.gamma_quantile)) * (1 + 1e-9) if len(within) else 0.0
        return s.gamma if s.neighbourhood == "radius" and s.gamma else math.inf
