"""`data.labels`: the tables of `suggest` and `audit`, once the user has filled them in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drtstudy.data.keys import joined_keys, keys_of
from drtstudy.errors import InputError
from drtstudy.inputs.images.folders import is_hidden
from drtstudy.inputs.source import Source
from drtstudy.inputs.tables.classes import label_position, labels_in
from drtstudy.inputs.tables.keys import cell_codes, keyed
from drtstudy.inputs.tables.numbers import NumberReader
from drtstudy.inputs.tables.roles import guess_label, kind_of
from drtstudy.inputs.tables.table import Table, is_text
from drtstudy.messages import natural_order, nearest, quoted
from drtstudy.settings.data import DataOptions

FILE, LABEL = "file", "label"  # the columns that stand for a folder's files
# What `suggest` and `audit` add to the user's own columns. No reader takes them for features.
CHOSEN_BY, SOURCE_ROW = "chosen_by", "source_row"
OF_AN_AUDIT = {"label": "present_label", "suggested": "likeliest_label", "score": "suspicion"}
ADDED_COLUMNS = (CHOSEN_BY, SOURCE_ROW, *OF_AN_AUDIT.values())
_GUARDED = re.compile(r"^'(?= *[=+\-@])")  # as a text is written that could be run as a formula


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


def with_answers(table: Table, label: int, options: DataOptions) -> Table:
    name = table.names[label]
    if table.header is None:
        raise InputError(f"{table.origin} has no header, by which data.labels could match rows.")
    labels = table.text(label)
    for answers, position, given in _answers(options, name):
        shared = {p: answers.find(own) for p, own in enumerate(table.names) if p != label}
        pairs = {p: q for p, q in shared.items() if q not in (None, position)}
        twins = _twins(keyed(table, options, [label]), answers, pairs, options)
        for rows, answer in zip(twins, given, strict=True):
            labels[rows[labels[rows] != ""] if any(labels[rows]) else rows[0]] = answer
    return table.with_text(label, labels)


def answers_for_files(names: list[str], origin: str, options: DataOptions) -> dict[int, str]:
    """The label of each file that has one, by its place among these names."""
    place_of = {name: place for place, name in enumerate(names)}
    found = {}
    for answers, _, given in _answers(options, LABEL):
        column = answers.require(FILE, f"the files of {origin}")
        for row, name in enumerate(answers.text(column, verbatim=True)):
            if name not in place_of:
                raise answers.error(row, column, f", but {origin} has no such file. Correct it.")
            found[place_of[name]] = given[row]
    return found


def _answers(options: DataOptions, label: str) -> Iterator[tuple[Table, int, np.ndarray]]:
    """The labelled rows of each table, in the order of their names, with the label's position."""
    assert options.labels
    path = Source.at(Path(options.labels), options, "data.labels: ").given
    files = [path]
    if path.is_dir():
        own = (file for file in path.iterdir() if file.is_file() and not is_hidden(file.name))
        open_in_excel = "~$"
        files = [file for file in own if not file.name.startswith(open_in_excel)]
    for file in sorted(files, key=lambda file: natural_order(file.name)):
        table = _unguarded(Source.at(file, DataOptions()).table([label], every_row=True))
        position = label_position(table, label, "the labels")
        given = labels_in(table, position, [position])
        if any(given):
            yield table.take(given != ""), position, given[given != ""]


def _unguarded(table: Table) -> Table:
    for position in [p for p, column in enumerate(table.columns) if is_text(column)]:
        cells = [_GUARDED.sub("", cell) for cell in table.columns[position].to_pylist()]
        table = table.with_text(position, np.array(cells, dtype=object))
    return table


def _twins(
    table: Table, answers: Table, pairs: dict[int, int], options: DataOptions
) -> Iterator[np.ndarray]:
    """For each answer, the rows of the table that agree with it.

    A column in which most answers match nothing, as when dates were rewritten, does not count.
    """
    readers = [NumberReader(table, options.decimal, options.missing)]
    readers.append(NumberReader(answers, "auto", options.missing, readers[0].decimal))
    columns = []
    for pair in pairs.items():
        numbers = kind_of(table, pair[0], options.missing) == "number"
        codes = (cell_codes(reader, p, numbers) for reader, p in zip(readers, pair, strict=True))
        ours, theirs = (keys_of(own[:, None]) for own in codes)
        if np.isin(theirs, ours).mean() > 0.5:
            columns.append((ours, theirs))
    if not columns:
        raise InputError(f"{answers.origin} has no column that matches one of {table.origin}.")
    ours, theirs = (joined_keys(*side) for side in zip(*columns, strict=True))
    rows_of = defaultdict(list)
    for row in np.flatnonzero(np.isin(ours, theirs)):
        rows_of[ours[row]].append(row)
    assert table.keys is not None
    for number, key in zip(answers.rows, theirs, strict=True):
        rows = np.array(rows_of[key], int)
        if len(set(table.keys[rows])) != 1:
            count = "several rows" if len(rows) else "no row"
            raise InputError(
                f"{answers.origin}: row {number} matches {count} of {table.origin}. Restore its "
                f"cells, such as {quoted(table.names[next(iter(pairs))])}, or delete the row."
            )
        yield rows
