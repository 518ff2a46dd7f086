"""Paired tests of two methods that saw the same samples and test rows, and Holm's correction."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from drtstudy.analysis.intervals import LEVEL, UPPER, Interval, over_searches
from drtstudy.analysis.power import OneSplit, SeveralSplits, Sources

ALPHA = 1 - LEVEL


@dataclass(frozen=True)
class Estimate(Interval):
    """It adds the two-sided p-value against 0."""

    p: float = np.nan
    sources: Sources | None = field(default=None, compare=False)


def row_difference(
    table: np.ndarray,
    classes: np.ndarray | None = None,
    units: np.ndarray | None = None,
    searches: np.ndarray | None = None,
    bounded: bool = True,
) -> Estimate:
    """For one split: a (replicates, rows) table of differences between outcomes from 0 to 1.

    The methods may by luck disagree on hardly any row. So half a row is counted as won by each,
    as in Agresti and Min's interval for matched proportions. Unless it is `bounded`, the table may
    hold any numbers, and nothing is added.
    """
    replicates, rows = table.shape
    parts, of_replicates = over_searches(table, classes, units, searches)
    drawn = int(parts.count.sum())
    variance, freedom = parts.total(parts.padded(bounded * drawn / rows))
    sources = OneSplit(
        rows,
        drawn,
        replicates,
        1 if searches is None else len(set(searches)),
        max(0.0, variance - parts.from_replicates - parts.residual),
        parts.residual,
        of_replicates,
        parts.from_replicates - of_replicates,
    )
    return _student(parts.mean, variance, freedom, sources)


def jackknifed(
    whole: np.ndarray, without: np.ndarray, searches: np.ndarray | None = None
) -> Estimate:
    """For a measure that is no mean over rows, or for a difference in one.

    `whole` has its value in each replicate, and `without` (replicates, blocks) its value when one
    block of the test data is left out. The jackknife's pseudo-values then stand in for rows.
    """
    blocks = without.shape[1]
    pseudo = whole[:, None] - (blocks - 1) * (without - without.mean(axis=1, keepdims=True))
    return row_difference(pseudo, searches=searches, bounded=False)


def split_difference(means: np.ndarray, test_ratio: float, rows: int | None = None) -> Estimate:
    """For the mean differences of two or more splits, corrected as in `split_interval`.

    For a share, give the data set's `rows`. Splits can agree by luck, but cannot say more than a
    test on every row would in which only one of the methods ever wins.
    """
    mean = float(means.mean())
    least = (abs(mean) * (1 - abs(mean)) + 1 / rows) / rows if rows else 0.0
    sources = SeveralSplits(len(means), rows or 0, means.var(ddof=1), test_ratio, least)
    return _student(mean, *sources.grown({}), sources)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values. A NaN stays one, but still counts as a member of the family."""
    order = np.argsort(p)  # which puts NaN last
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _student(mean: float, variance: float, freedom: float, sources: Sources) -> Estimate:
    error = np.sqrt(variance)
    mean = 0.0 if abs(mean) < 1e-12 else mean
    half = float(special.stdtrit(freedom, UPPER) * error)
    p = 2 * special.stdtr(freedom, -abs(mean) / error) if error else mean == 0
    return Estimate(mean, mean - half, mean + half, float(p), sources)
