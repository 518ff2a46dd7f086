"""`data.labels`: the tables of `suggest` and `audit`, once the user has filled them in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from drtstudy.data.keys import joined_keys, keys_of
from drtstudy.errors import InputError
from drtstudy.inputs.tables.classes import label_position, labels_in
from drtstudy.inputs.tables.files import read_table
from drtstudy.inputs.tables.keys import cell_codes, keyed
from drtstudy.inputs.tables.label_column import LABEL
from drtstudy.inputs.tables.layout import TableHints
from drtstudy.inputs.tables.numbers import NumberReader
from drtstudy.inputs.tables.roles import (
    ADDED_COLUMNS,
    CHOSEN_BY,
    OF_AN_AUDIT,
    kind_of,
    names_a_group,
)
from drtstudy.inputs.tables.table import Table, is_text
from drtstudy.messages import listed, natural_order, quoted
from drtstudy.settings.data import DataOptions

FILE = "file"  # the column that names a folder's files
RANDOM = "random"  # in the column CHOSEN_BY
TOLERANCE = 1e-3  # of a column's standard deviation, by which a saved fraction may be off
_GUARDED = re.compile(r"^'(?= *[=+\-@])")  # as a text is written that could be run as a formula
_NO_SHEETS = (".", "~$", "Thumbs.db", "desktop.ini")  # how the names of a system's own files begin


def with_sheet_labels(table: Table, label: int, options: DataOptions) -> Table:
    """It also keeps the sheets' marks of the random rows."""
    name = table.names[label]
    if table.header is None:
        raise InputError(f"{table.origin} has no header, by which data.labels could match rows.")
    labels = table.text(label)
    replaced = []
    marked = np.zeros(len(labels), bool)
    with_keys = keyed(table, options, label)
    for sheet, position, given in _sheets(options, name):
        unread = (name, *ADDED_COLUMNS)
        shared = {p: sheet.find(each) for p, each in enumerate(table.names) if each not in unread}
        pairs = {p: q for p, q in shared.items() if q is not None and q != position}
        twins = _twins(with_keys, sheet, pairs, options)
        is_random = marked_random(sheet)
        for place, rows in enumerate(twins):
            taken = rows[labels[rows] != ""] if any(labels[rows]) else rows[:1]
            replaced += _replacement(sheet, place, labels[taken[0]], given[place])
            labels[taken] = given[place]
            marked[taken] |= is_random[place]
    notes = table.notes + _notes(replaced)
    return replace(table.with_text(label, labels), marked=marked, notes=notes)


def marked_random(table: Table) -> np.ndarray:
    """By the table's own column for that, or by the sheets that have labelled it."""
    marked = np.zeros(len(table.rows), bool) if table.marked is None else table.marked
    if CHOSEN_BY not in table.names:
        return marked
    return marked | (table.text(table.names.index(CHOSEN_BY)) == RANDOM)


def label_files(
    labels: np.ndarray, names: np.ndarray, origin: str, options: DataOptions
) -> list[str]:
    """Changes the labels of the files that have these names, and gives any notes."""
    place_of = {name: place for place, name in enumerate(names)}
    replaced = []
    for sheet, _, given in _sheets(options, LABEL):
        column = sheet.require(FILE, f"the files of {origin}")
        for row, name in enumerate(sheet.text(column, verbatim=True)):
            if name not in place_of:
                raise sheet.error(row, column, f", but {origin} has no such file. Correct it.")
            replaced += _replacement(sheet, row, labels[place_of[name]], given[row])
            labels[place_of[name]] = given[row]
    return _notes(replaced)


def _sheets(options: DataOptions, label: str) -> Iterator[tuple[Table, int, np.ndarray]]:
    """The labelled rows of each, with the labels and their column.

    They come in the order of their names, but those of an audit last, as they correct the others.
    """
    assert options.labels
    path = Path(options.labels)
    if not path.exists():
        raise InputError(f"data.labels: there is no file or folder {path.absolute()}.")
    files = [path]
    if path.is_dir():
        files = [f for f in path.iterdir() if f.is_file() and not f.name.startswith(_NO_SHEETS)]
    files.sort(key=lambda file: natural_order(file.name))
    hints = TableHints(names=[label], every_row=True)
    tables = [_unguarded(read_table(file, DataOptions(), hints)) for file in files]
    for table in sorted(tables, key=_is_an_audit):
        position = label_position(table, label, "the labels")
        given = labels_in(table, position, [position])
        if any(given):
            yield table.take(given != ""), position, given[given != ""]


def _is_an_audit(sheet: Table) -> bool:
    return not {*OF_AN_AUDIT.values()}.isdisjoint(sheet.names)


def _replacement(sheet: Table, place: int, before: str, label: str) -> list[str]:
    """Nothing for an audit, whose purpose that is."""
    if before in ("", label) or _is_an_audit(sheet):
        return []
    return [f"{sheet.origin}, row {sheet.rows[place]}, puts {quoted(label)} for {quoted(before)}"]


def _notes(replacements: list[str]) -> list[str]:
    shown = listed(replacements, 3, quote=False)
    return [f"Rows with two labels, of which the later counts: {shown}."] if shown else []


def _unguarded(table: Table) -> Table:
    for position in [p for p, column in enumerate(table.columns) if is_text(column)]:
        cells = [_GUARDED.sub("", cell) for cell in table.columns[position].to_pylist()]
        table = table.with_text(position, np.array(cells, dtype=object))
    return table


def _twins(
    table: Table, sheet: Table, pairs: dict[int, int], options: DataOptions
) -> Iterator[np.ndarray]:
    """For each row of the sheet, those of the table that agree with it.

    Fractions may have been rounded, and only tell apart the rows that agree otherwise. A column in
    which most cells match nothing, as when dates were rewritten, does not count.
    """
    readers = [NumberReader(table, options.decimal, options.missing)]
    readers.append(NumberReader(sheet, "auto", options.missing, readers[0].decimal))
    exact = [(np.zeros(len(table.rows)), np.zeros(len(sheet.rows)))]
    fractions = []
    ids = []
    for pair in pairs.items():
        numbers = kind_of(table, pair[0], options.missing) == "number"
        ours, theirs = (cell_codes(r, p, numbers) for r, p in zip(readers, pair, strict=True))
        if (np.nan_to_num(ours) % 1).any():
            fractions.append((ours, theirs, TOLERANCE * np.nanstd(ours)))
            continue
        ours, theirs = keys_of(ours[:, None]), keys_of(theirs[:, None])
        if np.isin(theirs, ours).mean() > 0.5:
            exact.append((ours, theirs))
            if names_a_group(table.names[pair[0]]) and len(set(ours)) == len(ours):
                ids.append((ours, theirs))
    if ids:  # which alone decide, so that a text may be mended in the sheet
        exact[1:] = ids
    if not (exact[1:] or fractions):
        raise InputError(f"{sheet.origin} has no column that matches one of {table.origin}.")
    ours, theirs = (joined_keys(*side) for side in zip(*exact, strict=True))
    rows_of = defaultdict(list)
    for row in np.flatnonzero(np.isin(ours, theirs)):
        rows_of[ours[row]].append(row)
    agreeing = {key: np.array(rows) for key, rows in rows_of.items()}
    assert table.keys is not None
    for place, key in enumerate(theirs):
        rows = agreeing.get(key, np.empty(0, int))
        for values, saved, tolerance in fractions if len(rows) > 1 else ():
            rows = rows[np.isclose(values[rows], saved[place], 1e-6, tolerance, equal_nan=True)]
        if len(set(table.keys[rows])) > 1 and fractions:
            gaps = sum(
                np.nan_to_num(abs(values[rows] - saved[place])) for values, saved, _ in fractions
            )
            rows = rows[gaps == np.min(gaps)]
        if len(set(table.keys[rows])) != 1:
            count = "several rows" if len(rows) else "no row"
            raise InputError(
                f"{sheet.origin}: row {sheet.rows[place]} matches {count} of {table.origin}. "
                "Restore its cells, or empty its label."
            )
        yield rows
