"""Local binary pattern features, after Ahonen, Hadid and Pietikäinen."""

import warnings
from collections.abc import Sequence

import numpy as np

RADII = (1, 2, 3)
CELLS = 6  # along each side
PATTERNS = 59  # the 58 uniform patterns of eight neighbours, and one for the rest
FEATURES = len(RADII) * CELLS**2 * PATTERNS


def lbp_features(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Square roots of the pattern frequencies in each cell, at each radius.

    Nothing is fitted: each flat image of `shape` is described on its own.
    """
    from skimage.feature import local_binary_pattern

    _, height, width = shape
    cell = (np.arange(height) * CELLS // height)[:, None] * CELLS + np.arange(
        width
    ) * CELLS // width
    area = np.bincount(cell.ravel()).repeat(PATTERNS)
    features = np.empty((len(x), len(RADII), len(area)), dtype=np.float32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Applying `local_binary_pattern` to floating-point")
        for row, out in zip(x, features, strict=True):
            grey = row.reshape(shape).mean(axis=0, dtype=np.float64)
            for scale, radius in enumerate(RADII):
                pattern = local_binary_pattern(grey, 8, radius, "nri_uniform").astype(np.intp)
                counts = np.bincount((cell * PATTERNS + pattern).ravel(), minlength=len(area))
                out[scale] = np.sqrt(counts / area)
    return features.reshape(len(x), FEATURES)
