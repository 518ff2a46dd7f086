"""DRT: Huang, Qiu, Sapiro and Calderbank, "Discriminative Robust Transformation Learning"."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from drtstudy.lazy import Tensor, learning, torch
from drtstudy.learning.objective import Hinge, PackingObjective, Start, Thresholds
from drtstudy.methods.hinge import HingeMethod
from drtstudy.methods.network import INIT_SCALE, WEIGHT, WORST_CASE
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Range
from drtstudy.settings.shared import Distance


@dataclass(frozen=True, kw_only=True)
class Drt(HingeMethod):
    keeps_scale = True

    lam: float = setting(
        0.75,
        key="lambda",
        search=Range(0.3, 1.0),
        at_least=0,
        at_most=1,
        doc="λ weighs the pair hinge, and 1 − λ the isometry. At 1, only the hinge counts.",
    )
    neighbourhood: Literal["kappa", "radius", "quantile", "class"] = setting(
        "kappa",
        doc="A row's neighbours: its κ nearest classmates, those within γ (given as a distance, "
        "or as a quantile), or its whole class.",
    )
    kappa: int = setting(
        7,
        search=Range(3, 15),
        at_least=1,
        when=("neighbourhood", "kappa"),
        doc="κ: same-class neighbours per training row.",
    )
    gamma: float | None = setting(
        None,
        above=0,
        when=("neighbourhood", "radius"),
        doc="γ, the distance between preprocessed inputs within which rows are neighbours.",
    )
    gamma_quantile: float = setting(
        0.25,
        search=Range(0.02, 0.8, log=True),
        at_least=0,
        at_most=1,
        when=("neighbourhood", "quantile"),
        doc="γ, as a quantile of the same-class input distances.",
    )
    init_scale: float = setting(2.0, search=Range(0.8, 8.0, log=True), above=0, doc=INIT_SCALE)
    input_distance: Distance = setting("euclidean", doc="The distance between inputs.")
    feature_distance: Distance = setting("euclidean", doc="The distance between embeddings.")
    isometry: Literal["neighbours", "worst_case"] = setting(  # type: ignore[assignment]
        "neighbours",
        doc="`neighbours` is the paper's loss. `worst_case` is robust DRT, which also penalises "
        "stretching in the worst direction around each row.",
    )
    worst_case_weight: float = setting(
        0.2, search=Range(0.03, 0.8, log=True), at_least=0, when=WORST_CASE, doc=WEIGHT
    )

    @classmethod
    def problem(cls, values: dict[str, list[Any]]) -> str | None:
        distances = {*values["input_distance"], *values["feature_distance"]}
        if "worst_case" in values.get("isometry", []) and distances != {"euclidean"}:
            return "has isometry: worst_case, which needs both its distances to be euclidean."
        return super().problem(values)

    @property
    def distance(self) -> str:
        return self.feature_distance

    @property
    def packs(self) -> bool:
        return self.feature_distance == "euclidean"

    def hinge_at(self, t: Thresholds) -> Hinge:
        return Hinge(t, self.pair_weighting, self.input_distance, self.feature_distance)

    def objective(self) -> DrtLoss:
        return DrtLoss(self)


class DrtLoss(PackingObjective[Drt]):
    """λ·H + (1 − λ)·I: a hinge on all pairs, and isometry between same-class neighbours."""

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        s = self.settings
        if s.feature_distance == "cosine":  # which no factor changes
            return 1.0
        wanted = s.init_scale * learning.mean_distance(x, s.input_distance)
        return learning.to_mean_distance(wanted, z, s.feature_distance)

    def prepare(self, start: Start) -> None:
        s = self.settings
        d = learning.distance_matrix(start.probe_z, s.feature_distance)
        self.t = s.thresholds(d, start.labels[start.probe])
        self.hinge = s.hinge_at(self.t)
        if s.lam < 1:
            kappa, gamma = s.kappa if s.neighbourhood == "kappa" else None, self._gamma(start)
            self.neighbours = learning.nearest_classmates(
                start.x, start.labels, kappa, gamma, s.input_distance
            )

    def terms(self, z: Tensor, batch: learning.Batch) -> dict[str, Tensor]:
        s, nb = self.settings, batch.neighbours
        hinge = self._hinge(z[: len(batch.labels)], batch.labels)
        isometry = self._isometry(z, nb) if nb else z.new_zeros(())
        return {"hinge": s.lam * hinge, "isometry": (1 - s.lam) * isometry}

    def packed(self) -> learning.packed_losses.PackedForm:
        s, forms = self.settings, learning.packed_losses
        numbers = {"t_pos": self.t.positive, "t_neg": self.t.negative, "lam": s.lam}
        return forms.PackedForm(forms.HingeAndIsometry, numbers, s.pair_weighting)

    def facts(self) -> dict[str, float]:
        found = {"neighbour_pairs": float(len(self.neighbours.first))} if self.neighbours else {}
        return super().facts() | found

    def _hinge(self, z: Tensor, labels: Tensor) -> Tensor:
        kind = self.settings.feature_distance
        rule = self.t.positive, self.t.negative, self.settings.pair_weighting
        if kind == "euclidean":
            return learning.euclidean_hinge(z, labels, *rule)
        if kind == "cosine":  # 1 − cos is half the squared distance of unit vectors
            unit = torch.nn.functional.normalize(z)
            return learning.euclidean_hinge(unit / math.sqrt(2), labels, *rule, squared=True)
        return learning.pair_hinge(learning.distance_matrix(z, kind), labels, *rule)

    def _isometry(self, z: Tensor, nb: learning.Neighbours) -> Tensor:
        kind = self.settings.feature_distance
        if kind == "euclidean":
            return learning.euclidean_distortion(z, nb)
        return learning.distortion(z, nb, kind)

    def _gamma(self, start: Start) -> float:
        s = self.settings
        if s.neighbourhood == "quantile":
            x, labels = start.x[start.probe].double(), start.labels[start.probe]
            within = learning.nearest_classmates(x, labels, kind=s.input_distance).distance
            # The margin keeps a pair at γ itself in, in both directions, whatever the rounding.
            return float(within.quantile(s.gamma_quantile)) * (1 + 1e-9) if len(within) else 0.0
        return s.gamma if s.neighbourhood == "radius" and s.gamma else math.inf
