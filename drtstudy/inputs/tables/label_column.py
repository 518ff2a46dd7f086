"""Finds or adds the column of labels, in a table that may have none yet."""

import re

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.tables.classes import label_position
from drtstudy.inputs.tables.roles import ADDED_COLUMNS, guess_label, kind_of
from drtstudy.inputs.tables.table import Table, is_text
from drtstudy.messages import listed, nearest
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
    added = [p for p, name in enumerate(table.names) if name in ADDED_COLUMNS]
    try:
        guessed = guess_label(table, added, options.missing)
    except InputError:
        guessed = None
    if guessed is not None and _has_gaps(table, guessed):
        return table.names[guessed]
    named = [p for p, name in enumerate(table.header or []) if name and p not in added]
    gapped = [p for p in named if _has_gaps(table, p) and kind_of(table, p, ()) != "other"]
    sparse = [p for p in gapped if (table.text(p) == "").mean() > 0.5]
    if sparse[1:] or any(any(table.text(p)) for p in sparse):
        raise InputError(
            f"{table.origin}: which column holds the labels? Name one of "
            f"{listed(table.names[p] for p in sparse)}, or a new one, as data.label (--label)."
        )
    return table.names[sparse[0]] if sparse else LABEL


def _has_gaps(table: Table, position: int) -> bool:
    column = table.columns[position]
    return bool(column.null_count) or (is_text(column) and "" in table.texts(position)[0])
