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
from drtstudy.inputs.tables.hugging_face import with_features
from drtstudy.inputs.tables.table import (
    LISTS,
    MAX_COLUMNS,
    Table,
    is_list,
    is_numeric,
    list_lengths,
    tidy,
    trimmed,
)

MAX_CELLS = 2_000_000_000


def read_parquet(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            stored = pq.ParquetFile(file)
            cells = _cells(stored.metadata)
            if cells > MAX_CELLS:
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
    return from_arrow(str(path), table)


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
    return from_arrow(str(path), table)


def from_arrow(origin: str, stored: pa.Table) -> Table:
    """An index that pandas stored is no column."""
    stored, labels = with_features(origin, stored)
    pairs = zip(stored.column_names, stored.columns, strict=True)
    table = _table(origin, [p for p in pairs if not re.fullmatch(r"__index_level_\d+__", p[0])])
    return dataclasses.replace(table, label_names=[tidy(name) for name in labels])


def _cells(about: pq.FileMetaData) -> int:
    """Each component of a vector counts."""
    groups = map(about.row_group, range(about.num_row_groups))
    return sum(group.column(c).num_values for group in groups for c in range(about.num_columns))


def from_frame(origin: str, frame: Any) -> Table:
    """Its index is no column. One with the default names 0, 1, 2 counts as having no header."""
    table = _table(origin, [(str(name), _arrow(series)) for name, series in frame.items()])
    table = dataclasses.replace(table, positions=_index(frame.index))
    if list(frame.columns) != list(range(frame.shape[1])):
        return table
    return dataclasses.replace(table, header=None, from_zero=True)


def _index(index: Any) -> np.ndarray:
    """As whole numbers or as text, which a model and a study folder can store."""
    values = index.to_numpy()
    return values if values.dtype.kind in "iu" else np.array([*map(str, index)], dtype=object)


def _arrow(series: Any) -> pa.ChunkedArray:
    try:
        found = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        # Mixed types, half an emoji, or objects such as paths.
        pairs = zip(series, series.isna(), strict=True)
        cells = [None if gap else str(value).encode(errors="replace") for value, gap in pairs]
        found = pa.array(cells, pa.large_binary())  # which declares nothing, unlike text
    return found if isinstance(found, pa.ChunkedArray) else pa.chunked_array([found])


def _table(origin: str, given: list[tuple[str, pa.ChunkedArray]]) -> Table:
    if not given or not len(given[0][1]):
        raise InputError(f"{origin} has no rows of data.")
    parts: list[tuple[str, pa.ChunkedArray]] = []
    vectors = {}
    for name, column in given:
        name = tidy(name)
        own = _flattened(name, column, MAX_COLUMNS)
        if own[0][0] != name:
            vectors[name] = range(len(parts), len(parts) + len(own))
        parts += own
    types = [column.type for _, column in parts]
    positions = np.arange(len(given[0][1]))
    return Table(
        origin,
        [name for name, _ in parts],
        [_plain_type(column) for _, column in parts],
        positions + 1,
        positions,
        types={p: kind for p, kind in enumerate(map(_type_name, types)) if kind},
        categories={p for p, own in enumerate(types) if pa.types.is_dictionary(own)},
        vectors=vectors,
    )


def _type_name(own: pa.DataType) -> str | None:
    own = own.value_type if pa.types.is_dictionary(own) else own
    if own in (pa.string(), pa.large_string()):
        return "str"
    plain = pa.types.is_boolean(own) or pa.types.is_integer(own) or pa.types.is_floating(own)
    return np.dtype(own.to_pandas_dtype()).name if plain else None


def _flattened(name: str, column: pa.ChunkedArray, most: int) -> list[tuple[str, pa.ChunkedArray]]:
    """A column of vectors, as embeddings are often stored, is one column for each component."""
    if isinstance(column.type, pa.BaseExtensionType):  # such as a tensor
        chunks = [chunk.storage for chunk in column.chunks]
        column = pa.chunked_array(chunks, column.type.storage_type)
    column = column.cast(_without_views(column.type)) if "_view" in str(column.type) else column
    if not is_list(column):
        return [(name, column)]
    lengths = list_lengths(column)
    length = int(lengths.max())
    if length == 1:  # an empty list is then a gap
        column = pc.if_else(lengths == 1, column, None)
    elif lengths.min() < length or not 0 < length <= most:
        return [(name, column)]
    components = ((f"{name}[{i}]", pc.list_element(column, i)) for i in range(length))
    return [part for each in components for part in _flattened(*each, most // length)]


def _without_views(own: pa.DataType) -> pa.DataType:
    """polars keeps text and bytes as views, from which Arrow cannot select rows."""
    if pa.types.is_string_view(own):
        return pa.large_string()
    if pa.types.is_binary_view(own):
        return pa.large_binary()
    if pa.types.is_dictionary(own):
        return pa.dictionary(own.index_type, _without_views(own.value_type))
    if pa.types.is_struct(own):
        return pa.struct([field.with_type(_without_views(field.type)) for field in own])
    if isinstance(own, LISTS):
        return pa.large_list(_without_views(own.value_type))
    return own


def _plain_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers stay numbers, and whatever else can becomes text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) or pa.types.is_float16(column.type):
        column = column.cast(pa.float64())
    if is_numeric(column):
        return column
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    try:
        return trimmed(column.cast(pa.large_string()).fill_null(""))
    except pa.ArrowException:
        return column
