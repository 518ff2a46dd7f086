"""All the rows of a source, with or without a label, and the user's own cells for each."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from drtstudy.errors import InputError
from drtstudy.inputs.arrays.labelled import checked_rows, find_array, has_label
from drtstudy.inputs.arrays.reader import unlabelled
from drtstudy.inputs.images.folders import (
    IMAGES,
    TEXTS,
    filed_rows,
    holds_texts,
    with_given_labels,
)
from drtstudy.inputs.rows import Rows
from drtstudy.inputs.source import Source
from drtstudy.inputs.tables.classes import labels_in
from drtstudy.inputs.tables.label_column import LABEL, with_label_column
from drtstudy.inputs.tables.labelled import expected_names, held_out_rows, labelled_rows
from drtstudy.inputs.tables.roles import ADDED_COLUMNS, SOURCE_ROW
from drtstudy.inputs.tables.sheets import FILE, with_sheet_labels
from drtstudy.inputs.tables.table import Table, is_numeric, is_text
from drtstudy.inputs.text.files import read_texts


@dataclass(frozen=True)
class Listing:
    rows: Rows  # outside the source's own held-out sets. A label may be empty
    held_out: np.ndarray  # marks those among all the source's rows
    table: Table | None = None  # of these rows
    label: str = LABEL  # the name of their column

    @property
    def offsets(self) -> np.ndarray:
        """Of its rows among all the source's, from 0."""
        return np.flatnonzero(~self.held_out)

    def given(self, places: np.ndarray) -> object:
        """Those at these rising places, as a model's reader takes them."""
        if self.table:
            return self.table.take(np.isin(np.arange(len(self.rows.x)), places))
        x = self.rows.x[places]
        return list(x) if x.dtype == object else x

    def sheet(self, places: np.ndarray) -> pd.DataFrame:
        """The user's own cells, by which these rows are found again."""
        labels = {self.label: self.rows.labels[places]}
        if self.table:
            own = [p for p, name in enumerate(self.table.names) if name not in ADDED_COLUMNS]
            cells = cells_of(self.table, places, own)
            return cells.assign(**labels, **{SOURCE_ROW: self.table.rows[places]})
        if self.rows.names is None:
            return pd.DataFrame({SOURCE_ROW: places} | labels)
        texts = {"text": self.rows.x[places]} if self.rows.intake.text else {}
        return pd.DataFrame({FILE: self.rows.names[places]} | texts | labels)


def cells_of(table: Table, places: np.ndarray, positions: list[int]) -> pd.DataFrame:
    """As they were read, without the columns that a spreadsheet could not show."""
    hidden = {p for vector in table.vectors.values() for p in vector}
    plain = {p for p, column in enumerate(table.columns) if is_text(column) or is_numeric(column)}
    shown = [position for position in positions if position in plain and position not in hidden]
    columns = [table.columns[position].take(places).to_pylist() for position in shown]
    cells = pd.DataFrame(dict(enumerate(columns)), range(len(places)), dtype=object)
    return cells.set_axis([table.names[position] for position in shown], axis=1)


def listing_of(source: Source, whole: bool = False) -> Listing:
    """With `whole`, a table's or folder's held-out rows count as any others."""
    if source.folder:
        return _of_folder(source, whole)
    if source.libsvm:
        raise InputError(f"{source.origin} is a LIBSVM file, in which every row has a label.")
    return _of_arrays(source) if source.arrays else _of_table(source, whole)


def _of_folder(source: Source, whole: bool) -> Listing:
    assert source.folder
    texts = holds_texts(source.folder)
    rows = filed_rows(source.folder, source.origin, source.options, TEXTS if texts else IMAGES)
    held_out = (rows.own_pools > 0) & (not whole)
    rows = with_given_labels(rows, source.options).take(~held_out)
    if texts:
        intake = replace(rows.intake, images=False, input_type="text")
        rows = replace(rows, x=read_texts(rows.paths, source.options.encoding)[0], intake=intake)
    return Listing(replace(rows, pools=None, queries=None, notes=[]).keyed(), held_out)


def _of_arrays(source: Source) -> Listing:
    arrays = source.arrays
    assert arrays
    x = checked_rows(source.origin, "X", unlabelled(source).given)
    labels = np.full(len(x), "", dtype=object)
    name = find_array(arrays, "y", source.options.label)
    if name:
        y = arrays.read(name)
        known = has_label(y, len(x))
        labels[known] = y.ravel()[known].astype(str) if y.size == len(x) else "?"
    rows = Rows(source.origin, x, labels, positions=np.arange(len(x)))
    test = find_array(arrays, "X", None, "_test")
    held_out = np.repeat([False, True], [len(x), len(arrays.read(test)) if test else 0])
    return Listing(rows.keyed(), held_out)


def _of_table(source: Source, whole: bool) -> Listing:
    """Its columns are judged on all the rows, as if each had a label."""
    options = source.options
    table, label = with_label_column(source.table(expected_names(options)), options)
    if options.labels:
        table = with_sheet_labels(table, label, options)
    held_out, split = held_out_rows(table, options)
    held_out &= not whole
    table = table.take(~held_out)
    name = table.names[label]
    options = replace(
        options, label=name, labels=None, split_column=None, ignore=[*options.ignore, *split]
    )
    alike = table.with_text(label, np.full(len(table.rows), "any"))
    rows = labelled_rows(alike, options, source.base)
    rows = replace(rows, labels=labels_in(table, label, [label]))
    return Listing(rows, held_out, table, name)
