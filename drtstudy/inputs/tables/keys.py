"""What tells a table's rows apart, whichever of them have labels and whatever a study reads."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from drtstudy.data.keys import keys_of, rough_keys
from drtstudy.errors import InputError
from drtstudy.inputs.tables.features import category_code
from drtstudy.inputs.tables.numbers import NumberReader
from drtstudy.inputs.tables.roles import ADDED_COLUMNS, identifies_rows, is_free_text, kind_of
from drtstudy.inputs.tables.table import Table, holds_pictures
from drtstudy.settings.data import DataOptions


def keyed(table: Table, options: DataOptions, label: int | None) -> Table:
    """Dates and ids do not count unless it has nothing else, since a spreadsheet may rewrite them.

    Nor do the columns in which people keep remarks while they label: those that are mostly empty,
    and the categories beside a text or an image.
    """
    free = [p for p, name in enumerate(table.names) if p != label and name not in ADDED_COLUMNS]
    kinds = {p: kind_of(table, p, options.missing) for p in free}
    items = [p for p in free if kinds[p] == "image" or is_free_text(table, p)]
    items += [p for p in free if table.names[p] in (options.text, options.image)]
    lasting = [p for p in free if not identifies_rows(table, p)]
    reader = NumberReader(table, options.decimal, options.missing)

    def filled(positions: list[int]) -> dict[str, np.ndarray]:
        codes = {table.names[p]: cell_codes(reader, p, kinds[p] == "number") for p in positions}
        return {name: own for name, own in codes.items() if np.isnan(own).mean() < 0.5}

    columns = filled(items) or filled([p for p in lasting if kinds[p] == "category"])
    columns |= filled([p for p in lasting if kinds[p] == "number"])
    columns = columns or {table.names[p]: cell_codes(reader, p, False) for p in free}
    codes = np.zeros((len(table.rows), 1 + len(columns)))
    for place, name in enumerate(sorted(columns), 1):
        codes[:, place] = columns.pop(name)
    return replace(table, keys=rough_keys(codes))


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
