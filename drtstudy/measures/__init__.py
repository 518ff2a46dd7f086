"""The built-in measures, in the order of the results' columns. docs/measures.md defines them."""

import pkgutil

from drtstudy.measures.base import Measure

_CLASSES = {
    "accuracy": "accuracy:RuleAccuracy",
    "knn_accuracy": "knn_accuracy:KnnAccuracy",
    "balanced_accuracy": "balanced_accuracy:BalancedAccuracy",
    "head_accuracy": "head_accuracy:HeadAccuracy",
    "copies_accuracy": "copies_accuracy:CopiesAccuracy",
    "brier": "brier:Brier",
    "balanced_brier": "brier:BalancedBrier",
    "calibration_error": "calibration_error:CalibrationError",
    "episode_accuracy": "episodes:EpisodeAccuracy",
    "open_set_rate": "episodes:OpenSetRate",
    "map_at_r": "retrieval:MapAtR",
    "r_precision": "retrieval:RPrecision",
    "verification_accuracy": "verification:VerificationAccuracy",
    "roc_auc": "verification:RocAuc",
    "eer": "verification:EqualErrorRate",
    "tar_at_far": "verification:TrueAcceptRate",
    "generalization_gap": "generalization_gap:GeneralizationGap",
    "isometry_distortion": "isometry_distortion:IsometryDistortion",
    "empirical_loss": "hinge_losses:EmpiricalLoss",
    "expected_loss": "hinge_losses:ExpectedLoss",
    "generalization_error": "hinge_losses:GeneralizationError",
    "theorem_gamma": "theorem:Gamma",
    "theorem_delta": "theorem:Delta",
    "theorem_k": "theorem:K",
    "theorem_epsilon": "theorem:Epsilon",
}
MEASURES: dict[str, Measure] = {
    name: pkgutil.resolve_name(f"{__name__}.{place}")() for name, place in _CLASSES.items()
}
for _name, _measure in MEASURES.items():
    _measure.name = _name
