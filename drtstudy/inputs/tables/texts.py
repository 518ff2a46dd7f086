"""A table's column of free text."""

from dataclasses import replace
from typing import Any

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.source import Source
from drtstudy.inputs.tables.features import aligned, locate
from drtstudy.inputs.tables.roles import is_free_text
from drtstudy.inputs.tables.table import Table, is_text, tidy
from drtstudy.messages import listed


def new_texts(source: Source, intake: InputSchema) -> tuple[np.ndarray, list[str]]:
    """From a table or from strings, with notes."""
    if not (source.path or hasattr(source.given, "columns") or _holds_records(source.given)):
        return _strings(source), []
    try:
        table = source.table(intake.names, every_row=True, texts=True)
    except InputError as error:
        if "Look for a separator" not in str(error):
            raise
        raise InputError(
            f"{error} If each line is one text, end the file's name in .txt."
        ) from None
    if len(table.columns) == 1 and source.path and table.header != intake.names:
        table = _headless(source, table, intake)
    labels_alone = intake.table and table.header == [intake.table.label_name]
    if table.text_name:
        position = table.require(table.text_name, "the texts")
    elif len(table.columns) == 1 and not labels_alone:
        position = 0
    elif intake.table:
        table = aligned(table, intake.table)
        position = locate(table, intake.table)[0]
    else:
        found = [p for p in range(len(table.columns)) if is_free_text(table, p)]
        if len(found) != 1:
            raise InputError(
                f"{table.origin} needs one column of texts, but has {listed(table.names, 12)}."
            )
        position = found[0]
    if not is_text(table.columns[position]):
        raise table.error(0, position, ", but the model takes texts.")
    return table.text(position, verbatim=True), table.notes


def _headless(source: Source, table: Table, intake: InputSchema) -> Table:
    """A first line of several words is a text, and one word could as well be a header."""
    named = intake.names and table.find(intake.names[0]) is not None
    if named or source.options.header != "auto" or len(table.names[0].split()) < 2:
        return table
    source = replace(source, options=replace(source.options, header="none"))
    return source.table(intake.names, every_row=True, texts=True)


def _holds_records(given: Any) -> bool:
    return isinstance(given, dict) or (isinstance(given, list) and isinstance(given[0], dict))


def _strings(source: Source) -> np.ndarray:
    import pandas as pd

    given = np.asarray(source.given, dtype=object)
    if given.ndim == 0 or given.shape[1:] not in ((), (1,)):
        raise InputError(f"{source.origin} must be a text, a list of texts, or a table of them.")
    texts = np.where(pd.isna(given), "", given).ravel()
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise InputError(
                f"{source.origin}: entry {number} is {type(text).__name__}, "
                "but the model takes texts."
            )
    return np.array([tidy(text) for text in texts], dtype=object)
