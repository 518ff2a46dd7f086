"""The values of `preprocess.features`. Each describes an image on its own, and fits nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from drtstudy.data.features import hog, lbp


@dataclass(frozen=True)
class Descriptor:
    compute: Callable[[np.ndarray, Sequence[int]], np.ndarray]  # from flat images and their shape
    width: int
    least_side: int  # of an image, in pixels
    library: str  # the distribution that it needs, beyond numpy


DESCRIPTORS = {
    "lbp": Descriptor(lbp.lbp_features, lbp.FEATURES, lbp.CELLS, "scikit-image"),
    "hog": Descriptor(hog.hog_features, hog.FEATURES, hog.CELLS, "scipy"),
    "hog-mirrored": Descriptor(
        partial(hog.hog_features, mirrored=True), hog.FEATURES, hog.CELLS, "scipy"
    ),
}


def described(kind: str, x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    return x if kind == "none" else DESCRIPTORS[kind].compute(x, shape)
