"""95% intervals that cover the draw of the test data as well as replicates and searches."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

LEVEL = 0.95
UPPER = (1 + LEVEL) / 2  # the quantile at an interval's upper end
_NORMAL = special.ndtri(UPPER)


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float = np.nan
    high: float = np.nan

    def widened(self, other: "Interval") -> Self:
        return replace(self, low=min(self.low, other.low), high=max(self.high, other.high))


@dataclass(frozen=True)
class Crossed:
    """A (replicates, rows) table, taken apart into what varies with the rows and with replicates.

    Units and replicates are crossed random effects, so the variance of the mean is
    (MS_units + MS_replicates − MS_residual) / (replicates · units).
    """

    means: np.ndarray  # of each class; without classes, there is one
    count: np.ndarray  # of each class's units
    weight: np.ndarray  # of each class: the sum of its units' squared shares, or 1 / count
    squares: np.ndarray  # of each class: its units' squared deviations, times their shares'
    replicates: int
    from_replicates: float  # their part of the variance of the mean
    spread: float  # the variance of the replicates' own means
    residual: float  # the part of the variance of the mean that more of either would lessen

    @classmethod
    def of(
        cls, table: np.ndarray, classes: np.ndarray | None, units: np.ndarray | None
    ) -> "Crossed":
        """With `classes`, each class weighs the same. Rows of one unit were drawn together."""
        replicates, rows = table.shape
        classes = np.zeros(rows, int) if classes is None else classes.astype(np.int64)
        units = np.arange(rows) if units is None else units
        span = int(units.max()) + 1
        found, unit, size = np.unique(
            classes * span + units, return_inverse=True, return_counts=True
        )
        stratum = np.unique(found // span, return_inverse=True)[1]  # of each unit
        count = np.bincount(stratum)
        share = size / np.bincount(stratum, size)[stratum]  # of its stratum's rows
        scores = np.stack([np.bincount(unit, row) for row in table]) / size
        means = np.bincount(stratum, share * scores.mean(axis=0))
        deviation = share * (scores - means[stratum])  # (replicates, units)
        by_unit = deviation.mean(axis=0)
        from_replicates = spread = residual = 0.0
        if replicates > 1:
            noise = np.square(deviation - by_unit).sum() / (replicates - 1) / len(count) ** 2
            spread = (deviation.sum(axis=1) / len(count)).var(ddof=1)
            residual = (noise - spread / len(size)) * len(size) / max(len(size) - 1, 1)
            from_replicates = max(0.0, spread - residual) / replicates
        weight, squares = (np.bincount(stratum, part**2) for part in (share, by_unit))
        return cls(
            means,
            count,
            weight,
            squares,
            replicates,
            from_replicates,
            spread,
            residual / replicates,
        )

    @property
    def mean(self) -> float:
        return float(self.means.mean())

    @property
    def unbiased(self) -> np.ndarray:
        return self.count / np.maximum(self.count - 1, 1)

    def padded(self, padding: float) -> np.ndarray:
        """The variance of each class's mean, with `padding` added to its squared deviations.

        A few rows may by luck look far too uniform. The classes share the padding by their rarity,
        and each gets one more unit at the overall mean.
        """
        added = self.weight / self.weight.sum() * padding + (self.means - self.mean) ** 2
        return (self.squares + added * self.weight / self.count) * self.unbiased

    def total(self, by_class: np.ndarray) -> tuple[float, float]:
        """The variance of the mean, and its degrees of freedom."""
        variance = float(by_class.sum() / len(self.count) ** 2 + self.from_replicates)
        share = min(self.spread / self.replicates / variance, 1) if variance else 0
        return variance, freedom_of(share, self.count.sum(), self.replicates)


def freedom_of(share: float, units: float, replicates: float) -> float:
    """Where this `share` of the variance was estimated from the replicates.

    It is the harmonic mean of the units' and the replicates' own, weighted by their shares.
    Satterthwaite's squared shares would trust a few replicates that agree by luck. Two do so too
    often even for that, so there each part's squared critical value is weighted instead.
    """
    shares = np.array([1 - share, share])
    each = np.maximum([units - 1, replicates - 1], 1)
    if replicates != 2 or share == 0:
        return float(1 / (shares / each).sum())
    return float(special.stdtridf(UPPER, np.sqrt(shares @ special.stdtrit(each, UPPER) ** 2)))


def over_searches(
    table: np.ndarray,
    classes: np.ndarray | None,
    units: np.ndarray | None,
    searches: np.ndarray | None,
) -> tuple[Crossed, float]:
    """The searches take the place of their replicates, which share their luck.

    It also gives the part of `from_replicates` that the replicates of one search differ by. A few
    searches can agree by luck, but cannot truly vary less than that.
    """
    if searches is None or len(set(searches)) < 2:
        parts = Crossed.of(table, classes, units)
        return parts, parts.from_replicates
    members = searches == np.unique(searches)[:, None]  # (searches, replicates)
    count = len(members)
    # The mean stays that of the replicates, even if the searches have unequally many.
    mean = table.mean(axis=0)
    parts = Crossed.of(mean + members * count / len(table) @ (table - mean), classes, units)
    alike = searches[:, None] == searches
    within = Crossed.of(table - alike / alike.sum(axis=1, keepdims=True) @ table, classes, units)
    unbiased = (len(table) - 1) / max(len(table) - count, 1)
    own = unbiased * within.from_replicates
    spread = max(parts.spread, unbiased * within.spread * count / len(table))
    return replace(parts, from_replicates=max(parts.from_replicates, own), spread=spread), own


def row_interval(
    outcomes: np.ndarray,
    classes: np.ndarray | None = None,
    units: np.ndarray | None = None,
    searches: np.ndarray | None = None,
) -> Interval:
    """For one split: a (replicates, rows) table of outcomes from 0 to 1.

    With `classes`, each class weighs the same. Rows of one `units` entry were drawn together.
    `searches` says whose choice each replicate took, if there were several.

    The bounds are Wilson's, at the number of independent rows that would give the crossed
    variance, which keeps them honest near 1. With one replicate the interval covers the rows alone.
    """
    parts = over_searches(outcomes, classes, units, searches)[0]
    mean = parts.mean
    strata = len(parts.count)
    # Pad with one unit that is always wrong and one always right. Outcomes of 0 and 1 bound it.
    most = parts.weight * (mean * (1 - mean) * parts.unbiased if strata == 1 else 0.25)
    if outcomes.min() < 0 or outcomes.max() > 1:  # pseudo-values have no such bound
        most = np.full(strata, np.inf)
    variance, freedom = parts.total(np.minimum(parts.padded(mean**2 + (1 - mean) ** 2), most))
    if variance < 1e-15 or mean * (1 - mean) < 1e-12:
        # Every outcome agrees, which says nothing of the rows that were not drawn.
        return _wilson(mean, strata**2 / parts.weight.sum())
    return _wilson(mean, mean * (1 - mean) / variance, special.stdtrit(freedom, UPPER))


def split_interval(means: np.ndarray, test_ratio: float, rows: int | None = None) -> Interval:
    """For the means of two or more splits, whose test pools are `test_ratio` times the rest.

    Splits of one data set overlap, so their variance gets the correction of Nadeau and Bengio,
    "Inference for the Generalization Error". For a share, give the data set's `rows`: splits can
    agree by luck, but cannot say more than a test on every row would.
    """
    error = np.sqrt((1 / len(means) + test_ratio) * means.var(ddof=1))
    mean = float(means.mean())
    half = float(special.stdtrit(len(means) - 1, UPPER) * error)
    if rows is None:
        return Interval(mean, mean - half, mean + half)
    clipped = Interval(mean, max(0, mean - half), min(1, mean + half))
    return clipped.widened(_wilson(mean, rows))


def _wilson(mean: float, n: float, critical: float = _NORMAL) -> Interval:
    pull = critical**2 / n
    centre = (mean + pull / 2) / (1 + pull)
    half = np.sqrt(pull * max(mean * (1 - mean), 0) + pull**2 / 4) / (1 + pull)
    low = np.clip(centre - half, 0, mean)
    high = np.clip(centre + half, mean, 1)
    return Interval(mean, float(low), float(high))
