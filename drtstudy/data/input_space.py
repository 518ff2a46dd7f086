"""How a data set's inputs can be moved: in what units, how far, and in which columns.

All of it comes from the training pool, so it is the same for every method and training size.
"""

import math
from dataclasses import dataclass

import numpy as np

from drtstudy.data.dataset import Dataset, numbered

DRAWN_ROWS = 300
METRICS = {"l2": "euclidean", "linf": "chebyshev"}


@dataclass(frozen=True)
class InputSpace:
    shape: tuple[int, ...]
    drawn: np.ndarray  # the rows from which the units come
    low: float  # of a pixel; infinite for other inputs
    high: float
    input_unit: np.ndarray  # for each column: 255 for 8-bit pixels, 0 for categories, else 1
    spread: np.ndarray  # the same, but with the standard deviations of a table's columns
    neighbour: dict[str, float]  # by norm: the median distance to the nearest row, in `spread`
    places: np.ndarray  # of each column, in an order that its values alone decide

    def scale(self, unit: str, norm: str = "l2") -> np.ndarray:
        """What a step of size 1 along each column is, in the data's own numbers."""
        return self.input_unit if unit == "input" else self.spread * self.neighbour[norm]

    def bounds(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A pixel that starts outside the training pool's range need not come back into it."""
        return np.fmin(x, self.low), np.fmax(x, self.high)


def input_space(data: Dataset, pool: np.ndarray, seed: int) -> InputSpace:
    rows = np.sort(np.random.default_rng(seed).permutation(pool)[:DRAWN_ROWS])
    width = data.x.shape[1]
    x = data.x[rows].astype(np.float64) if data.numeric else np.zeros((len(rows), width))
    low, high, unit = pixel_range(data, pool) if len(data.shape) > 1 else (-np.inf, np.inf, 1)
    input_unit = np.full(width, float(unit))
    input_unit[data.intake.categorical] = 0
    spread, places = input_unit, np.arange(width)
    if not data.one_unit:
        for column in data.intake.categorical:  # so that their names play no part
            x[:, column] = numbered(x[:, column])[1]
        known = np.ma.masked_invalid(x)
        mean, deviation = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        deviation[deviation <= 1e-12 * np.abs(mean)] = 0  # all that rounding leaves of a constant
        x, spread = (known - mean).filled(0), deviation * input_unit
        places = np.lexsort(_divided(x, deviation).round(6)).argsort()
    steps = _divided(x, spread)[:, places.argsort()]
    neighbour = {norm: _spacing(steps, data.groups[rows], norm) for norm in METRICS}
    return InputSpace(data.shape, rows, low, high, input_unit, spread, neighbour, places)


def crop_space(shape: tuple[int, ...]) -> InputSpace:
    """Of the pixels that a backbone is shown. No row decides it, so its one unit is `input`."""
    unit = np.full(math.prod(shape), 255.0)
    return InputSpace(shape, np.arange(0), 0.0, 255.0, unit, unit, {}, np.arange(len(unit)))


def pixel_range(data: Dataset, rows: np.ndarray) -> tuple[float, float, float]:
    """The darkest and brightest value that a pixel can have, and the value that counts as 1."""
    low, high, whole = np.inf, -np.inf, True
    for block in (data.x[part] for part in np.array_split(rows, len(rows) // 4096 + 1)):
        low, high = min(low, float(block.min())), max(high, float(block.max()))
        whole = whole and (block.dtype.kind != "f" or bool((block == block.round()).all()))
    declared = data.intake.images or (data.x.dtype == np.uint8 and high > 1)
    eight_bit = low >= 0 and high <= 255 and (declared or (whole and high > 127))
    return (0.0, 255.0, 255.0) if eight_bit else (low, high, 1.0)


def _divided(x: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.divide(x, by, out=np.zeros_like(x), where=by > 0)


def _spacing(x: np.ndarray, groups: np.ndarray, norm: str) -> float:
    """Copies of a row, and the rows of its own group, are not its neighbours."""
    from scipy.spatial.distance import pdist, squareform

    d = squareform(pdist(x, METRICS[norm]))
    nearest = np.where((d > 1e-6 * d.max()) & (groups[:, None] != groups), d, np.inf).min(axis=1)
    return float(np.median(nearest[nearest < np.inf])) if (nearest < np.inf).any() else 0.0
