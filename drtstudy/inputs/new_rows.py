"""New data without labels, read as the study's own data was."""

import logging
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.messages import as_text, listed
from drtstudy.settings.data import DataOptions

if TYPE_CHECKING:
    from drtstudy.inputs.images.decoding import Picture
    from drtstudy.inputs.tables.table import Table

log = logging.getLogger("drtstudy")

AS_FOUND = DataOptions()


@dataclass(frozen=True)
class NewRows:
    x: np.ndarray  # (rows, features), in the units of the study's data
    names: list[str] | None = None  # of image files
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class RowReader:
    """Readers are imported on use: a model of arrays needs neither pandas nor Pillow."""

    shape: Sequence[int]
    channels_last: bool
    intake: InputSchema
    # The categories that its model knows, as the preprocessor has them.
    levels: np.ndarray | None = field(default=None, compare=False, repr=False)

    def read(self, given: Any, options: DataOptions = AS_FOUND) -> NewRows:
        """A path, a DataFrame, an array, or a list of images. `options` say how to read a file."""
        if isinstance(given, str | os.PathLike):
            return self._file(Path(given), options)
        if hasattr(given, "__len__") and getattr(given, "ndim", None) != 0 and not len(given):
            return NewRows(np.zeros((0, math.prod(self.shape))))
        if self.intake.images and not hasattr(given, "columns"):
            return self._images(given)
        if self.intake.table or self.intake.images:
            table = _as_table(given)
            has_nulls = hasattr(given, "isna") and bool(np.asarray(given.isna()).any())
            return self._table(table, options, Path(), has_nulls)
        return NewRows(self._flat("X", _as_array(given)))

    def rows(self, given: Any) -> np.ndarray:
        """The same for a caller in Python, who gets the notes as logged warnings."""
        found = self.read(given)
        for note in found.notes:
            log.warning("%s: %s", given if isinstance(given, str | os.PathLike) else "X", note)
        return found.x

    def _file(self, path: Path, options: DataOptions) -> NewRows:
        from drtstudy.inputs.arrays import files
        from drtstudy.inputs.images.decoding import SUFFIXES
        from drtstudy.inputs.images.folders import image_files
        from drtstudy.inputs.own import existing, image_folder
        from drtstudy.inputs.tables.files import read_table

        arrays = files.holds_arrays(existing(path))
        folder = None if arrays else image_folder(path)
        if folder or (path.suffix.lower() in SUFFIXES and not arrays):
            if not self.intake.images and len(self.shape) == 1:
                raise InputError(f"{path} holds images, but the model takes rows of features.")
            if not self.intake.images:
                raise InputError(
                    f"{path} holds image files, but the model was trained on an array, whose "
                    "scale it cannot know. Give an array of the same kind."
                )
            if folder is None:
                return NewRows(self._described([path]), [as_text(path.name)])
            paths, notes = image_files(folder, str(path))
            names = [as_text(found.relative_to(folder).as_posix()) for found in paths]
            return NewRows(self._described(paths), names, notes)
        if arrays:
            x = _only_rows(files.open_arrays(path), options.array)
            x = x[None] if x.ndim == 1 else x
            if self.intake.images:
                return self._images(x, str(path))
            if self.intake.table:
                return self._table(_as_table(x, str(path)), options, path.parent)
            return NewRows(self._flat(str(path), x))
        names = [column.name for column in self.intake.table.columns] if self.intake.table else []
        return self._table(read_table(path, options, names, every_row=True), options, path.parent)

    def _table(
        self, table: "Table", options: DataOptions, folder: Path, has_nulls: bool = False
    ) -> NewRows:
        from drtstudy.inputs.images.folders import image_column, listed_images
        from drtstudy.inputs.tables.categories import match_categories
        from drtstudy.inputs.tables.features import feature_rows, locate
        from drtstudy.inputs.tables.numbers import NumberReader

        layout = self.intake.table
        if self.intake.images:
            position = image_column(table, layout.columns[0].name if layout else None)
            paths = list(listed_images(table, position, folder))
            return NewRows(self._described(paths), list(table.text(position)), table.notes)
        if layout:
            reader = NumberReader(table, options.decimal, layout.missing, layout.decimal)
            positions = locate(table, layout)
            x = feature_rows(reader, layout.columns, positions)
            notes = table.notes + reader.notes()
            if self.levels is not None:
                notes += match_categories(x, table, layout, positions, self.levels, has_nulls)
            return NewRows(x, None, notes)
        reader = NumberReader(table, options.decimal, [])
        x = np.stack([reader.read(position) for position in range(len(table.columns))], axis=1)
        return NewRows(self._flat(table.origin, x), None, table.notes)

    def _images(self, given: Any, origin: str = "X") -> NewRows:
        """Files, Pillow images, pixels from 0 to 255, or the rows that these would become."""
        from drtstudy.inputs.images.decoding import as_picture, is_picture

        if isinstance(given, np.ndarray) and given.ndim == 2 and given.dtype.kind in "biuf":
            return NewRows(self._flat(origin, given))
        if is_picture(given) or not hasattr(given, "__iter__") or self._is_one(given, origin):
            given = [given]
        return NewRows(self._described([as_picture(item) for item in given]))

    def _is_one(self, given: Any, origin: str) -> bool:
        """Whether pixels on three axes are one image with channels, and no stack of grey ones."""
        shape = tuple(getattr(given, "shape", ()))
        if isinstance(given, list) and isinstance(given[0], list):
            with suppress(ValueError):  # images of several sizes
                shape = np.shape(given)
        if len(shape) != 3 or (1, *shape[1:]) == tuple(self.shape):
            return False
        if shape[2] in (1, 3, 4):
            return True
        if shape[0] == 3 and (self.intake.backbone or self.shape[0] == 3):
            raise InputError(
                f"{origin} has shape {shape}, which could be one colour image or three grey ones. "
                "Give it as (images, height, width, channels)."
            )
        return False

    def _described(self, pictures: Sequence["Picture"]) -> np.ndarray:
        from drtstudy.inputs.images import backbone
        from drtstudy.inputs.images.decoding import pixels, to_grey

        if self.intake.backbone:
            return backbone.features(self.intake.backbone, pictures)
        x = pixels(pictures, self.shape[1:])
        return (to_grey(x) if self.shape[0] == 1 else x).reshape(len(x), -1)

    def _flat(self, origin: str, x: np.ndarray) -> np.ndarray:
        first = tuple(self.shape)
        last, width = first[1:] + first[:1], math.prod(first)
        grey = [first[1:]] if len(first) == 3 and first[0] == 1 else []
        if x.shape[1:] not in [(width,), first, last, *grey] or x.dtype.kind not in "biuf":
            raise InputError(
                f"{origin} is {x.dtype} of shape {x.shape}, "
                f"but the model takes (n, {width}) numbers."
            )
        if np.isinf(x).any():
            row = np.isinf(x).reshape(len(x), -1).any(axis=1).argmax()
            raise InputError(f"{origin} holds an infinite value, in row {row + 1}.")
        if x.shape[1:] == last != first or (x.ndim == 2 and self.channels_last):
            x = np.moveaxis(x.reshape(len(x), *last), -1, 1)
        return x.reshape(len(x), width)


def _as_array(given: Any) -> np.ndarray:
    try:
        return np.asarray(given.toarray() if hasattr(given, "toarray") else given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"X is not an array ({error}).") from None


def _as_table(given: Any, origin: str = "X") -> "Table":
    """From a DataFrame, or whatever makes one: records, a dict of columns, an array."""
    import pandas as pd

    from drtstudy.inputs.tables.frames import from_frame

    try:
        if isinstance(given, dict) and not any(map(np.ndim, given.values())):
            given = [{name: np.asarray(value).item() for name, value in given.items()}]
        frame = pd.DataFrame(given)
    except (ValueError, TypeError) as error:
        raise InputError(f"{origin} is not a table ({error}).") from None
    return from_frame(origin, frame)


def _only_rows(arrays: Any, wanted: str | None) -> np.ndarray:
    from drtstudy.inputs.arrays.labelled import find_array

    name = find_array(arrays, "X", wanted)
    if name is None and (wanted or len(arrays.names) != 1):
        raise InputError(
            f"{arrays.origin} holds {listed(arrays.names, 10, quote=False) or 'nothing'}. "
            "Name the array of rows as data.array."
        )
    return arrays.read(name or arrays.names[0])
