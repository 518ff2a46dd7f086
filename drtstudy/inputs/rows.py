"""What every reader returns, and how a source and its test file become one data set."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.data.keys import keys_of
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError

POOLS = ("train", "validation", "test")
POOL_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Unlabelled:
    """Rows that are read later, as a model would read new ones."""

    given: Any  # a table, an array, texts or the paths of images
    base: Path = Path()  # where the paths that a table lists start
    groups: np.ndarray | None = None  # their names


@dataclass(frozen=True)
class Rows:
    origin: str
    x: np.ndarray  # features, texts, or the paths of images that are not decoded yet
    labels: np.ndarray
    groups: np.ndarray | None = None
    pools: np.ndarray | None = None  # places in POOLS, if the source divides its rows
    intake: InputSchema = field(default_factory=InputSchema)
    notes: list[str] = field(default_factory=list)
    likely_groups: list[str] = field(default_factory=list)  # columns that were left out
    roles: dict[str, Any] = field(default_factory=dict)  # options that were worked out
    queries: np.ndarray | None = None  # marks the test rows to be sought among the other ones
    names: np.ndarray | None = None  # of each row's file
    free_text: list[str] = field(
        default_factory=list
    )  # columns of it, left out or kept as categories
    positions: np.ndarray | None = None  # of each row in its table or array, or a frame's index
    test_apart: bool = False  # the test rows come from a table or array of their own
    unlabelled: Unlabelled | None = None  # those outside its own held-out sets
    keys: np.ndarray | None = None  # of each row, where more than its `x` tells it from others
    marked: np.ndarray | None = None  # the rows that a table says were drawn at random

    def take(self, rows: np.ndarray) -> "Rows":
        by_row = ["x", "labels", "groups", "pools", "queries"]
        by_row += ["names", "positions", "keys", "marked"]
        parts = {name: own[rows] for name in by_row if (own := getattr(self, name)) is not None}
        return dataclasses.replace(self, **parts)

    def keyed(self) -> "Rows":
        return self if self.keys is not None else dataclasses.replace(self, keys=keys_of(self.x))

    @property
    def paths(self) -> list[Path]:
        return list(self.x)

    @property
    def own_pools(self) -> np.ndarray:
        return np.zeros(len(self.labels), dtype=int) if self.pools is None else self.pools


def with_test_pool(pools: np.ndarray, notes: list[str]) -> np.ndarray:
    """Many sources are divided into train and val alone."""
    if pools.max() != POOLS.index("validation"):
        return pools
    notes.append("It has no test part, so its validation part is the test pool.")
    return np.where(pools > 0, POOLS.index("test"), 0)


def with_test(rows: Rows, test: Rows) -> Rows:
    if (rows.own_pools == POOLS.index("test")).any():
        raise InputError(f"{rows.origin} has test rows of its own, so data.test cannot be set.")
    if test.intake.text != rows.intake.text:
        raise InputError(f"Only one of {rows.origin} and {test.origin} holds texts.")
    if test.x.shape[1:] != rows.x.shape[1:] or test.intake.images != rows.intake.images:
        raise InputError(
            f"{test.origin}: its rows have shape {test.x.shape[1:]}, "
            f"but those of {rows.origin} {rows.x.shape[1:]}."
        )
    if (rows.groups is None) != (test.groups is None):
        lacking, other = (rows, test) if rows.groups is None else (test, rows)
        raise InputError(
            f"{lacking.origin} has no groups, but {other.origin} has. Pass (X, y, groups) for "
            "both, so that no group can be on both sides unnoticed."
        )
    groups = None
    if rows.groups is not None and test.groups is not None:
        groups = _joined(rows.groups, test.groups)
    positions = None
    if rows.positions is not None and test.positions is not None:
        positions = np.concatenate([rows.positions, test.positions], dtype=object)
    agreed = rows.intake.label_type if rows.intake.label_type == test.intake.label_type else None
    return dataclasses.replace(
        rows,
        intake=dataclasses.replace(rows.intake, label_type=agreed),
        x=np.concatenate([rows.x, test.x]),
        labels=_joined(rows.labels, test.labels),
        groups=groups,
        positions=positions,
        test_apart=True,
        marked=None,
        keys=np.concatenate([part.keyed().keys for part in (rows, test)]),
        names=None if rows.names is None or test.names is None else _joined(rows.names, test.names),
        pools=np.concatenate([rows.own_pools, np.full(len(test.x), POOLS.index("test"))]),
        notes=rows.notes + [f"In the test data: {note}" for note in test.notes],
    )


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if "O" not in (first.dtype.kind, second.dtype.kind):
        return np.concatenate([first, second])
    return np.array([str(value) for part in (first, second) for value in part], dtype=object)


def to_dataset(rows: Rows, identity: str | None = None, items: np.ndarray | None = None) -> Dataset:
    """The source's own validation and test rows go last, and otherwise the order is kept."""
    train, validation, test = np.bincount(rows.own_pools, minlength=len(POOLS)).tolist()
    if rows.pools is not None and not (train and test):
        raise InputError(
            f"{rows.origin} divides its rows, but has none for {'test' if train else 'train'}."
        )
    ordered = (np.diff(rows.own_pools) >= 0).all()
    order = slice(None) if ordered else np.argsort(rows.own_pools, kind="stable")
    groups = None if rows.groups is None else rows.groups[order]
    data = from_arrays(rows.x[order], rows.labels[order], test, groups)
    intake = rows.intake
    if data.x.dtype.kind == "f":
        gaps = np.isnan(data.x[: len(data.x) - test]).mean(axis=0)
        intake = dataclasses.replace(intake, mostly_empty=(*np.flatnonzero(gaps > 0.5).tolist(),))
    data = dataclasses.replace(
        data,
        validation_rows=validation,
        intake=intake,
        notes=rows.notes,
        identity=identity,
        queries=None if rows.queries is None else rows.queries[order],
        names=None if rows.names is None else rows.names[order],
        items=None if items is None else items[order],
        positions=None if rows.positions is None else rows.positions[order],
        test_apart=rows.test_apart,
        keys=None if rows.keys is None else rows.keys[order],
    )
    if data.names is not None or data.positions is None:
        return data
    return dataclasses.replace(data, names=data.source_rows(np.arange(len(data.x))))
