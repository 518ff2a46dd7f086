"""Tables whose columns have types: Parquet and Arrow files, and DataFrames."""

import dataclasses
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
    # Parquet keeps only pandas' note that a column of numbers was categorical.
    about = (table.schema.pandas_metadata or {}).get("columns", [])
    coded = {each.get("field_name") for each in about if each.get("pandas_type") == "categorical"}
    for position, name in enumerate(table.column_names):
        if name in coded:
            table = table.set_column(position, name, pc.dictionary_encode(table[position]))
    return _without_index(path, table)


def read_arrow(path: Path) -> Table:
    """A Feather file, or the stream in which Hugging Face's `datasets` saves a table."""
    try:
        with path.open("rb") as file:
            stream = file.read(6) != b"ARROW1"
            file.seek(0)
            table = (pa.ipc.open_stream if stream else pa.ipc.open_file)(file).read_all()
        table.validate(full=True)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable Arrow file: {error}") from None
    return _without_index(path, table)


def _without_index(path: Path, table: pa.Table) -> Table:
    pairs = zip(table.column_names, table.columns, strict=True)
    return _table(str(path), [p for p in pairs if not re.fullmatch(r"__index_level_\d+__", p[0])])


def _cells(about: pq.FileMetaData) -> int:
    """Each component of a vector counts."""
    groups = map(about.row_group, range(about.num_row_groups))
    return sum(group.column(c).num_values for group in groups for c in range(about.num_columns))


def from_frame(origin: str, frame: Any) -> Table:
    """Its index is no column. One with the default names 0, 1, 2 counts as having no header."""
    table = _table(origin, [(str(name), _arrow(series)) for name, series in frame.items()])
    if list(frame.columns) != list(range(frame.shape[1])):
        return table
    return dataclasses.replace(table, header=None, from_zero=True)


def _arrow(series: Any) -> pa.ChunkedArray:
    try:
        found = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, or objects such as paths
        pairs = zip(series, series.isna(), strict=True)
        cells = [None if gap else str(value).encode() for value, gap in pairs]
        found = pa.array(cells, pa.large_binary())  # which declares nothing, unlike text
    return found if isinstance(found, pa.ChunkedArray) else pa.chunked_array([found])


def _table(origin: str, given: list[tuple[str, pa.ChunkedArray]]) -> Table:
    if not given or not len(given[0][1]):
        raise InputError(f"{origin} has no rows of data.")
    parts = [part for name, column in given for part in _flattened(origin, tidy(name), column)]
    types = [column.type for _, column in parts]
    return Table(
        origin,
        [name for name, _ in parts],
        [_plain_type(origin, *part) for part in parts],
        np.arange(1, len(given[0][1]) + 1),
        types={p: name for p, own in enumerate(types) if (name := _type_name(own))},
        categories={p for p, own in enumerate(types) if pa.types.is_dictionary(own)},
    )


def _type_name(own: pa.DataType) -> str | None:
    own = own.value_type if pa.types.is_dictionary(own) else own
    if pa.types.is_string(own) or pa.types.is_large_string(own) or pa.types.is_string_view(own):
        return "str"
    plain = pa.types.is_boolean(own) or pa.types.is_integer(own) or pa.types.is_floating(own)
    return np.dtype(own.to_pandas_dtype()).name if plain else None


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
    """Numbers stay numbers, and all else becomes text."""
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
