"""A table's column of images, which holds their paths or the bytes of their files."""

import os
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from drtstudy.errors import InputError
from drtstudy.inputs.images.decoding import SUFFIXES, InlineImage
from drtstudy.inputs.tables.table import Table, holds_pictures, is_text
from drtstudy.messages import quoted


def image_column(table: Table, name: str | None) -> int:
    """The column of that name, or else the only one of images."""
    if name and table.header and (position := table.find(name)) is not None:
        return position
    found = [p for p, column in enumerate(table.columns) if holds_pictures(column)]
    if not found:
        firsts = (Path(str(column[0].as_py())) for column in table.columns)
        found = [p for p, first in enumerate(firsts) if first.suffix.lower() in SUFFIXES]
    if len(found) != 1:
        wanted = f"the column {quoted(name)}" if name else "one column"
        raise InputError(f"{table.origin} needs {wanted} of image paths: the model takes images.")
    return found[0]


def listed_images(table: Table, position: int, folder: Path) -> np.ndarray:
    """A relative path starts from `folder`. It may have been written on Windows."""
    column = table.columns[position]
    name = quoted(table.names[position])
    pictures = np.empty(len(column), dtype=object)
    for row, stored in enumerate(column):
        cell = stored.as_py()
        if cell and holds_pictures(column):
            cell = cell["bytes"] or cell["path"]
        if isinstance(cell, bytes):
            pictures[row] = picture = InlineImage(cell)
            picture.place = f"{table.origin}: row {table.rows[row]}, column {name}"
            continue
        if not cell:
            raise table.error(row, position, ", but every row needs an image.")
        texts = str(cell), str(cell).replace("\\", "/")
        spellings = (folder / os.path.expanduser(text) for text in texts)  # noqa: PTH111
        path = next(filter(os.path.isfile, spellings), None)
        if not path:
            raise table.error(
                row, position, f", but there is no such file, from {folder.resolve()}."
            )
        pictures[row] = path
    return pictures


def image_names(table: Table, position: int) -> np.ndarray | None:
    """Their paths. Those that come with the images' bytes count only if they tell them apart."""
    column = table.columns[position]
    if is_text(column):
        return table.text(position)
    if not holds_pictures(column):
        return None
    paths = pc.struct_field(column, "path").to_pylist()
    return np.array(paths, dtype=object) if all(paths) and len({*paths}) == len(paths) else None
