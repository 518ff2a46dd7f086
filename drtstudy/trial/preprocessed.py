"""A data set as one training sample's preprocessing sees it. A worker's trials share these."""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar

import cachetools
import numpy as np
import torch

from drtstudy.data.preprocess import Preprocessor, fit_preprocessor
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.learning.knn import Points
from drtstudy.measures.pool import Pool
from drtstudy.seeds import seed_for
from drtstudy.settings.shared import PreprocessSettings

CACHE_BYTES = 2**30

Kept = TypeVar("Kept")


class Cache:
    """Keeps what is slow to compute. A key must hold all that its value depends on."""

    def __init__(self) -> None:
        self.kept: cachetools.LRUCache[Hashable, tuple[Any, int]] = cachetools.LRUCache(
            CACHE_BYTES, getsizeof=lambda entry: entry[1]
        )

    def get(self, key: Hashable, compute: Callable[[], Kept], size: Callable[[Kept], int]) -> Kept:
        if key in self.kept:
            return self.kept[key][0]
        value = compute()
        with suppress(ValueError):  # too large to keep
            self.kept[key] = value, size(value) + 2**18  # and a share for what hangs on it
        return value


class Preprocessed:
    """Preprocessing that was fitted on `train_rows`, and on nothing else."""

    def __init__(
        self,
        cache: Cache,
        dataset: str,
        split_data: SplitDataset,
        train_rows: np.ndarray,
        settings: PreprocessSettings,
    ) -> None:
        self.cache, self.split_data, self.settings = cache, split_data, settings
        self.key = (dataset, settings, _identify(train_rows))
        data = split_data.data
        self._x = data.x if settings.features == "none" else split_data.features[settings.features]
        self.preprocessor: Preprocessor = cache.get(
            self.key,
            lambda: fit_preprocessor(
                self._x[train_rows], data.images, settings, data.intake.categorical
            ),
            lambda fitted: sum(a.nbytes for a in vars(fitted).values() if a is not None),
        )
        self.train = self.pool(train_rows)
        flat = settings.features != "none" or self.preprocessor.reshapes
        self.shape = (self.train.inputs.z.shape[1],) if flat else data.shape

    def pool(self, rows: np.ndarray) -> Pool:
        def compute() -> Pool:
            data = self.split_data.data
            arrays = (
                self.preprocessor.transform(self._x[rows]),
                data.labels[rows],
                data.groups[rows],
            )
            return Pool(
                Points(*map(torch.tensor, arrays)),
                seed_for(self.split_data.seed, name),
                self.split_data.measures,
            )

        name = _identify(rows)
        return self.cache.get((self.key, name), compute, lambda pool: pool.inputs.z.nbytes)


def _identify(rows: np.ndarray) -> str:
    return hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest()
