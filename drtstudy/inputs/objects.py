"""A study's data as Python passes it: a DataFrame, (X, y) or (X, y, groups)."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.arrays.files import Arrays
from drtstudy.inputs.source import Source, as_array
from drtstudy.settings.data import DataOptions


def object_source(given: Any, origin: str, options: DataOptions, base: Path) -> Source:
    """As one DataFrame, or as named arrays."""
    if hasattr(given, "columns"):
        return Source(given, origin, options, base)
    if not isinstance(given, tuple | list) or given[1] is None:
        raise InputError(f"{origin} has no labels. Pass (X, y), or a DataFrame and data.label.")
    x, *others = given
    parts = {name: _vector(part) for name, part in zip(("y", "groups"), others, strict=False)}
    if "groups" in parts:
        options = dataclasses.replace(options, group="groups")
    if hasattr(x, "columns"):
        for name, part in parts.items():
            if part.shape != (len(x),):
                raise InputError(
                    f"{origin}: X has {len(x)} rows, but {name} has shape {part.shape}."
                )
        frame = x.rename(columns=str).assign(**{f"({name})": part for name, part in parts.items()})
        group = "(groups)" if "groups" in parts else options.group
        options = dataclasses.replace(options, label="(y)", group=group)
        return Source(frame, origin, options, base)
    parts["X"] = as_array(x, f"{origin}: X")
    return Source(Arrays(origin, list(parts), parts.__getitem__), origin, options, base)


def _vector(values: Any) -> np.ndarray:
    import pandas as pd

    array = np.asarray(values)
    if array.dtype.kind not in "OT":
        return array
    if (gaps := pd.isna(array)).any():
        raise InputError(f"Label or group {gaps.argmax()} is missing. Every row needs a value.")
    kind = pd.api.types.infer_dtype(array.ravel())
    if kind in ("floating", "mixed-integer-float", "integer", "boolean", "bytes"):
        array = np.array(array.tolist())
    return array.astype(object).astype(str) if array.dtype.kind in "OT" else array
