"""How many features a data set has once its categories or texts are encoded."""

import numpy as np

from drtstudy.data.dataset import Dataset

MAX_CATEGORIES = 100  # of one column
MAX_TERMS = 4096  # the commonest in the training sample
BINS = 6  # of one column, under `scale: bins`


def encoded_width(data: Dataset, rows: np.ndarray | slice) -> int:
    """The most that a sample of these rows can have."""
    if not data.numeric:
        return MAX_TERMS
    categorical = data.intake.categorical
    indicators = sum(min(len(np.unique(data.x[rows, c])), MAX_CATEGORIES) for c in categorical)
    return data.x.shape[1] - len(categorical) + indicators
