"""The rules that set the hinge's thresholds t(+1) and t(−1) before training."""

from dataclasses import dataclass

from torch import Tensor

from drtstudy.learning.pairs import pair_masks
from drtstudy.study.objectives import PairSettings

CROSSED_RATIO = 0.95


@dataclass(frozen=True)
class Thresholds:
    positive: float
    negative: float
    lowered: bool = False  # the rule broke t(+1) < t(−1), so t(+1) was lowered


def initial_thresholds(d: Tensor, labels: Tensor, settings: PairSettings) -> Thresholds:
    """Apply the `t_init` rule and the two multipliers to the untrained embedding's distances."""
    t_pos, t_neg = _by_rule(d, labels, settings)
    t_pos, t_neg = t_pos * settings.t_pos_scale, t_neg * settings.t_neg_scale
    if t_pos >= t_neg:
        return Thresholds(CROSSED_RATIO * t_neg, t_neg, lowered=True)
    return Thresholds(t_pos, t_neg)


def _by_rule(d: Tensor, labels: Tensor, settings: PairSettings) -> tuple[float, float]:
    if settings.t_init == "fixed":
        if settings.t_pos is None or settings.t_neg is None:
            raise ValueError("t_init is 'fixed', which needs both t_pos and t_neg")
        return settings.t_pos, settings.t_neg
    within, between = (d[mask] for mask in pair_masks(labels))

    def summary(sample: Tensor, quantile: float) -> float:
        if len(sample) == 0:  # no pair of this kind will ever meet its threshold
            return 0.0
        return float(sample.quantile(quantile) if settings.t_init == "quantile" else sample.mean())

    t_pos = summary(within, settings.t_pos_quantile)
    return t_pos, summary(between, settings.t_neg_quantile) if len(between) else 2 * t_pos
