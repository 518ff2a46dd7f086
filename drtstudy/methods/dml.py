"""DML: discriminative deep metric learning, the pair hinge without isometry."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

from drtstudy.lazy import Tensor, learning, torch
from drtstudy.learning.objective import PackingObjective, Start
from drtstudy.methods.hinge import HingeMethod
from drtstudy.methods.network import INIT_DISTANCE, INIT_SCALE
from drtstudy.settings.declare import Condition, setting
from drtstudy.settings.forms import Range


@dataclass(frozen=True)
class Dml(HingeMethod):
    only_when: ClassVar[dict[str, Condition]] = dict.fromkeys(
        ("t_init", "t_pos_scale", "t_neg_scale"), ("form", "hinge")
    )

    form: Literal["hinge", "smooth"] = setting(
        "hinge", doc="The DRT paper's hinge on squared distances, or Hu, Lu and Tan's smooth one."
    )
    init_scale: float = setting(
        1.0,
        above=0,
        when=("form", "hinge"),
        doc=f"{INIT_SCALE} Not searched: unless t is `fixed` it only multiplies this loss, "
        "which the optimiser's step can undo.",
    )
    tau: float = setting(
        3.0,
        search=Range(1.2, 30.0, log=True),
        above=0,
        when=("form", "smooth"),
        doc="τ: same-class d² is pushed below τ − 1, and other d² above τ + 1.",
    )
    beta: float = setting(
        2.0,
        search=Range(0.5, 8.0, log=True),
        above=0,
        when=("form", "smooth"),
        doc="β: the larger, the nearer to a true hinge.",
    )
    init_distance: float = setting(
        2.0, search=Range(0.5, 8.0, log=True), above=0, when=("form", "smooth"), doc=INIT_DISTANCE
    )

    @property
    def packs(self) -> bool:
        return True

    def objective(self) -> DmlLoss:
        return DmlLoss(self)


class DmlLoss(PackingObjective[Dml]):
    """A hinge on squared distances, which sets it apart from DRT at λ = 1.

    `hinge` is the DRT paper's baseline, max(0, ℓ·(d² − t(ℓ)²)). `smooth` is Hu, Lu and Tan's
    softplus_β(1 − ℓ·(τ − d²)).
    """

    def multiplier(self, x: Tensor, z: Tensor) -> float:
        s = self.settings
        wanted = s.init_distance if s.form == "smooth" else s.init_scale * learning.mean_distance(x)
        return learning.to_mean_distance(wanted, z)

    def prepare(self, start: Start) -> None:
        s = self.settings
        if s.form == "hinge":
            t = s.thresholds(learning.distance_matrix(start.probe_z), start.labels[start.probe])
            self.hinge = s.hinge_at(t)

    def terms(self, z: Tensor, batch: learning.Batch) -> dict[str, Tensor]:
        s = self.settings
        if self.hinge:
            t_pos, t_neg = self.hinge.t.positive**2, self.hinge.t.negative**2
            hinge = learning.euclidean_hinge(
                z, batch.labels, t_pos, t_neg, s.pair_weighting, squared=True
            )
            return {"hinge": hinge}
        squared = learning.squared_distances(z)
        same, different = (
            torch.nn.functional.softplus(1 - sign * (s.tau - squared), s.beta) for sign in (1, -1)
        )
        return {"hinge": learning.pair_mean(same, different, batch.labels, s.pair_weighting)}

    def packed(self) -> learning.packed_losses.PackedForm:
        s, forms = self.settings, learning.packed_losses
        if self.hinge:
            t = {"t_pos": self.hinge.t.positive**2, "t_neg": self.hinge.t.negative**2}
            return forms.PackedForm(forms.SquaredHinge, t, s.pair_weighting)
        return forms.PackedForm(forms.SmoothHinge, {"tau": s.tau, "beta": s.beta}, s.pair_weighting)
