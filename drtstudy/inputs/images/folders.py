"""Finds image files: in a folder for each class, or by the paths in a table."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.images.decoding import SUFFIXES
from drtstudy.inputs.limits import MAX_MEMBERS
from drtstudy.inputs.rows import POOL_WORDS, POOLS, Rows, with_test_pool
from drtstudy.messages import as_text, listed, quoted

if TYPE_CHECKING:
    from drtstudy.inputs.tables.table import Table


def image_files(folder: Path, origin: str) -> tuple[list[Path], list[str]]:
    """Every image below the folder, with 2.png before 10.png, and a note on the other files."""
    images: list[Path] = []
    strays: list[Path] = []
    for count, path in enumerate(_walk(folder, ())):
        if count == MAX_MEMBERS:
            raise InputError(f"{origin} holds more than {MAX_MEMBERS:,} files.")
        (images if path.suffix.lower() in SUFFIXES else strays).append(path)
    others = listed(path.relative_to(folder).as_posix() for path in strays)
    if not images:
        raise InputError(
            f"{origin} holds no images ({', '.join(sorted(SUFFIXES))})"
            + (f", only {others}." if strays else ".")
        )
    return images, [f"Left out as not images: {others}."] if strays else []


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir")


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link that leads back up
        return
    try:
        entries = sorted(folder.iterdir(), key=lambda path: (_natural(path.name), path.name))
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from None
    for path in (path for path in entries if not is_hidden(path.name)):
        yield from _walk(path, (*above, real)) if path.is_dir() else [path]


def _natural(name: str) -> list[str | int]:
    parts = re.split(r"([0-9]+)", as_text(name).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def class_folders(folder: Path, origin: str, group: str | None) -> Rows:
    """CLASS/IMAGE, or POOL/CLASS/IMAGE. Deeper folders belong to their class, and can be groups."""
    if group not in (None, "folder"):
        raise InputError(
            f"data.group is {quoted(group)}, but {origin} has no columns. Write `group: folder` "
            "for the folders inside each class, or list the images in a table."
        )
    images, notes = image_files(folder, origin)
    places = {path: [as_text(part) for part in path.relative_to(folder).parts] for path in images}
    while len({parts[0] for parts in places.values()}) == 1:  # a folder around it all
        if min(map(len, places.values())) < 3:
            break
        places = {path: parts[1:] for path, parts in places.items()}
    tops = {parts[0].casefold() for parts in places.values() if len(parts) > 1}
    divided = len(tops) > 1 and tops <= POOL_WORDS.keys()
    if loose := [path for path, parts in places.items() if len(parts) < 2 + divided]:
        if len(loose) == len(images):
            raise InputError(
                f"{origin} has no folder for each class. Sort the images into such folders, "
                "or list their paths and labels in a table."
            )
        names = listed(path.relative_to(folder).as_posix() for path in loose)
        notes.append(f"Left out for being in no class folder: {names}.")
    places = {path: parts for path, parts in places.items() if len(parts) >= 2 + divided}
    pools = None
    if divided:
        pools = np.array([POOLS.index(POOL_WORDS[p[0].casefold()]) for p in places.values()])
        pools = with_test_pool(pools, notes)
    labels = np.array([parts[divided] for parts in places.values()], dtype=object)
    nested = any(len(parts) > 2 + divided for parts in places.values())
    if nested and not group:
        notes.append(
            "Classes have folders inside. If the images of each belong together, "
            "set data.group to folder."
        )
    # A folder is the same group in every pool. An image outside such folders is a group alone.
    owners = (p[divided : 2 + divided] if len(p) > 2 + divided else p for p in places.values())
    groups = np.array(["/".join(parts) for parts in owners], dtype=object)
    paths = np.array(list(places), dtype=object)
    return Rows(
        origin, paths, labels, groups if group else None, pools, InputSchema(images=True), notes
    )


def image_column(table: "Table", name: str | None) -> int:
    """The column of that name, or else the only one of image paths."""
    if name and table.header and (position := table.find(name)) is not None:
        return position
    firsts = (Path(str(column[0].as_py())) for column in table.columns)
    found = [position for position, first in enumerate(firsts) if first.suffix.lower() in SUFFIXES]
    if len(found) != 1:
        wanted = f"the column {quoted(name)}" if name else "one column"
        raise InputError(f"{table.origin} needs {wanted} of image paths: the model takes images.")
    return found[0]


def listed_images(table: "Table", position: int, folder: Path) -> np.ndarray:
    """A relative path starts from `folder`. It may have been written on Windows."""
    paths = []
    for row, cell in enumerate(map(str, table.columns[position].to_pylist())):
        spellings = (folder / os.path.expanduser(t) for t in (cell, cell.replace("\\", "/")))  # noqa: PTH111
        if not (path := next(filter(os.path.isfile, spellings), None)):
            raise table.error(
                row, position, f", but there is no such file, from {folder.resolve()}."
            )
        paths.append(path)
    return np.array(paths, dtype=object)
