"""The weights of an ensemble, from its members' probabilities on held-out rows."""

import numpy as np

DRAWS = 20


def greedy_weights(probabilities: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each draw adds the member that leaves the lowest Brier score, and may repeat one.

    `probabilities` is (members, rows, classes), and each row counts by its entry in `shares`.
    """
    errors = probabilities - np.eye(probabilities.shape[2])[labels]
    products = np.einsum("arc,brc,r->ab", errors, errors, shares, optimize=True)
    counts = np.zeros(len(errors))
    for _ in range(DRAWS):
        growth = 2 * products @ counts + products.diagonal()
        counts[growth.round(9).argmin()] += 1  # of members that agree, the first
    return counts / DRAWS


def row_shares(labels: np.ndarray, balanced: bool) -> np.ndarray:
    """They sum to 1. If `balanced`, each class has the same sum."""
    weights = 1 / np.bincount(labels)[labels] if balanced else np.ones(len(labels))
    return weights / weights.sum()
