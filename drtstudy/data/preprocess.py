"""Preprocessing. It is fitted on a trial's training rows and saved with its model."""

from dataclasses import dataclass

import numpy as np

from drtstudy.errors import DivergedError
from drtstudy.study.settings import PreprocessSettings

EXACT_PCA_SIDE = 2000  # beyond this many rows and features, PCA is randomised


@dataclass(frozen=True)
class Preprocessor:
    """Fills gaps, scales, and perhaps projects onto principal components."""

    fill: np.ndarray  # (features,), float64, as are the next two
    offset: np.ndarray
    divisor: np.ndarray
    components: np.ndarray | None = None  # (features, kept), float32

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Subtracts in double precision, so that a large offset does not swallow the detail."""
        blocks = []
        for start in range(0, max(len(x), 1), 1024):
            block = x[start : start + 1024]
            scaled = (np.where(np.isnan(block), self.fill, block) - self.offset) / self.divisor
            single = scaled.astype(np.float32, order="C")  # the layout would change the rounding
            blocks.append(single if self.components is None else single @ self.components)
        return np.concatenate(blocks)


def fit_preprocessor(x: np.ndarray, images: bool, settings: PreprocessSettings) -> Preprocessor:
    scale = settings.scale if settings.scale != "auto" else "global" if images else "columns"
    if (gaps := np.isnan(x)).any():
        mean = np.nansum(x, axis=0, dtype=np.float64) / np.maximum((~gaps).sum(axis=0), 1)
        x = np.where(gaps, mean, x)
    mean = x.mean(axis=0, dtype=np.float64)
    offset, divisor = np.zeros_like(mean), np.ones_like(mean)
    if scale != "none":
        axis = 0 if scale == "columns" else None
        offset[:] = mean if scale == "columns" else mean.mean()
        squares = sum(np.square(x[i : i + 1024] - offset).sum(axis) for i in range(0, len(x), 1024))
        spread = np.sqrt(squares / (len(x) if scale == "columns" else x.size))
        # Rounding gives a constant column a tiny spread, which must not be divided by.
        divisor[:] = np.where(spread > 1e-12 * np.abs(offset), spread, 1.0)
    if settings.pca == "none" and not settings.whiten:
        return Preprocessor(mean, offset, divisor)
    centred = Preprocessor(mean, mean, divisor).transform(x)
    return Preprocessor(mean, mean, divisor, _components(centred, settings))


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
