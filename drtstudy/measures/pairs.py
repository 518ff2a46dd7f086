"""Same-or-different decisions on pairs: a pair is accepted when its distance is small."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from drtstudy.lazy import np


@dataclass(frozen=True)
class Roc:
    """The shares of different-class (`far`) and same-class (`tar`) pairs at or below each cut."""

    cuts: np.ndarray  # −∞, then each distinct distance
    far: np.ndarray
    tar: np.ndarray

    @classmethod
    def of(cls, distances: np.ndarray, same: np.ndarray) -> Roc:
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


@dataclass(frozen=True)
class Pairs:
    distances: np.ndarray
    same: np.ndarray  # whether each is of one class

    def take(self, mask: np.ndarray) -> Pairs:
        return Pairs(self.distances[mask], self.same[mask])

    def has_both_kinds(self, each: int = 1) -> bool:
        return bool(min(self.same.sum(), (~self.same).sum()) >= each)

    @cached_property
    def roc(self) -> Roc:
        return Roc.of(self.distances, self.same)

    def threshold(self) -> float | None:
        """The most accurate, if there are pairs enough to set one."""
        return self.roc.best_threshold() if self.has_both_kinds(each=2) else None

    def accuracy(self, threshold: float) -> float:
        """Each kind of pair counts for half, which is plain accuracy when they are equally many."""
        accepted = self.distances.astype(np.float64) <= threshold
        return float(accepted[self.same].mean() + (~accepted[~self.same]).mean()) / 2
