"""The measures of a trial, and the part that each may play in a search."""

from dataclasses import dataclass
from typing import Literal

Target = Literal[
    "knn_accuracy",
    "balanced_accuracy",
    "map_at_r",
    "r_precision",
    "verification_accuracy",
    "roc_auc",
    "eer",
    "tar_at_far",
    "perturbed_accuracy",
    "generalization_gap",
    "isometry_distortion",
]


@dataclass(frozen=True)
class Measure:
    sign: int = 1  # −1 where lower is better
    share: bool = True  # from 0 to 1, and shown in per cent
    on_pairs: bool = False  # needs held-out pairs of one class
    alone: bool = True  # False where a useless embedding gets the best score
    signed: bool = False  # can be below 0


_PAIRS, _LOSS = Measure(on_pairs=True), Measure(-1, share=False, alone=False)

MEASURES = {
    "knn_accuracy": Measure(),
    "balanced_accuracy": Measure(),
    "head_accuracy": Measure(),
    "map_at_r": Measure(),
    "r_precision": Measure(),
    "verification_accuracy": _PAIRS,
    "roc_auc": _PAIRS,
    "eer": Measure(-1, on_pairs=True),
    "tar_at_far": _PAIRS,
    "perturbed_accuracy": Measure(),
    "generalization_gap": Measure(-1, share=False, on_pairs=True, alone=False, signed=True),
    "isometry_distortion": Measure(-1, share=False, on_pairs=True, alone=False),
    "empirical_loss": _LOSS,
    "expected_loss": _LOSS,
    "generalization_error": Measure(-1, share=False, alone=False, signed=True),
    "theorem_gamma": _LOSS,
    "theorem_delta": _LOSS,
    "theorem_k": _LOSS,
    "theorem_epsilon": _LOSS,
}
