"""The input type of image files, which become their pixels or a backbone's features."""

import base64
import binascii
import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.arrays.reader import flat_rows, unlabelled
from drtstudy.inputs.arrow import as_arrow_table
from drtstudy.inputs.backbones.features import cached_features
from drtstudy.inputs.backbones.files import pin
from drtstudy.inputs.base import InputType, NewRows
from drtstudy.inputs.images.decoding import (
    Picture,
    as_picture,
    is_grey,
    is_picture,
    pixels,
    to_grey,
    upright_size,
    usual_size,
)
from drtstudy.inputs.images.folders import class_folders, item_files
from drtstudy.inputs.new_rows import RowReader
from drtstudy.inputs.rows import POOLS, Rows, to_dataset
from drtstudy.inputs.source import Source
from drtstudy.messages import as_text
from drtstudy.settings.data import DataOptions


class ImageInput(InputType):
    noun = "images"
    options = ("labels", "class_level", "image_size", "colour", "backbone", "backbone_revision")

    def accepts(self, source: Source) -> bool:
        return source.folder is not None

    def read(self, source: Source, like: Rows | None) -> Rows:
        assert source.folder
        return class_folders(source.folder, source.origin, source.options)

    def dataset(self, rows: Rows, options: DataOptions, base: Path) -> Dataset:
        """The source's own test images do not decide the size or the colour mode."""
        if options.backbone:
            pinned = pin(options.backbone, options.backbone_revision, base)
            if sides := options.image_size:
                pinned = dataclasses.replace(pinned, image_size=(sides[0], sides[-1]))
            rows = dataclasses.replace(rows, x=_alike(rows.x))
            x, identity = cached_features(pinned, rows.paths)
            intake = dataclasses.replace(rows.intake, backbone=pinned)
            return to_dataset(dataclasses.replace(rows, x=x, intake=intake), identity, rows.x)
        deciding = rows.own_pools != POOLS.index("test")
        sizes = [upright_size(path) for path in rows.x[deciding]] or [(1, 1)]
        size = (options.image_size * 2)[:2] or usual_size(sizes)
        x, notes = pixels(rows.paths, size), list(rows.notes)
        if set(sizes) != {tuple(size)}:
            were = (
                "{}×{}".format(*sizes[0]) if len(set(sizes)) == 1 else f"{len(set(sizes)):,} sizes"
            )
            notes.append("Images of {} are resized to {}×{} (height × width).".format(were, *size))
        if options.colour == "grey" or (options.colour == "auto" and is_grey(x)[deciding].all()):
            x = to_grey(x)
        data = to_dataset(dataclasses.replace(rows, x=x.reshape(len(x), -1), notes=notes))
        return dataclasses.replace(data, shape=x.shape[1:])

    def read_new(self, source: Source, model: RowReader) -> NewRows:
        """Files, a table of paths, Pillow images, pixels, or the rows that these would become."""
        if folder := source.folder:
            paths, notes = item_files(folder, source.origin)
            names = [as_text(found.relative_to(folder).as_posix()) for found in paths]
            return NewRows(_described(paths, model), names, notes)
        if source.path and source.holds_images:
            return NewRows(_described([source.path], model), [as_text(source.path.name)])
        source = unlabelled(source)
        given = source.given
        if source.path or hasattr(given, "columns"):
            from drtstudy.inputs.tables.pictures import image_column, image_names, listed_images

            table = source.table(model.intake.names, every_row=True)
            position = image_column(table, next(iter(model.intake.names), None))
            x = _described(list(listed_images(table, position, source.base)), model)
            files = image_names(table, position)
            return NewRows(x, None if files is None else list(files), table.notes)
        if isinstance(given, np.ndarray) and given.ndim == 2 and given.dtype.kind in "biuf":
            return NewRows(flat_rows(source.origin, given, model))
        if (
            is_picture(given)
            or not hasattr(given, "__iter__")
            or _is_one(given, source.origin, model)
        ):
            given = [given]
        return NewRows(_described([as_picture(item) for item in given], model))

    def contents(self, data: Dataset, options: DataOptions) -> str:
        if data.intake.backbone:
            return f"images, each as {data.shape[0]:,} features of {options.backbone}"
        return super().contents(data, options)

    def requirements(self, schema: InputSchema) -> list[str]:
        return ["pillow", "pandas", "pyarrow"] if schema.table else ["pillow"]

    def from_request(self, given: Any) -> Any:
        if isinstance(given, dict):
            given = [cell for column in given.values() for cell in np.ravel(column)]
        given = as_arrow_table(given)
        if hasattr(given, "columns"):
            given = np.asarray(given)
        if isinstance(given, np.ndarray):
            if given.dtype.kind in "biuf":
                return given
            given = given.ravel().tolist()
        items = given if isinstance(given, list | tuple) else [given]
        return [_decoded(item) if isinstance(item, str) else item for item in items]


def _alike(pictures: np.ndarray) -> np.ndarray:
    """All as paths or all as bytes, since the cache of features takes no mixture."""
    if all(isinstance(picture, Path) for picture in pictures):
        return pictures
    try:
        return np.fromiter((p.read_bytes() if isinstance(p, Path) else p for p in pictures), object)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _described(pictures: Sequence[Picture], model: RowReader) -> np.ndarray:
    if model.intake.backbone:
        return np.fromiter(pictures, object)[:, None]
    x = pixels(pictures, model.shape[1:])
    return (to_grey(x) if model.shape[0] == 1 else x).reshape(len(x), -1)


def _is_one(given: Any, origin: str, model: RowReader) -> bool:
    """Whether pixels on three axes are one image with channels, and no stack of grey ones."""
    shape = tuple(getattr(given, "shape", ()))
    if isinstance(given, list) and isinstance(given[0], list):
        with suppress(ValueError):  # images of several sizes
            shape = np.shape(given)
    if len(shape) != 3 or (1, *shape[1:]) == tuple(model.shape):
        return False
    if shape[2] in (1, 3, 4):
        return True
    if shape[0] == 3 and (model.intake.backbone or model.shape[0] == 3):
        raise InputError(
            f"{origin} has shape {shape}, which could be one colour image or three grey ones. "
            "Give it as (images, height, width, channels)."
        )
    return False


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError):
        raise InputError(
            "An image must be given as its file's bytes, or those in base64."
        ) from None
