"""The disjoint pools of a split, and the samples and folds drawn from the training pool."""

from dataclasses import dataclass, field

import numpy as np

from drtstudy.data.copies import row_digests
from drtstudy.data.dataset import Dataset, members_of, numbered
from drtstudy.data.inventory import WAS_TESTED, WAS_TRAINED
from drtstudy.settings.data import DataOptions

POOLS = 3
TRAIN, VALIDATION, TEST = range(POOLS)


@dataclass(frozen=True)
class Split:
    """Row numbers. Under cross-validation the validation pool is empty."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    test_pairs: np.ndarray  # (pairs, 2) positions in `test`
    # Rows of the source's own test set that repeat a training row. They are in no pool.
    copies: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    def pools(self) -> dict[str, np.ndarray]:
        """Those whose rows have labels."""
        return {"train": self.train, "validation": self.validation, "test": self.test}


@dataclass(frozen=True)
class Units:
    """Sets of rows that must stay together, and strata of units that are divided alike."""

    of_row: np.ndarray
    strata: np.ndarray  # of each unit
    least: int  # units of a stratum that a held-out pool should get

    def shuffled(self, rows: np.ndarray, seed: int) -> list[np.ndarray]:
        """The units that these rows belong to, stratum by stratum, in random order."""
        present = np.unique(self.of_row[rows])
        order = np.random.default_rng(seed).permutation(len(present))
        return [present[places] for places in members_of(self.strata[present], order)]


def units_of(data: Dataset, by_class: bool) -> Units:
    if not by_class:  # a group goes by the class of its first row
        return Units(data.groups, data.labels[np.unique(data.groups, return_index=True)[1]], 1)
    from scipy.sparse import coo_array, csgraph

    # Classes that share a group cannot be parted either.
    classes = len(data.classes)
    size = classes + int(data.groups.max()) + 1
    links = coo_array(
        (np.ones(len(data.labels)), (data.labels, classes + data.groups)), (size, size)
    )
    of_row = numbered(csgraph.connected_components(links, directed=False)[1][data.labels])[1]
    # Lone rows are a stratum of their own, so that every pool gets classes that have a match.
    return Units(of_row, (np.bincount(of_row) > 1).astype(int), 2)


def divide(
    units: Units,
    options: DataOptions,
    own_test: np.ndarray | None,
    holdout: bool,
    seed: int,
    of_all: bool = False,
) -> list[np.ndarray]:
    """The rows of the three pools. Feature values play no part.

    A stratum too small to give each pool its share is used for training only. With `of_all`, the
    validation pool's share is one of all rows, and not only of those besides `own_test`.
    """
    free = np.setdiff1d(np.arange(len(units.of_row)), [] if own_test is None else own_test)
    fractions = {TEST: options.test_fraction} if own_test is None else {}
    left = 1 - options.test_fraction if of_all and own_test is not None else 1
    fractions |= {VALIDATION: options.validation_fraction / left} if holdout else {}
    pool_of_unit = np.full(len(units.strata), TRAIN)
    for members in units.shuffled(free, seed):
        spare = len(members) - units.least * (1 + len(fractions))
        start = 0
        for pool, fraction in fractions.items() if spare >= 0 else ():
            extra = min(max(0, round(fraction * len(members)) - units.least), spare)
            pool_of_unit[members[start : start + units.least + extra]] = pool
            start, spare = start + units.least + extra, spare - extra
    pool_of_row = np.full(len(units.of_row), TEST)
    pool_of_row[free] = pool_of_unit[units.of_row[free]]
    return [np.flatnonzero(pool_of_row == pool) for pool in (TRAIN, VALIDATION, TEST)]


def turn_to_test(
    units: Units, turns: int, turn: int, holdout: bool, seed: int
) -> np.ndarray | None:
    """The test rows of one of the splits that partition the rows. None if there are too few.

    A stratum that could not spare a unit for each pool is used for training only.
    """
    strata = units.shuffled(np.arange(len(units.of_row)), seed)
    if sum(len(members) >= turns for members in strata) < 2:
        return None
    least = POOLS if holdout else POOLS - 1
    dealt = np.concatenate([members for members in strata if len(members) >= least])
    return np.flatnonzero(np.isin(units.of_row, dealt[turn::turns]))


def as_tested_before(test: np.ndarray, places: np.ndarray, units: Units) -> np.ndarray:
    """Only a unit of new rows goes by `test`. No row that has been trained on is tested."""
    unit = units.of_row
    tested = np.isin(unit, unit[test]) | np.isin(unit, unit[places == WAS_TESTED])
    return np.flatnonzero(tested & ~np.isin(unit, unit[places == WAS_TRAINED]))


def sample_size(labels: np.ndarray, per_class: int | str) -> int:
    return (
        len(labels)
        if isinstance(per_class, str)
        else int(np.bincount(labels).clip(max=per_class).sum())
    )


def draw_sample(
    rows: np.ndarray, labels: np.ndarray, per_class: int | str, seed: int
) -> np.ndarray:
    """Up to `per_class` of each class's rows. For one seed, a smaller sample lies in a larger."""
    if isinstance(per_class, str):
        return rows
    order = np.random.default_rng(seed).permutation(len(rows))
    return np.sort(rows[np.concatenate([m[:per_class] for m in members_of(labels[rows], order)])])


def make_folds(
    rows: np.ndarray, units: Units, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The training and held-out rows of up to `count` folds.

    A unit alone in its stratum always trains.
    """
    dealt = np.concatenate([rows[:0], *(m for m in units.shuffled(rows, seed) if len(m) > 1)])
    if units.least > 1:  # a fold of one unseen class would score 100% whatever the model
        count = min(count, int((np.bincount(units.of_row[rows])[dealt] > 1).sum()) // units.least)
    if (count := min(count, len(dealt))) < 2:
        return []
    fold_of_unit = np.full(len(units.strata), -1)
    fold_of_unit[dealt] = np.arange(len(dealt)) % count
    folds = fold_of_unit[units.of_row[rows]]
    return [(rows[folds != fold], rows[folds == fold]) for fold in range(count)]


def count_duplicates(x: np.ndarray, split: Split) -> int:
    """How many held-out rows have the features of a row in an earlier pool."""
    digests, pools = row_digests(x), list(split.pools().values())
    return sum(
        int(np.isin(digests[pool], digests[np.concatenate(pools[:place])]).sum())
        for place, pool in enumerate(pools[1:], 1)
    )
