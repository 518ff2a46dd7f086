"""A table's feature columns as an array, in the same way for a study's rows and for new ones."""

import hashlib
from collections import Counter
from collections.abc import Collection

import numpy as np

from drtstudy.data.schema import Column, TableLayout
from drtstudy.errors import InputError
from drtstudy.inputs.tables.numbers import NumberReader
from drtstudy.inputs.tables.table import Table
from drtstudy.messages import listed


def category_code(text: str, missing: Collection[str] = ()) -> float:
    """A number that stands for a category wherever it occurs. Saved models depend on it.

    So no list of categories is made before the training rows are known.
    """
    if text in ("", "?") or text in missing:
        return np.nan
    if text.lower() in ("true", "false"):  # a spreadsheet changes their case
        text = text.lower()
    return float(int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]))


def feature_rows(reader: NumberReader, columns: list[Column], positions: list[int]) -> np.ndarray:
    x = np.empty((len(reader.table.rows), len(columns)))
    for place, (column, position) in enumerate(zip(columns, positions, strict=True)):
        if column.categorical:
            values, rows = reader.table.texts(position)
            x[:, place] = np.array([category_code(v, reader.missing) for v in values])[rows]
        else:
            x[:, place] = reader.read(position)
    return x


def locate(table: Table, layout: TableLayout) -> list[int]:
    """Where another table has the layout's columns: by name if both have a header."""
    positions = [column.position for column in layout.columns]
    if table.header is not None and layout.named:
        return _by_name(table, [column.name for column in layout.columns])
    arrangements = {
        layout.width - 1: [p - (p > layout.label) for p in positions],
        len(positions): list(range(len(positions))),
        layout.width: positions,
    }
    if len(table.columns) not in arrangements:
        raise InputError(
            f"{table.origin} has {len(table.columns)} columns, which go by position for want of "
            f"names. It needs the {len(positions)} features, or all {layout.width} columns of the "
            "study's table, in their order."
        )
    return arrangements[len(table.columns)]


def _by_name(table: Table, names: list[str]) -> list[int]:
    found = {name: position for name in names if (position := table.find(name)) is not None}
    uses = Counter(found.values())  # a1 must not stand in for an absent a_1 as well
    absent = [
        name
        for name in names
        if name not in found or (uses[found[name]] > 1 and table.names[found[name]] != name)
    ]
    if absent:
        raise InputError(
            f"{table.origin} lacks the column{'s' * (len(absent) > 1)} {listed(absent, 12)}."
        )
    return [found[name] for name in names]
