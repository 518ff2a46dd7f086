"""A data set as one training sample's preprocessing sees it. A worker's trials share these."""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import cachetools
import numpy as np
import torch
from torch import Tensor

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
        class_names: bool = False,
    ) -> None:
        """`train_labels` replace the true ones. With `class_names`, those are training rows too."""
        self.cache = cache
        self.split_data = split_data
        self.settings = settings
        self.split = split
        relabelled = None if train_labels is None else identity_of(train_labels)
        self.key = (dataset, settings, identity_of(train_rows), relabelled, class_names)
        data = split_data.data
        self._x = data.x if settings.features == "none" else split_data.features[settings.features]
        named = _with_names(split_data, train_rows, train_labels) if class_names else None
        self._fitted: Chain = cache.get(
            self.key,
            lambda: fit_preprocessing(
                named.x if named else self._x[train_rows],
                data.one_unit,
                settings,
                data.intake.categorical,
            ),
            lambda fitted: fitted.nbytes,
        )
        fixed = fixed_stages(data.intake, data.shape, settings.features)
        self.stages = Chain([*fixed, *self._fitted])
        self.train = (
            self._named(named, train_rows) if named else self.pool(train_rows, train_labels)
        )
        only_scaled = len(self.stages) == 1
        self.shape = data.shape if only_scaled else (self.train.inputs.z.shape[1],)

    def pool(self, rows: np.ndarray, labels: np.ndarray | None = None) -> Pool:
        return self._pool(
            identity_of(rows), self.split_data.data, rows, lambda: self._x[rows], labels
        )

    def unlabelled(self, rows: np.ndarray) -> Tensor:
        """Of rows in rising order, which may be numbered on from the labelled ones."""

        def compute() -> Tensor:
            data = self.split_data.data
            plain = self.settings.features == "none"
            if not (data.unlabelled and plain):
                return self._fitted.transform(self._x[rows])
            hidden, further = np.split(rows, [np.searchsorted(rows, len(data.x))])
            parts = data.x[hidden], data.unlabelled.x[further - len(data.x)]
            return torch.cat([self._fitted.transform(part) for part in parts if len(part)])

        return self.cache.get((self.key, "unlabelled", identity_of(rows)), compute, _size)

    def bounds(self) -> Tensor | None:
        """What it makes of the darkest and the brightest image, if it leaves pixels as pixels."""
        if len(self.shape) == 1:
            return None
        space = self.space()
        ends = np.repeat([[space.low], [space.high]], self.train.inputs.z.shape[1], axis=1)
        return self._fitted.transform(ends)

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
        return self._pool(f"{stress}/{size}/{identity_of(rows)}", data, rows, lambda: data.x[rows])

    def space(self) -> InputSpace:
        return self.split_data.space(self.split)

    def _named(self, named: Dataset, train_rows: np.ndarray) -> Pool:
        pool = self._pool(f"named/{self.key[2:]}", named, np.arange(len(named.x)), lambda: named.x)
        pool.rows = np.pad(train_rows, (0, len(named.x) - len(train_rows)), constant_values=-1)
        return pool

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
            pairs_key = self.key[0], name, "pairs", None if labels is None else identity_of(labels)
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


def _with_names(split_data: SplitDataset, rows: np.ndarray, labels: np.ndarray | None) -> Dataset:
    """These rows, and then the name of each class that they have."""
    data = split_data.data
    names = split_data.class_names
    assert names
    labels = data.labels[rows] if labels is None else labels
    classes = np.unique(labels)
    return Dataset(
        np.concatenate([data.x[rows], names.x[classes]]),
        np.concatenate([labels, classes]),
        data.classes,
        np.concatenate([data.groups[rows], names.groups[classes]]),
        data.shape,
        items=np.concatenate([data.items[rows], names.items[classes]]),
    )


def _size(z: Tensor) -> int:
    return z.nbytes


def identity_of(rows: np.ndarray) -> str:
    return hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest()
