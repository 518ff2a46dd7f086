"""What a study keeps of its rows, to know them again once they are sorted or relabelled."""

import json
from dataclasses import dataclass, field, replace

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.keys import joined_keys, keys_of, rough_keys
from drtstudy.data.schema import InputSchema

NEW, WAS_TRAINED, WAS_TESTED = -1, 0, 1  # where an earlier version had a row
ROUNDING = 1e-6


@dataclass(frozen=True)
class Inventory:
    keys: np.ndarray  # of the labelled rows, in the study's order
    labels: np.ndarray  # the key of each one's class name
    marks: np.ndarray  # each changes with anything that the study reads of its row
    unlabelled_marks: np.ndarray
    sums: np.ndarray  # of a table's columns, which show a correction too small for its marks
    files: np.ndarray  # the bytes of a JSON list: each row's file, if the rows are files
    # (splits, rows): NEW, WAS_TRAINED or WAS_TESTED. A first version has no splits here.
    earlier_places: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.int8))

    @classmethod
    def of(cls, data: Dataset) -> "Inventory | None":
        """None for built-in data, which cannot change."""
        if data.keys is None:
            return None
        rows = np.arange(len(data.x))
        own_test = 0 if data.drawn else data.test_rows
        pools = np.searchsorted(
            len(rows) - np.array([own_test + data.validation_rows, own_test]), rows, "right"
        )
        queries = np.zeros(len(rows)) if data.queries is None else data.queries
        labels = keys_of(np.array(data.classes, dtype=object))[data.labels]
        contents = content_keys(data.x if data.items is None else data.items, data.intake)
        groups = _group_keys(data)
        marks = joined_keys(contents, labels, groups[: len(rows)], pools, queries)
        more = data.unlabelled.keys if data.unlabelled else None
        more_marks = marks[:0] if more is None else joined_keys(more, groups[len(rows) :])
        names = data.names.tolist() if data.positions is None and data.names is not None else []
        files = np.frombuffer(json.dumps(names).encode(), np.uint8)
        return cls(data.keys, labels, marks, more_marks, _sums(data)[0], files)

    @property
    def file_names(self) -> list[str]:
        return json.loads(self.files.tobytes())

    def arranged(self, data: Dataset) -> Dataset | None:
        """The data in this order, if it has just these rows."""
        now = Inventory.of(data)
        if now is None:
            return None
        order = _order(now.marks, self.marks)
        more_order = _order(now.unlabelled_marks, self.unlabelled_marks)
        if order is None or more_order is None:
            return None
        sums, rounding = _sums(data)
        if (abs(sums - self.sums) > rounding).any():
            return None
        more = data.unlabelled and data.unlabelled.taken(more_order)
        return replace(data, unlabelled=more).taken(order)

    def kept_in(self, other: "Inventory") -> np.ndarray:
        """Marks its rows that the other has too, with the same label."""
        return np.isin(joined_keys(self.keys, self.labels), joined_keys(other.keys, other.labels))


def content_keys(x: np.ndarray, intake: InputSchema) -> np.ndarray:
    return rough_keys(x) if intake.kind == "table" else keys_of(x)


def _sums(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """With how far a spreadsheet's rounding could move each."""
    x = np.nan_to_num(data.x) if data.intake.kind == "table" else np.empty((0, 0))
    return x.sum(axis=0), ROUNDING * (np.linalg.norm(x, axis=0) + 0.01 * np.sqrt(len(x)))


def _group_keys(data: Dataset) -> np.ndarray:
    """Of the labelled rows and then the others. A group that has no name of its own counts as 0."""
    groups = np.append(data.groups, data.unlabelled.groups if data.unlabelled else data.groups[:0])
    keys = np.zeros(groups.max() + 1, "<u8")
    if data.group_names is not None:
        keys[: len(data.group_names)] = keys_of(data.group_names.astype(str))
    return np.where(np.bincount(groups) > 1, keys, 0)[groups]


def _order(now: np.ndarray, before: np.ndarray) -> np.ndarray | None:
    """Such that `now[order]` equals `before`."""
    if len(now) != len(before):
        return None
    order = np.empty(len(now), int)
    order[np.argsort(before, kind="stable")] = np.argsort(now, kind="stable")
    return order if np.array_equal(now[order], before) else None
