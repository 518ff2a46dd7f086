"""A table's column of classes."""

from collections.abc import Collection

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.labels import ONE_LABEL, several_labels
from drtstudy.inputs.tables.numbers import readings
from drtstudy.inputs.tables.table import Table, is_list, is_text, list_lengths
from drtstudy.messages import quoted


def label_position(table: Table, name: str, setting: str) -> int:
    """A column of equally long lists, as multi-hot labels are, has become several columns."""
    vector = None if table.find(name) is not None else table.vector(name)
    if vector and len(vector) > 1:
        raise InputError(
            f"{table.origin}: column {quoted(name)} holds lists of {len(vector):,} values. "
            + ONE_LABEL
        )
    return table.require(name, setting)


def labels_in(table: Table, position: int, categorical: Collection[int] = ()) -> np.ndarray:
    """With "" for a row without one. NA, None and ? are names like any other."""
    column = table.columns[position]
    if is_list(column):
        raise table.error(int((list_lengths(column) > 1).argmax()), position, f". {ONE_LABEL}")
    verbatim = table.types.get(position) == "str"
    values, places = table.texts(position, verbatim)
    others = {*values} - {"", "nan", "NaN"}
    if not verbatim and others and all(map(readings, others)):  # as numpy writes a gap
        values = [value if value in others else "" for value in values]
    labels = np.array(values, dtype=object)[places]
    if is_text(column) and position not in {*categorical, *table.categories}:
        row = several_labels(labels)
        if row is not None:
            remedy = "If each such text is one class, list the column under data.categorical."
            raise table.error(row, position, f". {ONE_LABEL} {remedy}")
    return labels
