"""A data set as one training sample's preprocessing sees it. A worker's trials share these."""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import cachetools
import numpy as np
import torch

from drtstudy.data.dataset import Dataset
from drtstudy.data.features import described
from drtstudy.data.input_space import InputSpace
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.learning.knn import Points
from drtstudy.measures.pool import Pool
from drtstudy.models.fitting import fit_preprocessing, fixed_stages
from drtstudy.models.stages.chain import Chain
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
        split: int = 0,
        train_labels: np.ndarray | None = None,
    ) -> None:
        """`train_labels` replace the true ones of the training rows."""
        self.cache = cache
        self.split_data = split_data
        self.settings = settings
        self.split = split
        relabelled = None if train_labels is None else _identify(train_labels)
        self.key = (dataset, settings, _identify(train_rows), relabelled)
        data = split_data.data
        self._x = data.x if settings.features == "none" else split_data.features[settings.features]
        self._fitted: Chain = cache.get(
            self.key,
            lambda: fit_preprocessing(
                self._x[train_rows], data.one_unit, settings, data.intake.categorical
            ),
            lambda fitted: fitted.nbytes,
        )
        fixed = fixed_stages(data.intake, data.shape, settings.features)
        self.stages = Chain([*fixed, *self._fitted])
        self.train = self.pool(train_rows, train_labels)
        only_scaled = len(self.stages) == 1
        self.shape = data.shape if only_scaled else (self.train.inputs.z.shape[1],)

    def pool(self, rows: np.ndarray, labels: np.ndarray | None = None) -> Pool:
        return self._pool(
            _identify(rows), self.split_data.data, rows, lambda: self._x[rows], labels
        )

    def copies(self) -> Pool | None:
        rows = self.split_data.splits[self.split].copies
        return self.pool(rows) if len(rows) else None

    def shifted(self, stress: str, part: str) -> Pool:
        data, kind = self.split_data.shifted[stress, part], self.settings.features
        rows = np.arange(len(data.x))
        return self._pool(
            f"{stress}/{part}", data, rows, lambda: described(kind, data.x, data.shape)
        )

    def rewritten(self, stress: str, size: float, pool: Pool) -> Pool:
        data = self.split_data.rewritten[stress, size]
        rows = pool.rows
        return self._pool(f"{stress}/{size}/{_identify(rows)}", data, rows, lambda: data.x[rows])

    def space(self) -> InputSpace:
        return self.split_data.space(self.split)

    def _pool(
        self,
        name: str,
        data: Dataset,
        rows: np.ndarray,
        features: Callable[[], np.ndarray],
        labels: np.ndarray | None = None,
    ) -> Pool:
        def compute() -> Pool:
            classes = data.labels[rows] if labels is None else labels
            z = self._fitted.transform(features())
            pairs_key = self.key[0], name, "pairs", None if labels is None else _identify(labels)
            return Pool(
                Points(z, torch.tensor(classes), torch.tensor(data.groups[rows])),
                seed_for(self.split_data.seed, name),
                self.split_data.measures,
                raw=lambda: data.x[rows],
                queries=self.split_data.queries(data, rows),
                rows=rows,
                items=lambda: data.items[rows],
                shared=partial(self.cache.get, pairs_key, size=lambda pairs: pairs.nbytes),
            )

        return self.cache.get((self.key, name), compute, lambda pool: pool.inputs.z.nbytes)


def _identify(rows: np.ndarray) -> str:
    return hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest()
