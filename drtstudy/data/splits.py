"""The three disjoint pools of a split, and the training samples drawn from one of them."""

import hashlib
from dataclasses import dataclass

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.errors import InputError
from drtstudy.study.plan import DataOptions

MIN_CLASS_ROWS = 3  # one for each pool


@dataclass(frozen=True)
class Pool:
    x: np.ndarray
    labels: np.ndarray
    rows: np.ndarray  # positions in the data set

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: np.ndarray) -> "Pool":
        return Pool(self.x[places], self.labels[places], self.rows[places])


@dataclass(frozen=True)
class Split:
    shape: tuple[int, ...]
    train: Pool
    validation: Pool
    test: Pool

    def pools(self) -> dict[str, Pool]:
        return {"train": self.train, "validation": self.validation, "test": self.test}


def make_split(data: Dataset, options: DataOptions, seed: int) -> Split:
    """Divide each class in the same proportions. Feature values and class names play no part."""
    own = len(data.labels) - data.test_rows
    labels = data.labels[:own]
    if len(np.unique(labels)) < 2:
        raise InputError(
            f"{options.source}: every row has the label {data.classes[labels[0]]!r}. "
            "A study needs at least two classes."
        )
    pool = np.zeros(len(data.labels), dtype=np.int8)  # 0 training, 1 validation, 2 test
    pool[own:] = 2
    for members in _shuffled_classes(labels, seed):
        if (n := len(members)) >= MIN_CLASS_ROWS:
            test = 0 if data.test_rows else min(max(1, round(options.test_fraction * n)), n - 2)
            validation = min(max(1, round(options.validation_fraction * n)), n - test - 1)
            pool[members[:test]] = 2
            pool[members[test : test + validation]] = 1
    if not (pool == 1).any():
        raise InputError(
            f"{options.source}: no class has {MIN_CLASS_ROWS} rows, so none can be held out. "
            "Are the labels classes, rather than measurements or row numbers?"
        )
    whole = Pool(data.x, data.labels, np.arange(len(pool)))
    return Split(data.shape, *(whole.take(np.flatnonzero(pool == code)) for code in range(3)))


def draw_sample(train: Pool, per_class: int | str, seed: int) -> Pool:
    """Up to `per_class` rows of each class. For one seed, a smaller sample lies in a larger."""
    if isinstance(per_class, str):
        return train
    chosen = [members[:per_class] for members in _shuffled_classes(train.labels, seed)]
    return train.take(np.sort(np.concatenate(chosen)))


def _shuffled_classes(labels: np.ndarray, seed: int) -> list[np.ndarray]:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    ordered = shuffled[np.argsort(labels[shuffled], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(labels[ordered])) + 1)


def count_duplicates(split: Split) -> int:
    """How many held-out rows have the features of a row in an earlier pool."""
    seen: set[bytes] = set()
    count = 0
    for pool in split.pools().values():
        rows = [hashlib.sha1(row.tobytes(), usedforsecurity=False).digest() for row in pool.x]
        count += sum(row in seen for row in rows)
        seen.update(rows)
    return count
