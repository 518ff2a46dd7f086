"""Labelled rows in memory, whatever their source."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drtstudy.data.schema import InputSchema

MAX_CHANNELS = 4


@dataclass(frozen=True)
class Dataset:
    # (rows, features), in the source's own dtype and units; NaN is a missing value. Texts without
    # a backbone are one column of strings.
    x: np.ndarray
    labels: np.ndarray  # (rows,) indices into `classes`
    classes: list[str]  # in order of first appearance, so that no result depends on their names
    groups: np.ndarray  # (rows,) likewise numbered; without real groups, each row is its own
    shape: tuple[int, ...]  # of one row: (features,) or (channels, height, width)
    test_rows: int = 0  # this many rows at the end are the source's own test set
    channels_last: bool = False  # the source had them so; `x` and `shape` have them first
    validation_rows: int = 0  # this many before the test rows are the source's own validation set
    intake: InputSchema = field(default_factory=InputSchema)
    notes: list[str] = field(default_factory=list)  # what its reader decided or left out
    identity: str | None = None  # stands for `x` where another machine would round it otherwise
    queries: np.ndarray | None = None  # marks the test rows to be sought among the other ones
    items: Any = None  # each row's text or image, by an array of rows, where `x` may not hold them
    names: np.ndarray | None = None  # of each row: its file, or else as `source_rows` gives it
    new_classes: bool = False  # the source says that its held-out classes are new
    own_groups: np.ndarray | None = None  # the source's, once copies have been joined in `groups`
    positions: np.ndarray | None = None  # of each row in its table or array, or a frame's index
    test_apart: bool = False  # the test rows come from a table or array of their own
    group_names: np.ndarray | None = None  # by number, if the source has groups
    # Further rows, whose labels mean nothing. They and their groups are numbered on from these.
    unlabelled: "Dataset | None" = None
    keys: np.ndarray | None = None  # of each row, by its content. Built-in data has none
    waiting: np.ndarray | None = None  # the keys of all rows without a label, used or not
    drawn: bool = False  # its test rows are those that `suggest` drew at random

    @property
    def seeks_new_classes(self) -> bool:
        """Whether it is laid out for re-identification, with queries of classes never trained."""
        if self.queries is None:
            return self.new_classes
        return not np.isin(self.labels[self.queries], self.labels[: -self.test_rows]).any()

    @property
    def images(self) -> bool:
        """Whether its rows are pixels or features of images."""
        return len(self.shape) > 1 or self.intake.images

    @property
    def one_unit(self) -> bool:
        """Whether its features belong together, unlike a table's columns."""
        return self.images or self.intake.text

    @property
    def numeric(self) -> bool:
        return self.x.dtype != object

    @property
    def compared(self) -> np.ndarray:
        """The rows in which to look for copies. The features of equal texts may round apart."""
        return self.items[:, None] if self.intake.text else self.x

    def source_rows(self, rows: np.ndarray) -> np.ndarray:
        """Where the user finds these rows. Among other rows, those of a test file say `test:`."""
        if self.positions is None:
            return rows
        found, tested = self.positions[rows], rows >= len(self.x) - self.test_rows
        if not self.test_apart or tested.all():
            return found
        found = found.astype(object)
        found[tested] = [f"test:{position}" for position in found[tested]]
        return found

    def rows_at(self, source_rows: Iterable[int | str]) -> np.ndarray:
        """The rows of `x` that a test pool's `source_rows`, as in `predictions`, stand for."""
        wanted, rows = list(source_rows), np.arange(len(self.x))
        if self.test_apart and not any(str(name).startswith("test:") for name in wanted):
            rows = rows[-self.test_rows :]
        row_of = dict(zip(self.source_rows(rows).tolist(), rows, strict=True))
        return np.array([row_of[name] for name in wanted], dtype=int)

    def taken(self, order: np.ndarray) -> "Dataset":
        """As if the source had all its rows in this order, with any held-out sets still last."""
        if np.array_equal(order, np.arange(len(self.x))):
            return self
        by_row = ("x", "queries", "items", "names", "positions", "keys")
        parts = {name: own[order] for name in by_row if (own := getattr(self, name)) is not None}
        if not self.classes:
            return replace(self, groups=self.groups[order], **parts)
        classes, labels = numbered(self.labels[order])
        old_groups, groups = numbered(self.groups[order])
        more = self.unlabelled
        if more:
            new_groups = np.arange(max(len(old_groups), more.groups.max() + 1))
            new_groups[old_groups] = np.arange(len(old_groups))
            more = replace(more, groups=new_groups[more.groups])
        return replace(
            self,
            labels=labels,
            classes=[self.classes[label] for label in classes],
            groups=groups,
            group_names=None if self.group_names is None else self.group_names[old_groups],
            unlabelled=more,
            **parts,
        )

    @property
    def unlabelled_count(self) -> int:
        return len(self.unlabelled.x) if self.unlabelled else 0

    @property
    def unlabelled_fingerprint(self) -> str:
        return self.unlabelled.fingerprint() if self.unlabelled else ""

    def fingerprint(self) -> str:
        """Changes with any labelled row's values, label or group, but not with their storage."""
        content = hashlib.sha256(repr((self.shape, self.classes, self.test_rows)).encode())
        groups = self.groups if self.own_groups is None else self.own_groups
        content.update(np.stack([self.labels, groups]).astype("<i8").tobytes())
        if self.validation_rows or self.identity:
            content.update(repr((self.validation_rows, self.identity)).encode())
        if self.queries is not None:
            content.update(self.queries.tobytes())
        for start in range(0, 0 if self.identity else len(self.x), 1024):
            content.update(self.x[start : start + 1024].astype("<f8").tobytes())
        return content.hexdigest()[:16]


def from_arrays(
    x: np.ndarray, y: np.ndarray, test_rows: int = 0, groups: np.ndarray | None = None
) -> Dataset:
    """`x` is (rows, features), (rows, height, width), or images with channels first or last."""
    if channels_last := x.ndim == 4 and x.shape[1] > MAX_CHANNELS >= x.shape[3]:
        x = x.transpose(0, 3, 1, 2)
    shape = (1, *x.shape[1:]) if x.ndim == 3 else x.shape[1:]
    rows = np.ascontiguousarray(x.reshape(len(x), math.prod(shape)))
    names, labels = numbered(y)
    group_names, group_numbers = (None, np.arange(len(x))) if groups is None else numbered(groups)
    classes = [str(name) for name in names]
    return Dataset(
        rows,
        labels,
        classes,
        group_numbers,
        shape,
        test_rows,
        channels_last,
        group_names=group_names,
    )


def numbered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order of first appearance, and each value's place among them."""
    distinct, first, index = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[index]


def members_of(labels: np.ndarray, order: np.ndarray | None = None) -> list[np.ndarray]:
    """The positions of each distinct label, in ascending order or in the given `order`."""
    order = np.arange(len(labels)) if order is None else order
    grouped = order[np.argsort(labels[order], kind="stable")]
    return np.split(grouped, np.flatnonzero(np.diff(labels[grouped])) + 1)
