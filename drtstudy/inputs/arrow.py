"""Frames of any library that speaks Arrow, such as polars, pyarrow or DuckDB."""

from typing import Any

from drtstudy.errors import InputError


def as_arrow_table(given: Any) -> Any:
    """Such a frame as a `pyarrow.Table`, which keeps the names and types of its columns.

    Anything else is returned as it is. So is a pandas DataFrame, whose index Arrow would lose.
    """
    if hasattr(type(given), "collect") and hasattr(type(given), "columns"):
        raise InputError(f"A {type(given).__name__} has no rows yet. Call its collect() first.")
    if not hasattr(given, "__arrow_c_stream__") or hasattr(type(given), "iloc"):
        return given
    import pyarrow as pa

    try:
        stream = pa.RecordBatchReader.from_stream(given)
    except pa.ArrowInvalid:  # a single column speaks Arrow too
        return given
    return stream.read_all()
