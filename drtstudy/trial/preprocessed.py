"""Preprocessed pools, and all else about them that no method changes. Trials share these."""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import cachetools
import numpy as np
import torch

from drtstudy.data.pairs import sample_pairs
from drtstudy.data.preprocess import Preprocessor, fit_preprocessor
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.learning.neighbourhoods import Neighbours, nearest_classmates
from drtstudy.measures.neighbours import Points
from drtstudy.measures.robustness import greedy_cover, neighbour_spacing
from drtstudy.seeds import seed_for
from drtstudy.settings.data import MeasureOptions
from drtstudy.settings.shared import PreprocessSettings

MEMORY_BYTES = 2**30

Kept = TypeVar("Kept")


class Cache:
    """Keeps what is slow to compute. A key must hold all that its value depends on."""

    def __init__(self) -> None:
        self.kept: cachetools.LRUCache[Hashable, tuple[Any, int]] = cachetools.LRUCache(
            MEMORY_BYTES, getsizeof=lambda entry: entry[1]
        )

    def get(self, key: Hashable, compute: Callable[[], Kept], size: Callable[[Kept], int]) -> Kept:
        if key in self.kept:
            return self.kept[key][0]
        value = compute()
        with suppress(ValueError):  # too large to keep
            self.kept[key] = value, size(value) + 2**18  # and a share for what hangs on it
        return value


class Pool:
    """Preprocessed rows."""

    def __init__(self, inputs: Points, seed: int, options: MeasureOptions) -> None:
        self.inputs, self.seed, self.options = inputs, seed, options
        self.labels = inputs.labels.numpy()
        order = np.random.default_rng(seed).permutation(len(inputs))
        self.subset = torch.tensor(np.sort(order[: options.rows]))  # for the quadratic measures
        self._neighbours: dict[str, Neighbours] = {}
        self._regions: dict[str, tuple[float, int] | None] = {}

    @cached_property
    def pairs(self) -> np.ndarray:
        return sample_pairs(self.labels, self.inputs.groups.numpy(), self.options.pairs, self.seed)

    def same(self, pairs: np.ndarray) -> np.ndarray:
        """Whether each pair is of one class."""
        return self.labels[pairs[:, 0]] == self.labels[pairs[:, 1]]

    def neighbours(self, distance: str) -> Neighbours:
        """Among the rows of `subset`."""
        if distance not in self._neighbours:
            some, kappa = self.inputs.take(self.subset), self.options.kappa
            self._neighbours[distance] = nearest_classmates(
                some.z, some.labels, kappa, kind=distance, groups=some.groups
            )
        return self._neighbours[distance]

    @cached_property
    def spacing(self) -> float:
        return neighbour_spacing(self.inputs.take(self.subset), self.inputs)

    def regions(self, distance: str) -> tuple[float, int] | None:
        """The theorem's γ, the longest NB pair, and K = classes × N(γ/2)."""
        if distance not in self._regions:
            lengths = self.neighbours(distance).distance
            self._regions[distance] = None
            if len(lengths):
                gamma = float(lengths.max())
                cover = greedy_cover(self.inputs.z[self.subset], gamma / 2, distance)
                self._regions[distance] = gamma, len(np.unique(self.labels)) * cover
        return self._regions[distance]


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
