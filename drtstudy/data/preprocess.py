"""Preprocessing. It is fitted on a trial's training rows and saved with its model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.tfidf import MAX_TERMS, fit_terms, tfidf
from drtstudy.errors import DivergedError
from drtstudy.settings.shared import PreprocessSettings

EXACT_PCA_SIDE = 2000  # beyond this many rows and features, PCA is randomised
MAX_CATEGORIES = 100  # of one column
FAR = 1e5
LOST_RATIO = 1e6  # of offset to spread, at which float32 has some ten steps left for the spread


@dataclass(frozen=True)
class Preprocessor:
    """Encodes categories or texts, fills gaps, scales, and perhaps keeps principal components."""

    fill: np.ndarray  # (encoded features,), float64, as are the next two
    offset: np.ndarray
    divisor: np.ndarray
    components: np.ndarray | None = None  # (encoded features, kept), float32
    levels: np.ndarray | None = None  # (indicators, 2): a column, and a category's code or NaN
    terms: np.ndarray | None = None  # for texts, as `fit_terms` gives this and the next
    idf: np.ndarray | None = None

    @property
    def reshapes(self) -> bool:
        return any(part is not None for part in (self.components, self.levels, self.terms))

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Subtracts in double precision, so that a large offset does not swallow the detail."""
        blocks = []
        for start in range(0, max(len(x), 1), 1024):
            block = _encoded(x[start : start + 1024], self.levels)
            if self.terms is not None and self.idf is not None:
                block = tfidf(block[:, 0], self.terms, self.idf)
            scaled = (np.where(np.isnan(block), self.fill, block) - self.offset) / self.divisor
            single = scaled.astype(np.float32, order="C")  # the layout would change the rounding
            blocks.append(single if self.components is None else single @ self.components)
        return np.concatenate(blocks)

    def stretch(self, scale: np.ndarray) -> float:
        """The most that a step of length 1 can become, where each column counts in its `scale`."""
        if self.levels is not None:
            scale = np.delete(scale, self.levels[:, 0].astype(int))
        gain = scale / self.divisor[: len(scale)]
        if self.components is None:
            return float(gain.max(initial=0))
        return float(np.linalg.norm(gain[:, None] * self.components[: len(gain)], 2))


def fit_preprocessor(
    x: np.ndarray, one_unit: bool, settings: PreprocessSettings, categorical: Sequence[int] = ()
) -> Preprocessor:
    if x.dtype == object:
        terms, idf = fit_terms(x[:, 0])
        fitted = fit_preprocessor(tfidf(x[:, 0], terms, idf), one_unit, settings)
        return replace(fitted, terms=terms, idf=idf)
    scale = _scale(one_unit, settings)
    levels = _levels(x, categorical) if categorical else None
    x = _filled(_encoded(x, levels))
    mean = x.mean(axis=0, dtype=np.float64)
    offset, divisor = _rescuing_offsets(x, mean, scale), np.ones_like(mean)
    if scale != "none":
        axis = 0 if scale == "columns" else None
        offset = mean if scale == "columns" else offset + (mean - offset).mean()
        squares = sum(np.square(x[i : i + 1024] - offset).sum(axis) for i in range(0, len(x), 1024))
        spread = np.sqrt(squares / (len(x) if scale == "columns" else x.size))
        # Rounding gives a constant column a tiny spread, which must not be divided by.
        divisor[:] = np.where(spread > 1e-12 * np.abs(offset), spread, 1.0)
    if levels is not None and scale == "columns":
        # Two categories are then as far apart as two values of a column are on average,
        # however rare they are.
        divisor[-len(levels) :] = 1.0
    if not settings.projects:
        return Preprocessor(mean, offset, divisor, levels=levels)
    centred = Preprocessor(mean, mean, divisor).transform(x)
    return Preprocessor(mean, mean, divisor, _components(centred, settings), levels)


def rescues_columns(x: np.ndarray, one_unit: bool, settings: PreprocessSettings) -> bool:
    """Whether fitting on these numbers centres a column that its `scale` alone would not."""
    x = _filled(x)
    mean = x.mean(axis=0, dtype=np.float64)
    return bool(_rescuing_offsets(x, mean, _scale(one_unit, settings)).any())


def _scale(one_unit: bool, settings: PreprocessSettings) -> str:
    return str(settings.scale) if settings.scale != "auto" else "global" if one_unit else "columns"


def _filled(x: np.ndarray) -> np.ndarray:
    if not (gaps := np.isnan(x)).any():
        return x
    mean = np.nansum(x, axis=0, dtype=np.float64) / np.maximum((~gaps).sum(axis=0), 1)
    return np.where(gaps, mean, x)


def _rescuing_offsets(x: np.ndarray, mean: np.ndarray, scale: str) -> np.ndarray:
    """Zeros, unless `scale` leaves a column so far from 0 that single precision loses it."""
    left = np.abs(mean - mean.mean() if scale == "global" else mean)
    far = (left > FAR) & (scale != "columns")
    spread = x[:, far].std(axis=0, dtype=np.float64)
    lost = (left[far] > LOST_RATIO * spread) & (spread > 1e-12 * np.abs(mean[far]))
    return far_offsets(x) if lost.any() else np.zeros_like(mean)


def encoded_width(data: Dataset, rows: np.ndarray | slice) -> int:
    """The most features that a sample of these rows can have once categories are encoded."""
    if not data.numeric:
        return MAX_TERMS
    categorical = data.intake.categorical
    indicators = sum(min(len(np.unique(data.x[rows, c])), MAX_CATEGORIES) for c in categorical)
    return data.x.shape[1] - len(categorical) + indicators


def far_offsets(x: np.ndarray) -> np.ndarray:
    """The mean of each column that is far from 0 for its spread, and 0 for the others."""
    mean = x.mean(axis=0, dtype=np.float64)
    far = np.abs(mean) > FAR
    far[far] = np.abs(mean[far]) > 1e4 * x[:, far].std(axis=0, dtype=np.float64)
    return np.where(far, mean, 0.0)


def _levels(x: np.ndarray, categorical: Sequence[int]) -> np.ndarray:
    """The commonest categories of each column, a gap being one. Their names play no part."""
    levels = []
    for column in categorical:
        codes, first, counts = np.unique(x[:, column], return_index=True, return_counts=True)
        levels += [(column, code) for code in codes[np.lexsort((first, -counts))[:MAX_CATEGORIES]]]
    return np.array(levels, dtype=np.float64)


def _encoded(x: np.ndarray, levels: np.ndarray | None) -> np.ndarray:
    """The numbers, then an indicator for each level. Any other category sets none of them."""
    if levels is None:
        return x
    columns, codes = levels[:, 0].astype(int), levels[:, 1]
    values = x[:, columns]
    indicators = (values == codes) | (np.isnan(values) & np.isnan(codes))
    return np.hstack([np.delete(x, columns, axis=1), indicators])


def _components(x: np.ndarray, settings: PreprocessSettings) -> np.ndarray:
    from sklearn.decomposition import PCA  # a saved model loads without scikit-learn

    if not x.any():
        raise DivergedError("all training rows are equal")
    most = min(x.shape)
    count = most if isinstance(settings.pca, str) else min(settings.pca, most)
    if most <= EXACT_PCA_SIDE or count > most / 2:
        pca = PCA(count, svd_solver="full").fit(x.astype(np.float64))
    else:
        pca = PCA(count, svd_solver="randomized", iterated_power=4, random_state=0).fit(x)
    kept = pca.explained_variance_ > 1e-10 * pca.explained_variance_[0]
    spread = np.sqrt(pca.explained_variance_[kept]) if settings.whiten else 1.0
    return np.ascontiguousarray(pca.components_[kept].T / spread, dtype=np.float32)
