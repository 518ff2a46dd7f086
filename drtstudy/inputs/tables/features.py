"""A table's feature columns as an array, in the same way for a study's rows and for new ones."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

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


def aligned(table: Table, layout: TableLayout) -> Table:
    """Lets pandas' default names 0, 1, 2 count as names, where the other table has such names."""
    numbers = [str(position) for position in range(len(table.columns))]
    own = {column.name for column in layout.columns}
    if table.from_zero and layout.named and own <= {*numbers}:
        return replace(table, header=numbers)
    if table.from_zero and layout.named and own & {*numbers}:
        note = f"It has no column {listed(sorted(own - {*numbers}))}, so columns go by position."
        return replace(table, notes=[*table.notes, note])
    if layout.named or not all(re.fullmatch("[0-9]{1,9}", name) for name in table.names):
        return table
    order = np.argsort([int(name) for name in table.names], stable=True).tolist()
    return replace(
        table,
        header=table.header and [table.header[p] for p in order],
        columns=[table.columns[p] for p in order],
        types={new: table.types[p] for new, p in enumerate(order) if p in table.types},
        categories={new for new, p in enumerate(order) if p in table.categories},
    )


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
