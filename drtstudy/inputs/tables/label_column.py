"""Finds or adds the column of labels, in a table that may have none yet."""

import re

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.tables.classes import label_position
from drtstudy.inputs.tables.roles import guess_label, kind_of
from drtstudy.inputs.tables.table import Table, is_text
from drtstudy.messages import nearest
from drtstudy.settings.data import DataOptions

LABEL = "label"


def with_label_column(table: Table, options: DataOptions) -> tuple[Table, int]:
    """Where labelling has yet to begin, the column may be absent. It is then added."""
    name = options.label
    if name is None:
        name = _unnamed_label(table, options)
    try:
        return table, label_position(table, name, "data.label")
    except InputError:
        meant = nearest(name, table.names[:1000]) if options.label else None
        misspelt = meant and _has_gaps(table, table.names.index(meant))
        if misspelt or table.vector(name) or not re.search(r"[^\W\d]", name):
            raise
    position = len(table.columns)
    return table.with_text(position, np.full(len(table.rows), ""), name), position


def _unnamed_label(table: Table, options: DataOptions) -> str:
    """A column without a gap needs no labelling, so it is taken for a feature."""
    try:
        guessed = guess_label(table, (), options.missing)
    except InputError:
        guessed = None
    if guessed is not None and _has_gaps(table, guessed):
        return table.names[guessed]
    named = (p for p, name in enumerate(table.header or []) if name)
    empty = [p for p in named if kind_of(table, p, options.missing) == "empty"]
    return table.names[empty[0]] if len(empty) == 1 else LABEL


def _has_gaps(table: Table, position: int) -> bool:
    column = table.columns[position]
    return bool(column.null_count) or (is_text(column) and "" in table.texts(position)[0])
