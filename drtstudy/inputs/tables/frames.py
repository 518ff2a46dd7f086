"""Tables whose columns have types: Parquet files and DataFrames."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from drtstudy.errors import InputError
from drtstudy.inputs.limits import check_unpacked
from drtstudy.inputs.tables.table import MAX_COLUMNS, Table, tidy, trimmed
from drtstudy.messages import quoted

MAX_CELLS = 2_000_000_000


def read_parquet(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            stored = pq.ParquetFile(file)
            if (cells := _cells(stored.metadata)) > MAX_CELLS:
                raise InputError(f"{path} holds more than {MAX_CELLS:,} cells.")
            check_unpacked(path, cells, math.inf)  # at a byte for each
            table = stored.read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
    pairs = zip(table.column_names, table.columns, strict=True)
    return _table(str(path), [p for p in pairs if not re.fullmatch(r"__index_level_\d+__", p[0])])


def _cells(about: pq.FileMetaData) -> int:
    """Each component of a vector counts."""
    groups = map(about.row_group, range(about.num_row_groups))
    return sum(group.column(c).num_values for group in groups for c in range(about.num_columns))


def from_frame(origin: str, frame: Any) -> Table:
    """Its index is no column. One with the default names 0, 1, 2 counts as having no header."""
    named = list(frame.columns) != list(range(frame.shape[1]))
    columns = [(str(name), _arrow(series)) for name, series in frame.items()]
    return _table(origin, columns, named)


def _arrow(series: Any) -> pa.ChunkedArray:
    try:
        found = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, or objects such as paths
        pairs = zip(series, series.isna(), strict=True)
        found = pa.array([None if gap else str(value) for value, gap in pairs], pa.large_string())
    return found if isinstance(found, pa.ChunkedArray) else pa.chunked_array([found])


def _table(origin: str, given: list[tuple[str, pa.ChunkedArray]], named: bool = True) -> Table:
    if not given or not len(given[0][1]):
        raise InputError(f"{origin} has no rows of data.")
    names, columns = [], []
    for name, column in given:
        for part, values in _flattened(origin, tidy(name), column):
            names.append(part)
            columns.append(_plain_type(origin, part, values))
    return Table(origin, names if named else None, columns, np.arange(1, len(columns[0]) + 1))


def _flattened(
    origin: str, name: str, column: pa.ChunkedArray
) -> list[tuple[str, pa.ChunkedArray]]:
    """A column of vectors, as embeddings are often stored, is one column for each component."""
    if not isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return [(name, column)]
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if (uneven := lengths != lengths[0]).any() or lengths[0] > MAX_COLUMNS:
        raise InputError(
            f"{origin}: row {uneven.argmax() + 1}, column {quoted(name)} holds a list of "
            f"{lengths[uneven.argmax()]:,} values. All must be equally long, "
            f"at most {MAX_COLUMNS:,}."
        )
    return [(f"{name}[{i}]", pc.list_element(column, i)) for i in range(lengths[0])]


def _plain_type(origin: str, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers stay numbers. All else becomes text, and is then read as a CSV file's is."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) or pa.types.is_float16(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    try:
        return trimmed(column.cast(pa.large_string()).fill_null(""))
    except pa.ArrowException:
        raise InputError(
            f"{origin}: column {quoted(name)} holds {column.type}, which is neither numbers nor "
            "text. Drop that column."
        ) from None
