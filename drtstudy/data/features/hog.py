"""Histograms of oriented gradients, after Dalal and Triggs.

scikit-image's drop a gradient's sign, and do not share a pixel between cells.
"""

import math
from collections.abc import Sequence

import numpy as np

CELLS = 18  # along each side
DIRECTIONS = 12  # around the whole circle
FEATURES = DIRECTIONS * CELLS**2
BLUR = 0.5  # pixels
SURROUND = 3  # a gradient counts relative to those of a square of this many cells a side
FLOOR = 0.1  # of the image's mean gradient, so that noise in a flat region stays faint


def hog_features(x: np.ndarray, shape: Sequence[int], mirrored: bool = False) -> np.ndarray:
    """The square root of each direction's share in each cell, for flat images of `shape`.

    `mirrored` takes the mean with the features of the image flipped from left to right.
    """
    _, height, width = shape
    down, across = _cell_weights(height), _cell_weights(width)
    features = np.empty((len(x), DIRECTIONS, CELLS, CELLS), dtype=np.float32)
    flipped = (DIRECTIONS // 2 - np.arange(DIRECTIONS)) % DIRECTIONS
    for row, out in zip(x, features, strict=True):
        cells = down @ _votes(row.reshape(shape).mean(axis=0, dtype=np.float64)) @ across.T
        roots = np.sqrt(_ratio(cells, cells.sum(axis=0)))
        out[:] = (roots + roots[flipped, :, ::-1]) / 2 if mirrored else roots
    return features.reshape(len(x), FEATURES)


def _votes(grey: np.ndarray) -> np.ndarray:
    """(directions, height, width): each gradient's strength, shared by the two nearest."""
    from scipy import ndimage

    dy, dx = np.gradient(ndimage.gaussian_filter(grey, BLUR))
    strength = np.sqrt(dx * dx + dy * dy)
    window = [SURROUND * side // CELLS | 1 for side in grey.shape]  # odd, so that it is centred
    strength = _ratio(strength, ndimage.uniform_filter(strength, window) + FLOOR * strength.mean())
    place = np.arctan2(dy, dx) * (DIRECTIONS / math.tau)
    lower = np.floor(place).astype(np.intp)
    votes, (rows, columns) = np.zeros((DIRECTIONS, *grey.shape)), np.indices(grey.shape)
    votes[lower % DIRECTIONS, rows, columns] = strength * (lower + 1 - place)
    votes[(lower + 1) % DIRECTIONS, rows, columns] = strength * (place - lower)
    return votes


def _cell_weights(pixels: int) -> np.ndarray:
    """(cells, pixels): 1 at a cell's centre, falling to 0 at the next one's."""
    place = (np.arange(pixels) + 0.5) * CELLS / pixels
    return np.maximum(0, 1 - np.abs(place - (np.arange(CELLS) + 0.5)[:, None]))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
