"""Same-or-different decisions on pairs: a pair is accepted when its distance is small."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Roc:
    """The shares of different-class (`far`) and same-class (`tar`) pairs at or below each cut."""

    cuts: np.ndarray  # −∞, then each distinct distance
    far: np.ndarray
    tar: np.ndarray

    @classmethod
    def of(cls, distances: np.ndarray, same: np.ndarray) -> "Roc":
        cuts = np.concatenate([[-np.inf], np.unique(distances)])
        far, tar = (
            np.searchsorted(np.sort(part), cuts, side="right") / len(part)
            for part in (distances[~same], distances[same])
        )
        return cls(cuts, far, tar)

    def auc(self) -> float:
        return float(np.trapezoid(self.tar, self.far))

    def eer(self) -> float:
        """Where the line through the curve's points has as many false accepts as false rejects."""
        return float(np.interp(1, self.far + self.tar, self.far))

    def tar_at(self, far: float) -> float:
        return float(self.tar[self.far <= far].max())

    def best_threshold(self) -> float:
        """Midway between the distances on either side of the most accurate cut."""
        best = 1 + int(np.argmax((self.tar - self.far)[1:]))
        return float(self.cuts[best : best + 2].mean())


def has_both_kinds(same: np.ndarray, each: int = 1) -> bool:
    return bool(min(same.sum(), (~same).sum()) >= each)


def verification_accuracy(distances: np.ndarray, same: np.ndarray, threshold: float) -> float:
    """Each kind of pair counts for half, which is plain accuracy when they are equally many."""
    accepted = distances.astype(np.float64) <= threshold
    return float(accepted[same].mean() + (~accepted[~same]).mean()) / 2


def cross_fitted_accuracy(distances: np.ndarray, same: np.ndarray) -> float:
    """Scores each half of the pairs with the other half's threshold. Needs two of each kind."""
    odd = np.where(same, same.cumsum(), (~same).cumsum()) % 2 == 1
    scores = []
    for half in (odd, ~odd):
        threshold = Roc.of(distances[~half], same[~half]).best_threshold()
        scores.append(verification_accuracy(distances[half], same[half], threshold))
    return float(np.mean(scores))
