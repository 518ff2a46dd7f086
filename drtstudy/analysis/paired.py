"""Paired tests of two methods that saw the same samples and test rows, and Holm's correction."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from drtstudy.analysis.intervals import LEVEL, Crossed

ALPHA = 1 - LEVEL


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, and the two-sided p-value against 0."""

    mean: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


def row_difference(
    table: np.ndarray, classes: np.ndarray | None = None, units: np.ndarray | None = None
) -> Estimate:
    """For one split: a (replicates, rows) table of differences between outcomes from 0 to 1.

    The methods may by luck disagree on hardly any row. So half a row is counted as won by each,
    as in Agresti and Min's interval for matched proportions.
    """
    parts = Crossed.of(table, classes, units)
    rows_per_unit = table.shape[1] / parts.count.sum()
    return _student(parts.mean, *parts.total(parts.padded(1 / rows_per_unit)))


def row_mean(table: np.ndarray, units: np.ndarray) -> Estimate:
    """For one split: a (replicates, rows) table of numbers that have no bounds."""
    parts = Crossed.of(table, None, units)
    return _student(parts.mean, *parts.total(parts.padded(0.0)))


def jackknifed(whole: np.ndarray, without: np.ndarray) -> Estimate:
    """For a measure that is no mean over rows, or for a difference in one.

    `whole` has its value in each replicate, and `without` (replicates, blocks) its value when one
    block of the test data is left out. The jackknife's pseudo-values then stand in for rows.
    """
    blocks = without.shape[1]
    pseudo = whole[:, None] - (blocks - 1) * (without - without.mean(axis=1, keepdims=True))
    return row_mean(pseudo, np.arange(blocks))


def split_difference(means: np.ndarray, test_ratio: float, rows: int | None = None) -> Estimate:
    """For the mean differences of two or more splits, corrected as in `split_interval`.

    For a share, give the data set's `rows`. Splits can agree by luck, but cannot say more than a
    test on every row would in which only one of the methods ever wins.
    """
    mean, variance = float(means.mean()), (1 / len(means) + test_ratio) * means.var(ddof=1)
    if rows:
        variance = max(variance, (abs(mean) * (1 - abs(mean)) + 1 / rows) / rows)
    return _student(mean, variance, len(means) - 1)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values. A NaN stays one, but still counts as a member of the family."""
    order, adjusted = np.argsort(p), np.empty(len(p))  # which puts NaN last
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _student(mean: float, variance: float, freedom: float) -> Estimate:
    error, mean = np.sqrt(variance), 0.0 if abs(mean) < 1e-12 else mean
    half = float(special.stdtrit(freedom, 1 - ALPHA / 2) * error)
    p = 2 * special.stdtr(freedom, -abs(mean) / error) if error else float(mean == 0)
    return Estimate(mean, mean - half, mean + half, float(p))
