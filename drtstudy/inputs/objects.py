"""A study's data as Python passes it: a DataFrame, (X, y) or (X, y, groups)."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.arrays.files import Arrays
from drtstudy.inputs.arrow import as_arrow_table
from drtstudy.inputs.labels import ONE_LABEL
from drtstudy.inputs.source import Source, as_array
from drtstudy.messages import quoted
from drtstudy.settings.data import DataOptions


def object_source(given: Any, origin: str, options: DataOptions, base: Path) -> Source:
    """As one DataFrame, or as named arrays."""
    given = as_arrow_table(given)
    if hasattr(given, "columns"):
        return Source(given, origin, options, base)
    if not isinstance(given, tuple | list) or given[1] is None:
        raise InputError(f"{origin} has no labels. Pass (X, y), or a DataFrame and data.label.")
    x, *others = given
    x = as_arrow_table(x)
    given_parts = zip(("y", "groups"), others, strict=False)
    parts = {name: _vector(f"{origin}: {name}", part, name == "y") for name, part in given_parts}
    if "groups" in parts:
        options = dataclasses.replace(options, group="groups")
    if hasattr(x, "columns"):
        for name, part in parts.items():
            if part.shape != (len(x),):
                raise InputError(
                    f"{origin}: X has {len(x)} rows, but {name} has shape {part.shape}. "
                    "It must have one value for each row."
                )
        frame = _with_columns(x, {f"({name})": part for name, part in parts.items()})
        group = "(groups)" if "groups" in parts else options.group
        options = dataclasses.replace(options, label="(y)", group=group)
        return Source(frame, origin, options, base)
    parts["X"] = as_array(x, f"{origin}: X")
    return Source(Arrays(origin, list(parts), parts.__getitem__), origin, options, base)


def _with_columns(frame: Any, columns: dict[str, np.ndarray]) -> Any:
    import pyarrow as pa

    if not isinstance(frame, pa.Table):
        return frame.rename(columns=str).assign(**columns)
    for name, values in columns.items():
        frame = frame.append_column(name, pa.array(values))
    return frame


def _vector(name: str, values: Any, may_be_empty: bool) -> np.ndarray:
    """An empty entry becomes NaN among numbers, and otherwise an empty text."""
    import pandas as pd

    if getattr(getattr(values, "dtype", None), "kind", "O") == "O" and np.iterable(values):
        cells = np.asarray(values, dtype=object) if hasattr(values, "__array__") else values
        for row, cell in enumerate(cells):
            if isinstance(cell, list | tuple | set | np.ndarray) and len(cell) != 1:
                raise InputError(f"{name}[{row}] is {quoted(cell)}. {ONE_LABEL}")
    array = np.asarray(values)
    if array.dtype.kind == "U" and not hasattr(values, "dtype"):  # where NaN would become "nan"
        array = np.asarray(values, dtype=object)
    if array.dtype.kind not in "OT":
        return array
    gaps = pd.isna(array)
    if gaps.any() and not may_be_empty:
        raise InputError(f"{name}[{gaps.argmax()}] is missing. Every row needs a value.")
    kind = pd.api.types.infer_dtype(array[~gaps])
    if gaps.any():
        numbers = kind in ("floating", "mixed-integer-float", "integer")
        return np.where(gaps, np.nan if numbers else "", array).astype(float if numbers else str)
    if kind in ("floating", "mixed-integer-float", "integer", "boolean", "bytes"):
        array = np.array(array.tolist())
    return array.astype(object).astype(str) if array.dtype.kind in "OT" else array
