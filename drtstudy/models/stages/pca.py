"""Keeps the leading principal components of centred rows."""

from typing import Self

import numpy as np
from torch import Tensor

from drtstudy.errors import DivergedError
from drtstudy.models.stages.base import Stage

EXACT_SIDE = 2000  # beyond this many rows and features, PCA is randomised


class Components(Stage):
    kind = "pca"
    linear = True
    learns = True

    components: Tensor  # (features, kept), in float32

    @classmethod
    def fit(cls, x: np.ndarray, wanted: int | str, whiten: bool) -> Self:
        from sklearn.decomposition import PCA  # a saved model loads without scikit-learn

        if not x.any():
            raise DivergedError("all training rows are equal")
        most = min(x.shape)
        count = most if isinstance(wanted, str) else min(wanted, most)
        if most <= EXACT_SIDE or count > most / 2:
            pca = PCA(count, svd_solver="full").fit(x.astype(np.float64))
        else:
            pca = PCA(count, svd_solver="randomized", iterated_power=4, random_state=0).fit(x)
        kept = pca.explained_variance_ > 1e-10 * pca.explained_variance_[0]
        spread = np.sqrt(pca.explained_variance_[kept]) if whiten else 1.0
        return cls(components=(pca.components_[kept].T / spread).astype(np.float32))

    @property
    def width(self) -> int:
        return self.components.shape[1]

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.components

    def stretch(self, gain: np.ndarray) -> np.ndarray:
        return np.array([np.linalg.norm(gain[:, None] * self.components.numpy(), 2)])
