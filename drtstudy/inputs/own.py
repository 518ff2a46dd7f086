"""A user's own data: finds the reader for a source, and joins a test file to it."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.errors import InputError
from drtstudy.inputs.arrays import files
from drtstudy.inputs.arrays.labelled import array_rows
from drtstudy.inputs.images import archives
from drtstudy.inputs.images.folders import class_folders
from drtstudy.inputs.images.labelled import image_dataset
from drtstudy.inputs.rows import Rows, to_dataset, with_test
from drtstudy.settings.data import IN_MEMORY, DataOptions
from drtstudy.study.objects import NONE, Objects

if TYPE_CHECKING:
    from drtstudy.inputs.tables.table import Table

_FOR_TEXT = ("header", "separator", "decimal", "encoding", "sheet")
_FOR_TABLES = ("split_column", "ignore", "keep", "categorical", "missing", "image", *_FOR_TEXT)
_FOR_IMAGES = ("image_size", "colour", "backbone")


def read_rows(options: DataOptions, base: Path, objects: Objects = NONE) -> Rows:
    rows = _read("source", options, base, objects, None)
    unused: tuple[str, ...] = () if rows.intake.images else _FOR_IMAGES
    unused += ("array",) if rows.intake.table else _FOR_TABLES
    unused += ("label", "array") if rows.intake.images and not rows.intake.table else ()
    for key in (key for key in unused if getattr(options, key) != getattr(DataOptions(), key)):
        kind = "a table" if rows.intake.table else "images" if rows.intake.images else "arrays"
        raise InputError(f"data.{key} is set, but does not apply: {rows.origin} is read as {kind}.")
    return with_test(rows, _read("test", options, base, objects, rows)) if options.test else rows


def as_dataset(rows: Rows, options: DataOptions, base: Path) -> Dataset:
    return image_dataset(rows, options, base) if rows.intake.images else to_dataset(rows)


def existing(path: Path, setting: str = "") -> Path:
    if not os.path.exists(path):  # noqa: PTH110 (it takes any name)
        raise InputError(f"{setting}there is no file or folder {os.path.abspath(path)}.")  # noqa: PTH100
    return path


def image_folder(path: Path) -> Path | None:
    """The folder itself, or an archive's content."""
    if path.is_dir():
        return path
    return archives.unpacked(path) if path.name.lower().endswith(archives.ENDINGS) else None


def _read(key: str, options: DataOptions, base: Path, objects: Objects, like: Rows | None) -> Rows:
    source: str = getattr(options, key)
    if source in objects:
        return _from_object(f"data.{key}", objects[source], options, base, like)
    if source.startswith(IN_MEMORY):
        raise InputError(f"data.{key} was passed from Python, and must be passed again.")
    path = existing(base / os.path.expanduser(source), f"data.{key}: ")  # noqa: PTH111
    if files.holds_arrays(path):
        return array_rows(files.open_arrays(path), options)
    if folder := image_folder(path):
        return class_folders(folder, str(path), options.group)
    from drtstudy.inputs.tables.files import read_table
    from drtstudy.inputs.tables.labelled import expected_names

    names = [c.name for c in like.intake.table.columns] if like and like.intake.table else []
    table = read_table(path, options, [*expected_names(options), *names])
    return _from_table(table, options, path.parent, like)


def _from_table(table: "Table", options: DataOptions, folder: Path, like: Rows | None) -> Rows:
    from drtstudy.inputs.tables.labelled import labelled_rows, rows_like

    if like is None:
        return labelled_rows(table, options, folder)
    if like.intake.table is None:
        raise InputError(f"{table.origin} is a table, but {like.origin} is not.")
    return rows_like(table, like, options, folder)


def _from_object(
    origin: str, given: Any, options: DataOptions, base: Path, like: Rows | None
) -> Rows:
    """A DataFrame, or (X, y), or (X, y, groups)."""
    from drtstudy.inputs.tables.frames import from_frame

    if hasattr(given, "columns"):
        return _from_table(from_frame(origin, given), options, base, like)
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
        return _from_table(from_frame(origin, frame), options, base, like)
    try:
        parts["X"] = np.asarray(x.toarray() if hasattr(x, "toarray") else x)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{origin}: X is not an array ({error}).") from None
    return array_rows(files.Arrays(origin, list(parts), parts.__getitem__), options)


def _vector(values: Any) -> np.ndarray:
    import pandas as pd

    array = np.asarray(values)
    if array.dtype.kind not in "OT":
        return array
    if (gaps := pd.isna(array)).any():
        raise InputError(f"Label or group {gaps.argmax()} is missing. Every row needs a value.")
    if pd.api.types.infer_dtype(array.ravel()) in ("floating", "mixed-integer-float"):
        return array.astype(float)
    return array.astype(object).astype(str)
