"""The base of DRT and DML: a hinge on pairs, with thresholds that are set before training."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from drtstudy.lazy import Tensor, learning
from drtstudy.learning.objective import Hinge, Thresholds
from drtstudy.methods.network import NetworkMethod
from drtstudy.settings.declare import setting
from drtstudy.settings.forms import Choices, Range, show

CROSSED_RATIO = 0.95


@dataclass(frozen=True)
class HingeMethod(NetworkMethod):
    t_init: Literal["class_mean", "quantile", "fixed"] = setting(
        "class_mean",
        search=Choices(["class_mean", "quantile"]),
        doc="How the thresholds are set. Classmates are pulled within t(+1), and other pairs "
        "pushed beyond t(−1). The two are the means or quantiles of those pairs' distances in "
        "the untrained embedding, or are given as numbers.",
    )
    t_pos_quantile: float = setting(
        0.25, at_least=0, at_most=1, when=("t_init", "quantile"), doc="Quantile for t(+1)."
    )
    t_neg_quantile: float = setting(
        0.75, at_least=0, at_most=1, when=("t_init", "quantile"), doc="Quantile for t(−1)."
    )
    t_pos: float | None = setting(
        None, at_least=0, when=("t_init", "fixed"), doc="t(+1), a distance in the embedding."
    )
    t_neg: float | None = setting(
        None, above=0, when=("t_init", "fixed"), doc="t(−1), a distance in the embedding."
    )
    t_pos_scale: float = setting(
        1.0, search=Range(0.4, 1.0), at_least=0, doc="Multiplies t(+1), under any `t_init`."
    )
    t_neg_scale: float = setting(1.0, above=0, doc="Multiplies t(−1), under any `t_init`.")
    pair_weighting: Literal["uniform", "balanced"] = setting(
        "uniform",
        search=Choices(["uniform", "balanced"]),
        doc="`uniform` is the mean over all pairs. `balanced` averages the mean over same-class "
        "pairs and the mean over the others.",
    )

    @classmethod
    def problem(cls, values: dict[str, list[Any]]) -> str | None:
        if "t_pos" not in values:
            return None
        t_pos, t_neg = min(values["t_pos"]), max(values["t_neg"])
        lowest, highest = t_pos * min(values["t_pos_scale"]), t_neg * max(values["t_neg_scale"])
        if values.get("feature_distance") == ["cosine"] and lowest >= 2:
            return f"has t_pos {show(lowest)}, but no cosine distance is above 2."
        if t_pos >= t_neg or lowest >= highest:
            return (
                f"has t_pos {show(t_pos)} and t_neg {show(t_neg)}, "
                "but t_pos must stay below t_neg, also after their multipliers."
            )
        return None

    def hinge(self, facts: dict[str, float]) -> Hinge | None:
        if "threshold_pos" not in facts:
            return None
        return self.hinge_at(Thresholds(facts["threshold_pos"], facts["threshold_neg"]))

    def hinge_at(self, t: Thresholds) -> Hinge:
        return Hinge(t, self.pair_weighting)

    def thresholds(self, d: Tensor, labels: Tensor) -> Thresholds:
        """Apply `t_init` and the two multipliers to the untrained embedding's distances."""
        t_pos, t_neg = self._by_rule(d, labels)
        t_pos, t_neg = t_pos * self.t_pos_scale, t_neg * self.t_neg_scale
        if t_pos >= t_neg:
            return Thresholds(CROSSED_RATIO * t_neg, t_neg, lowered=True)
        return Thresholds(t_pos, t_neg)

    def _by_rule(self, d: Tensor, labels: Tensor) -> tuple[float, float]:
        if self.t_init == "fixed":
            if self.t_pos is None or self.t_neg is None:
                raise ValueError("t_init is 'fixed', which needs both t_pos and t_neg")
            return self.t_pos, self.t_neg
        within, between = (d[mask] for mask in learning.pair_masks(labels))

        def summary(sample: Tensor, quantile: float) -> float:
            if len(sample) == 0:  # no pair of this kind will ever meet its threshold
                return 0.0
            return float(sample.quantile(quantile) if self.t_init == "quantile" else sample.mean())

        t_pos = summary(within, self.t_pos_quantile)
        return t_pos, summary(between, self.t_neg_quantile) if len(between) else 2 * t_pos
