"""What tells a table's rows apart, whichever of them have labels and whatever a study reads."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from drtstudy.data.keys import keys_of
from drtstudy.errors import InputError
from drtstudy.inputs.tables.features import category_code
from drtstudy.inputs.tables.numbers import NumberReader
from drtstudy.inputs.tables.roles import identifies_rows, kind_of
from drtstudy.inputs.tables.table import Table, holds_pictures
from drtstudy.inputs.tables.texts import is_free_text
from drtstudy.settings.data import DataOptions


def keyed(table: Table, options: DataOptions, skipped: Collection[int]) -> Table:
    """Dates and ids do not count, since a spreadsheet may rewrite them.

    Nor do the columns in which people keep remarks while they label: those that are mostly empty,
    and the categories beside a text or an image.
    """
    free = [p for p in range(len(table.columns)) if p not in skipped]
    kinds = {p: kind_of(table, p, options.missing) for p in free if not identifies_rows(table, p)}
    items = [p for p, kind in kinds.items() if kind == "image" or is_free_text(table, p)]
    reader = NumberReader(table, options.decimal, options.missing)

    def filled(positions: list[int]) -> dict[str, np.ndarray]:
        codes = {table.names[p]: cell_codes(reader, p, kinds[p] == "number") for p in positions}
        return {name: own for name, own in codes.items() if np.isnan(own).mean() < 0.5}

    columns = filled(items) or filled([p for p, kind in kinds.items() if kind == "category"])
    columns |= filled([p for p, kind in kinds.items() if kind == "number"])
    ordered = [columns[name] for name in sorted(columns)] or [np.arange(len(table.rows))]
    return replace(table, keys=keys_of(np.stack(ordered, axis=1)))


def cell_codes(reader: NumberReader, position: int, numbers: bool) -> np.ndarray:
    """A number for each cell's content, and NaN for a gap."""
    table = reader.table
    column = table.columns[position]
    if holds_pictures(column):
        cells = [cell and (cell["bytes"] or cell["path"]) for cell in column.to_pylist()]
        return keys_of(np.array(cells, dtype=object)).astype(float)
    with suppress(InputError):  # which is for the column's reader to report, if it has one
        if numbers:
            return reader.read(position)
    try:
        values, places = table.texts(position)
    except InputError:
        return np.full(len(column), np.nan)
    return np.array([category_code(value, reader.missing) for value in values])[places]
