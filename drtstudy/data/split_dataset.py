"""A data set with its splits: what a worker needs to run any trial on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from drtstudy.data.copies import Copies, find_copies
from drtstudy.data.dataset import Dataset
from drtstudy.data.input_space import InputSpace, input_space
from drtstudy.data.pairs import sample_pairs
from drtstudy.data.splits import (
    TEST,
    Split,
    Units,
    as_tested_before,
    divide,
    draw_sample,
    make_folds,
    sample_size,
    turn_to_test,
    units_of,
)
from drtstudy.errors import InputError
from drtstudy.seeds import seed_for
from drtstudy.settings.data import DataOptions, MeasureOptions, ProtocolOptions

Fold = tuple[np.ndarray, np.ndarray]  # training rows, validation rows


class SharedUnits(InputError):
    """A source's own held-out set has groups or classes of its training rows."""


@dataclass(frozen=True)
class SplitDataset:
    data: Dataset
    units: Units
    splits: list[Split]
    predefined: bool  # the test pools are the data's own
    unseen_classes: bool
    folds: int  # of cross-validation; 0 for holdout
    measures: MeasureOptions
    seed: int
    copies: Copies | None = None  # unless duplicates count as independent
    features: dict[str, np.ndarray] = field(default_factory=dict)  # of every row, by kind
    # Each shifted set, by its stress and key. Its classes and groups are numbered on from these.
    shifted: dict[tuple[str, str], Dataset] = field(default_factory=dict)
    # The data as each stress that changes items leaves it at each size, in its held-out rows.
    rewritten: dict[tuple[str, float], Dataset] = field(default_factory=dict)
    class_names: Dataset | None = None  # a row for each class, if any cell takes them as examples
    # The rows that cover a split's training pool best, by the split and their number.
    covering: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    _spaces: dict[int, InputSpace] = field(default_factory=dict, repr=False, compare=False)

    def space(self, split: int) -> InputSpace:
        if split not in self._spaces:
            seed = seed_for(self.seed, "input space", split)
            self._spaces[split] = input_space(self.data, self.splits[split].train, seed)
        return self._spaces[split]

    def held_out_rows(self) -> np.ndarray:
        """Those on which any split or fold is scored."""
        validation = [split.train if self.folds else split.validation for split in self.splits]
        return np.unique(np.concatenate(validation + [split.test for split in self.splits]))

    def unlabelled_rows(self, open_rows: np.ndarray) -> np.ndarray:
        """Those without a label whose group and copies have no labelled row but these."""
        data = self.data
        if not data.unlabelled:
            return open_rows[:0]
        labelled = len(data.x)
        if self.copies:
            families = self.copies.families
        else:
            families = np.concatenate([data.groups, data.unlabelled.groups])
        closed = np.delete(families[:labelled], open_rows)
        return labelled + np.flatnonzero(~np.isin(families[labelled:], closed))

    def queries(self, data: Dataset, rows: np.ndarray) -> np.ndarray | None:
        """Marks the queries among these rows, if they are the data's own queries and gallery."""
        own = self.predefined and self.unseen_classes and len(rows) == data.test_rows
        if data.queries is None or not own or rows[0] != len(data.x) - data.test_rows:
            return None
        return data.queries[rows]

    def sample(
        self, split: int, per_class: int | str, seed: int, sampling: str = "per_class"
    ) -> tuple[np.ndarray, list[Fold]]:
        """A trial's training sample, and the folds on which it is validated."""
        pools = self.splits[split]
        size = sample_size(self.data.labels[pools.train], per_class)
        drawing = seed_for(seed, "sample")
        if sampling == "per_class" or size == len(pools.train):
            rows = draw_sample(pools.train, self.data.labels, per_class, drawing)
        elif sampling == "random":
            rows = np.sort(np.random.default_rng(drawing).permutation(pools.train)[:size])
        else:
            rows = self.covering[split, size]
        if not self.folds:
            return rows, [(rows, pools.validation)]
        return rows, make_folds(rows, self.units, self.folds, seed_for(seed, "folds"))


def make_splits(
    data: Dataset,
    options: DataOptions,
    protocol: ProtocolOptions,
    measures: MeasureOptions,
    seed: int,
    pair_folds: list[np.ndarray],
    copies: Copies | None = None,
    earlier_places: Sequence[np.ndarray] | np.ndarray = (),
) -> SplitDataset:
    """`pair_folds` are those of the study's pairs file. `copies` are those that it has stored.

    `earlier_places` says, for each split of an earlier version, which rows that one tested.
    """
    if len(data.classes) < 2:
        raise InputError(
            f"{options.source}: every row has the label {data.classes[0]!r}. "
            "A study needs at least two classes."
        )
    units = units_of(data, options.by_class)
    own = _own_tests(data, options, protocol, units, pair_folds)
    holdout, splits = protocol.validation == "holdout", []
    if options.duplicates == "together":
        tested = np.zeros(len(data.labels), dtype=bool)
        if own:
            tested[own[0][0]] = True
        elif options.by_class:  # where the pools do not depend on the copies
            first = divide(units, options, None, holdout, seed_for(seed, "split", 0))[TEST]
            if len(earlier_places):
                first = as_tested_before(first, earlier_places[0], units)
            tested[first] = True
        copies = copies or find_copies(data, tested, options.by_class)
        data = replace(data, groups=copies.groups, own_groups=data.groups)
        units = units_of(data, options.by_class)
    count = len(own) or (protocol.splits if isinstance(protocol.splits, int) else 1)
    for number in range(count):
        own_test, pairs = own[number] if own else (None, None)
        if protocol.partition and not (own or options.by_class):
            turns = max(2, round(1 / options.test_fraction))
            dealing = seed_for(seed, "partition", number // turns)
            own_test = turn_to_test(units, turns, number % turns, holdout, dealing)
        if number < len(earlier_places) and not own:
            if own_test is None:
                drawing = seed_for(seed, "split", number)
                own_test = divide(units, options, None, holdout, drawing)[TEST]
            own_test = as_tested_before(own_test, earlier_places[number], units)
        own_validation = bool(holdout and own and data.validation_rows and not options.pairs)
        train, validation, test = divide(
            units,
            options,
            own_test,
            holdout and not own_validation,
            seed_for(seed, "split", number),
            of_all=not own,
        )
        if own_validation:
            train, validation = _own_validation(train, data.validation_rows, units)
        apart = test[copies.repeats_training[test]] if copies else test[:0]
        if len(apart) < len(test):  # or else a study is refused, after any plainer fault
            test = np.setdiff1d(test, apart)
        if not len(test) or (holdout and not len(validation)) or len(set(data.labels[train])) < 2:
            raise InputError(f"{options.source}: {_too_small(data, options, holdout, units)}")
        if pairs is None:
            pair_seed = seed_for(seed, "test pairs", number)
            pairs = sample_pairs(data.labels[test], data.groups[test], measures.pairs, pair_seed)
        splits.append(Split(train, validation, test, pairs, apart))
    folds = 0 if holdout else protocol.folds
    return SplitDataset(
        data, units, splits, bool(own), options.by_class, folds, measures, seed, copies
    )


def _own_validation(rows: np.ndarray, count: int, units: Units) -> Fold:
    """The last `count` rows validate, but for copies of the others, which train with them."""
    train, validation = np.split(rows, [len(rows) - count])
    repeats = np.isin(units.of_row[validation], units.of_row[train])
    return np.concatenate([train, validation[repeats]]), validation[~repeats]


def _own_tests(
    data: Dataset,
    options: DataOptions,
    protocol: ProtocolOptions,
    units: Units,
    folds: list[np.ndarray],
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """The rows, and perhaps the pairs, of each test pool that the data prescribes."""
    source, wanted = options.source, protocol.splits
    if options.pairs:
        if isinstance(wanted, int) and wanted > len(folds):
            raise InputError(f"{options.pairs} has {len(folds)} folds, but splits is {wanted}.")
        found: list[tuple[np.ndarray, np.ndarray | None]] = []
        for pairs in folds[: wanted if isinstance(wanted, int) else None]:
            rows = np.flatnonzero(np.isin(units.of_row, units.of_row[pairs]))
            found.append((rows, np.searchsorted(rows, pairs)))
        return found
    if wanted == "predefined" and not data.test_rows:
        raise InputError(f"{source} has no test set or folds of its own, but splits is predefined.")
    if isinstance(wanted, int) or not data.test_rows:
        return []
    first = len(data.labels) - data.test_rows
    cuts = {"test": first}
    if protocol.validation == "holdout":
        cuts["validation"] = first - data.validation_rows
    for pool, cut in cuts.items():
        if np.intersect1d(units.of_row[:cut], units.of_row[cut:]).size:
            shared = "classes" if options.by_class else "groups"
            raise SharedUnits(
                f"{source}: its own {pool} set shares {shared} with its other rows. "
                "Give `splits` a number to divide all rows afresh."
            )
    return [(np.arange(first, len(data.labels)), None)]


def _too_small(data: Dataset, options: DataOptions, holdout: bool, units: Units) -> str:
    pools = 3 if holdout else 2
    if options.by_class:
        linked = ", counting classes that share a group as one" if options.group else ""
        return (
            f"a split by class needs {2 * pools} classes of several rows, two for each pool, "
            f"but there are {units.strata.sum()}{linked}."
        )
    if data.own_groups is not None and data.groups.max() < data.own_groups.max():
        return (
            f"so many rows are copies or near-copies that no class has {pools} independent ones, "
            "one for each pool. If they are separate observations, set data.duplicates to "
            "independent."
        )
    if options.group:
        return (
            f"no class has {pools} groups, one for each pool. If data.group names the same thing "
            "as the labels, drop it and use split_by: class."
        )
    return (
        "no class has enough rows to give one to each pool, or only one class is left to train "
        "on. Are the labels classes, rather than measurements or row numbers?"
    )
