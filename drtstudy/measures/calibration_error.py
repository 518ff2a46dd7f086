"""How far a model's confidence is from the share of such answers that are right."""

from __future__ import annotations

from drtstudy.lazy import np, torch
from drtstudy.measures.base import Measure, Score
from drtstudy.measures.evaluation import Evaluation
from drtstudy.measures.lazy import confidence

BINS = 15
CONFIDENCE = "confidence"  # of each test row
WEIGHTS = ("confidence_linear", "confidence_log", "confidence_lead")  # facts of a replicate


class CalibrationError(Measure):
    """Test rows get the weights of the validation rows, and each half of those the other's."""

    title = "calibration error"
    sign = -1
    alone = in_every_search = False

    def score(self, on: Evaluation) -> Score:
        if on.scored.sum() < 2:
            return Score()
        evidence, labels = on.evidence
        facts = {}
        if on.is_test:
            if on.model.calibration.confidence is None:
                return Score()
            weights = on.model.calibration.confidence.weights
            sure = evidence.probabilities(weights).amax(dim=1)
            facts = dict(zip(WEIGHTS, weights.tolist(), strict=True))
        else:
            odd = torch.arange(len(labels)) % 2 == 1
            sure = torch.zeros(len(labels), dtype=torch.float64)
            for own in (odd, ~odd):
                other = confidence.fit_weights([(evidence.take(~own), labels[~own])])
                sure[own] = evidence.take(own).probabilities(other).amax(dim=1)
        by_row = np.full(len(on.scored), np.nan, dtype=np.float32)
        by_row[on.scored] = sure.numpy()
        right = on.predicted[on.scored] == labels.numpy()
        return Score(calibration_error(sure.numpy(), right), {CONFIDENCE: by_row}, facts)


def calibration_error(sure: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, within equally wide bins of confidence."""
    bins = np.minimum((sure * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, sure - right)).sum() / len(right))
