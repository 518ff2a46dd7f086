"""A 95% interval for an accuracy that covers the draw of the test rows and of the replicates."""

from dataclasses import dataclass

import numpy as np
from scipy import special

LEVEL = 0.95


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float


def accuracy_interval(correct: np.ndarray, classes: np.ndarray | None = None) -> Interval:
    """For a (replicates, rows) table of hits; with each row's class, for balanced accuracy.

    Rows and replicates are crossed random effects, so the variance of the mean is
    (MS_rows + MS_replicates − MS_residual) / (replicates · rows). The bounds are Wilson's, at
    the number of independent rows that would give this variance, which keeps them honest near 1.
    With one replicate the interval covers the rows alone.
    """
    replicates, rows = correct.shape
    strata = (
        np.zeros(rows, dtype=int) if classes is None else np.unique(classes, return_inverse=True)[1]
    )
    sizes = np.bincount(strata)
    weight = rows / (len(sizes) * sizes[strata])  # 1 for plain accuracy
    recall = np.bincount(strata, correct.mean(axis=0)) / sizes
    mean = float(recall.mean())

    deviation = weight * (correct - recall[strata])
    by_row, by_replicate = deviation.mean(axis=0), deviation.mean(axis=1)
    row_freedom = max(rows - len(sizes), 1)
    # A small test set may by luck hold no hard row, and then looks far too uniform. So count one
    # more row that is always wrong and one always right, up to what rows of 0s and 1s would give.
    padded = np.square(by_row).sum() + np.square(weight).mean() * (mean**2 + (1 - mean) ** 2)
    binomial = (np.square(weight) * (recall * (1 - recall))[strata]).sum()
    from_rows = min(padded, binomial) / row_freedom / rows
    from_replicates = 0.0
    if replicates > 1:
        residual = deviation - by_row - by_replicate[:, None]
        residual_square = np.square(residual).sum() / ((replicates - 1) * row_freedom)
        from_replicates = max(0.0, (by_replicate.var(ddof=1) - residual_square / rows) / replicates)

    variance = from_rows + from_replicates
    if variance < 1e-15:  # every outcome agrees, which says nothing of rows that were not drawn
        return _wilson(mean, rows**2 / np.square(weight).sum(), special.ndtri((1 + LEVEL) / 2))
    # Satterthwaite's degrees of freedom.
    freedom = variance**2 / (
        from_rows**2 / row_freedom + from_replicates**2 / max(replicates - 1, 1)
    )
    return _wilson(mean, mean * (1 - mean) / variance, special.stdtrit(freedom, (1 + LEVEL) / 2))


def _wilson(mean: float, n: float, critical: float) -> Interval:
    pull = critical**2 / n
    centre = (mean + pull / 2) / (1 + pull)
    half = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return Interval(
        mean, float(np.clip(centre - half, 0, mean)), float(np.clip(centre + half, mean, 1))
    )
