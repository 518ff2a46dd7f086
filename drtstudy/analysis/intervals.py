"""95% intervals that cover the draw of the test data as well as the replicates."""

from dataclasses import dataclass

import numpy as np
from scipy import special

LEVEL = 0.95
_UPPER = (1 + LEVEL) / 2


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float


def row_interval(
    outcomes: np.ndarray, classes: np.ndarray | None = None, units: np.ndarray | None = None
) -> Interval:
    """For one split: a (replicates, rows) table of outcomes from 0 to 1.

    With `classes`, each class weighs the same. Rows of one `units` entry were drawn together.

    Units and replicates are crossed random effects, so the variance of the mean is
    (MS_units + MS_replicates − MS_residual) / (replicates · units). The bounds are Wilson's, at the
    number of independent rows that would give this variance, which keeps them honest near 1.
    With one replicate the interval covers the rows alone.
    """
    replicates, rows = outcomes.shape
    of_row = np.stack(
        [
            np.zeros(rows, int) if classes is None else classes,
            np.arange(rows) if units is None else units,
        ]
    )
    found, unit, size = np.unique(of_row, axis=1, return_inverse=True, return_counts=True)
    stratum = np.unique(found[0], return_inverse=True)[1]  # of each unit
    count, strata = np.bincount(stratum), int(stratum.max()) + 1
    share = size / np.bincount(stratum, size)[stratum]  # of its stratum's rows
    scores = np.stack([np.bincount(unit.ravel(), row) for row in outcomes]) / size
    recall = np.bincount(stratum, share * scores.mean(axis=0))
    mean = float(recall.mean())

    deviation = share * (scores - recall[stratum])  # (replicates, units)
    by_unit, by_replicate = deviation.mean(axis=0), deviation.sum(axis=1) / strata
    # A few rows may by luck hold no hard one, and then look far too uniform. So count one more
    # unit that is always wrong and one always right, shared among the classes by their rarity, and
    # give each class one more at the overall mean. Outcomes of 0 and 1 bound the result.
    weight = np.bincount(stratum, share**2)
    padding = weight / weight.sum() * (mean**2 + (1 - mean) ** 2) + (recall - mean) ** 2
    padded = np.bincount(stratum, by_unit**2) + padding * weight / count
    unbiased = count / np.maximum(count - 1, 1)
    most = weight * (mean * (1 - mean) * unbiased if strata == 1 else 0.25)
    from_units = np.minimum(padded * unbiased, most).sum() / strata**2

    freedom, from_replicates = max(len(size) - 1, 1), 0.0
    if replicates > 1:
        noise = np.square(deviation - by_unit).sum() / (replicates - 1) / strata**2
        spread = by_replicate.var(ddof=1)
        residual = (noise - spread / len(size)) * len(size) / freedom
        from_replicates = max(0.0, spread - residual) / replicates

    variance = from_units + from_replicates
    if variance < 1e-15 or mean * (1 - mean) < 1e-12:
        # Every outcome agrees, which says nothing of the rows that were not drawn.
        return _wilson(mean, strata**2 / weight.sum(), special.ndtri(_UPPER))
    # Satterthwaite's degrees of freedom.
    pooled = variance**2 / (from_units**2 / freedom + from_replicates**2 / max(replicates - 1, 1))
    return _wilson(mean, mean * (1 - mean) / variance, special.stdtrit(pooled, _UPPER))


def split_interval(means: np.ndarray, test_ratio: float, rows: int | None = None) -> Interval:
    """For the means of two or more splits, whose test pools are `test_ratio` times the rest.

    Splits of one data set overlap, so their variance gets the correction of Nadeau and Bengio,
    "Inference for the Generalization Error". For a share, give the data set's `rows`: splits can
    agree by luck, but cannot say more than a test on every row would.
    """
    error = np.sqrt((1 / len(means) + test_ratio) * means.var(ddof=1))
    mean, half = float(means.mean()), float(special.stdtrit(len(means) - 1, _UPPER) * error)
    if rows is None:
        return Interval(mean, mean - half, mean + half)
    least = _wilson(mean, rows, special.ndtri(_UPPER))
    return Interval(mean, max(0, min(mean - half, least.low)), min(1, max(mean + half, least.high)))


def _wilson(mean: float, n: float, critical: float) -> Interval:
    pull = critical**2 / n
    centre = (mean + pull / 2) / (1 + pull)
    half = np.sqrt(pull * max(mean * (1 - mean), 0) + pull**2 / 4) / (1 + pull)
    low, high = np.clip(centre - half, 0, mean), np.clip(centre + half, mean, 1)
    return Interval(mean, float(low), float(high))
