"""Wrong labels for a share of the training rows."""

import numpy as np


def noisy_labels(labels: np.ndarray, rows: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The labels of `rows`, with this share of them changed to another of their classes.

    For one seed, the changes at a smaller share are among those at a larger one. The draws belong
    to the data set's rows, so the folds of one sample mostly agree on them too.
    """
    turn, choice = np.random.default_rng(seed).random((2, len(labels)))[:, rows]
    classes, places = np.unique(labels[rows], return_inverse=True)
    changed = np.argsort(turn)[: round(share * len(rows))]
    places[changed] += 1 + (choice[changed] * (len(classes) - 1)).astype(int)
    return classes[places % len(classes)]
