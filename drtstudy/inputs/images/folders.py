"""Finds image files, or text files, in a folder for each class."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.images.decoding import SUFFIXES
from drtstudy.inputs.limits import MAX_MEMBERS
from drtstudy.inputs.packed import reading
from drtstudy.inputs.rows import POOL_WORDS, POOLS, Rows, Unlabelled, with_test_pool
from drtstudy.messages import as_text, listed, natural_order, quoted
from drtstudy.settings.data import DataOptions

Places = dict[Path, list[str]]  # of each image: the folders that it lies in, and its name
_QUERIES = ("query", "queries", "probe")
UNLABELLED_FOLDERS = ("unlabelled", "unlabeled")
_POOL_FOLDERS = POOL_WORDS | dict.fromkeys((*_QUERIES, "gallery"), "test")


class FileKind(NamedTuple):
    noun: str
    suffixes: set[str]


IMAGES = FileKind("image", SUFFIXES)
TEXTS = FileKind("text", {".txt", ".text", ".md", ""})


def holds_texts(folder: Path) -> bool:
    """Any image outweighs them, since text files often describe images."""
    texts = False
    for path in itertools.islice(_walk(folder), MAX_MEMBERS):
        if path.suffix.lower() in SUFFIXES:
            return False
        texts |= path.suffix.lower() in TEXTS.suffixes
    return texts


def item_files(folder: Path, origin: str, kind: FileKind = IMAGES) -> tuple[list[Path], list[str]]:
    """Every such file below the folder, with 2.png before 10.png, and a note on the others."""
    items: list[Path] = []
    strays: list[Path] = []
    for count, path in enumerate(_walk(folder)):
        if count == MAX_MEMBERS:
            raise InputError(f"{origin} holds more than {MAX_MEMBERS:,} files.")
        (items if path.suffix.lower() in kind.suffixes else strays).append(path)
    others = listed(path.relative_to(folder).as_posix() for path in strays)
    if not items:
        raise InputError(
            f"{origin} holds no {kind.noun}s ({', '.join(sorted(kind.suffixes - {''}))})"
            + (f", only {others}." if strays else ".")
        )
    return items, [f"Left out as not {kind.noun}s: {others}."] if strays else []


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir")


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link that leads back up
        return
    with reading(folder):
        entries = [path for path in folder.iterdir() if not is_hidden(path.name)]
    for path in sorted(entries, key=lambda path: (natural_order(path.name), path.name)):
        yield from _walk(path, (*above, real)) if path.is_dir() else [path]


def class_folders(
    folder: Path, origin: str, options: DataOptions, kind: FileKind = IMAGES, unwrap: bool = True
) -> Rows:
    """CLASS/IMAGE, or POOL/CLASS/IMAGE. Deeper folders belong to their class, and can be groups.

    With `unwrap`, a lone folder around it all is not taken for a class.
    """
    rows = filed_rows(folder, origin, options, kind, unwrap)
    if options.labels:
        rows = with_given_labels(rows, options)
    known = rows.labels != ""
    if known.all():
        return rows
    if options.class_level > 1 and not known.any():
        raise InputError(
            f"data.class_level is {options.class_level}, but no {kind.noun} of {origin} lies that "
            "deep."
        )
    if not known.any():
        raise InputError(
            f"{origin} has no folder for each class. Sort the {kind.noun}s into such folders, or "
            "list them with their labels in a table. `drtstudy suggest` says which to label first."
        )
    paths = rows.take(~known).paths
    more = Unlabelled(paths, folder, folder_groups(paths, folder) if options.group else None)
    return dataclasses.replace(rows.take(known), unlabelled=more)


def filed_rows(
    folder: Path, origin: str, options: DataOptions, kind: FileKind, unwrap: bool = True
) -> Rows:
    """With an empty label for each file that is in no class's folder."""
    group = options.group
    level = options.class_level
    if group not in (None, "folder"):
        raise InputError(
            f"data.group is {quoted(group)}, but {origin} has no columns. Write `group: folder` "
            f"for the folders inside each class, or list the {kind.noun}s in a table."
        )
    images, notes = item_files(folder, origin, kind)
    places = {path: [as_text(part) for part in path.relative_to(folder).parts] for path in images}
    while unwrap and len({parts[0] for parts in places.values()}) == 1:
        if min(map(len, places.values())) < 2 + level:
            break
        places = {path: parts[1:] for path, parts in places.items()}
    unsorted = [path for path, parts in places.items() if _is_unsorted(parts)]
    places = {path: parts for path, parts in places.items() if not _is_unsorted(parts)}
    places, tops = _by_pool(places, notes)
    loose = [path for path, parts in places.items() if len(parts) <= level]
    places = {path: parts for path, parts in places.items() if len(parts) > level}
    if loose and places and not options.labels:
        names = listed(path.relative_to(folder).as_posix() for path in loose)
        notes.append(f"Without a label, for being in no class folder: {names}.")
    unsorted += [path for path in loose if _POOL_FOLDERS[tops.get(path, "train")] == "train"]
    labels = ["/".join(parts[:level]) for parts in places.values()]
    inner = {"/".join(parts[: level + 1]) for parts in places.values() if len(parts) > level + 1}
    if inner:
        notes.append(
            f"Classes have folders inside. The {len(set(labels)):,} outer ones, such as "
            f"{quoted(labels[0])}, are taken as the classes. If the {len(inner):,} inner ones, "
            f"such as {quoted(min(inner))}, are the classes, set data.class_level to {level + 1}."
        )
    # A folder is the same group in every pool. An image outside such folders is a group alone.
    groups = ["/".join(p[: level + 1]) if p[level + 1 :] else str(f) for f, p in places.items()]
    folders = folder_groups(unsorted, folder)
    groups += [own or str(path) for path, own in zip(unsorted, folders, strict=True)]
    paths = [*places, *unsorted]
    rows = Rows(
        origin,
        np.array(paths, dtype=object),
        np.array(labels + [""] * len(unsorted), dtype=object),
        np.array(groups, dtype=object) if group else None,
        intake=InputSchema(images=True, class_level=level),
        notes=notes,
        likely_groups=["folder"] if inner else [],
        names=np.array([as_text(p.relative_to(folder).as_posix()) for p in paths], dtype=object),
    )
    return _divided(rows, np.array([tops.get(path, "train") for path in paths])) if tops else rows


def with_given_labels(rows: Rows, options: DataOptions) -> Rows:
    """Those of any `data.labels`. A lone folder around all the files is then no class."""
    labels = rows.labels.copy()
    if len(set(labels)) == 1:
        labels[:] = ""
    if not options.labels:
        return dataclasses.replace(rows, labels=labels)
    from drtstudy.inputs.tables.sheets import label_files  # which needs pyarrow

    assert rows.names is not None
    notes = label_files(labels, rows.names, rows.origin, options)
    return dataclasses.replace(rows, labels=labels, notes=rows.notes + notes)


def folder_groups(paths: list[Path], top: Path) -> np.ndarray:
    """Of files without a class: the folder of each below `top`, or an empty name."""
    names = (as_text(path.relative_to(top).parent.name) for path in paths)
    return np.array(["" if n.casefold() in UNLABELLED_FOLDERS else n for n in names], dtype=object)


def _is_unsorted(parts: list[str]) -> bool:
    """In a folder for unlabelled files, at the top or in the training pool's."""
    folders = [part.casefold() for part in parts[:-1]]
    if folders and POOL_WORDS.get(folders[0]) == "train":
        del folders[0]
    return bool(folders) and folders[0] in UNLABELLED_FOLDERS


def _by_pool(places: Places, notes: list[str]) -> tuple[Places, dict[Path, str]]:
    """If the top folders are pools: the places within them, and each image's top folder."""
    tops = {parts[0].casefold() for parts in places.values() if len(parts) > 1}
    holding = {parts[0].casefold() for parts in places.values() if len(parts) > 2}
    named = tops & _POOL_FOLDERS.keys()
    if len(named) < 2 or (named != tops and len(named & holding) < 2):
        return places, {}
    top_of = {path: p[0].casefold() for path, p in places.items() if p[0].casefold() in named}
    others = sorted({parts[0] for path, parts in places.items() if path not in top_of})
    if others:
        notes.append(f"Left out for lying beside {listed(sorted(named))}: {listed(others)}.")
    return {path: places[path][1:] for path in top_of}, top_of


def _divided(rows: Rows, tops: np.ndarray) -> Rows:
    pools = with_test_pool(np.array([POOLS.index(_POOL_FOLDERS[top]) for top in tops]), rows.notes)
    queries = np.isin(tops, _QUERIES)
    tested = pools == POOLS.index("test")
    if not 0 < queries.sum() < tested.sum():
        return dataclasses.replace(rows, pools=pools)
    if not set(rows.labels[queries]) & set(rows.labels[tested & ~queries]):
        raise InputError(f"{rows.origin}: no class of its queries has a folder in its gallery.")
    return dataclasses.replace(rows, pools=pools, queries=queries)
