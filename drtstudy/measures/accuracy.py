"""Measures of predicted labels."""

import numpy as np


def accuracy(predicted: np.ndarray, labels: np.ndarray) -> float:
    return float((predicted == labels).mean())


def balanced_accuracy(predicted: np.ndarray, labels: np.ndarray) -> float:
    """The mean of the recalls of the classes in `labels`."""
    rows = np.bincount(labels)
    hits = np.bincount(labels, weights=predicted == labels)
    return float(np.sort(hits[rows > 0] / rows[rows > 0]).mean())  # sorted: no trace of class order
