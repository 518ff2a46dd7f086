"""A study's rows without labels, which are read as a model of its other rows would read them."""

import os
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from drtstudy.data.dataset import Dataset, numbered
from drtstudy.data.inventory import content_keys
from drtstudy.data.keys import keys_of
from drtstudy.errors import InputError
from drtstudy.inputs.arrays.labelled import groups_of
from drtstudy.inputs.arrow import as_arrow_table
from drtstudy.inputs.backbones.features import cached_features, items_digest
from drtstudy.inputs.images.folders import (
    IMAGES,
    TEXTS,
    UNLABELLED_FOLDERS,
    folder_groups,
    item_files,
)
from drtstudy.inputs.new_rows import RowReader
from drtstudy.inputs.rows import Rows, Unlabelled
from drtstudy.inputs.source import Source
from drtstudy.settings.data import IN_MEMORY, NO_UNLABELLED, DataOptions, Objects
from drtstudy.settings.shared import MAX_UNLABELLED

MOST_UNREADABLE = 20  # rows. Each costs several readings to find
Part = tuple[np.ndarray, np.ndarray]  # rows, and the name of each one's group or an empty one


def with_unlabelled(
    data: Dataset, rows: Rows | None, options: DataOptions, base: Path, objects: Objects
) -> Dataset:
    """Those among the `rows` of the source itself, and those of `data.unlabelled`."""
    own = rows.unlabelled if rows else None
    if own:
        data = replace(data, waiting=_own_keys(own))
    if options.unlabelled == NO_UNLABELLED:
        return data
    parts: list[Part] = []
    notes = []
    if rows and own:
        errors: list[InputError] = []
        source = Source(own.given, rows.origin, options, own.base)
        parts += _readable(source, own.groups, data, errors)
        if errors:
            left_out = _count(source) - sum(len(x) for x, _ in parts)
            notes.append(f"Unlabelled rows left out as unreadable: {left_out:,}. {errors[0]}")
    given = _given(options, base, objects)
    if given:
        names = None if data.group_names is None else _groups(given, data)
        parts.append(_read(given, names, data))
    if given and rows:
        keys = _given_keys(given, rows, parts[-1][0])
        data = replace(
            data, waiting=keys if data.waiting is None else np.append(data.waiting, keys)
        )
    if not parts:
        return replace(data, notes=data.notes + notes)
    x, groups = map(np.concatenate, zip(*parts, strict=True))
    keys = content_keys(x, data.intake)
    kept = np.flatnonzero(has_content(x))
    if len(kept) > MAX_UNLABELLED:
        notes.append(f"Of {len(kept):,} unlabelled rows, {MAX_UNLABELLED:,} are drawn at random.")
        kept = np.sort(kept[np.argsort(keys[kept], kind="stable")[-MAX_UNLABELLED:]])
    if not len(kept):
        return replace(data, notes=data.notes + notes)
    more = _as_dataset(x[kept], _numbered_on(groups[kept], data), data)
    return replace(data, unlabelled=replace(more, keys=keys[kept]), notes=data.notes + notes)


def _own_keys(own: Unlabelled) -> np.ndarray:
    return own.given.keys if hasattr(own.given, "keys") else keys_of(own.given)


def _given_keys(source: Source, like: Rows, x: np.ndarray) -> np.ndarray:
    """Those that these rows would have in the source. `x` is what they were read as."""
    if source.folder and like.intake.images:
        return keys_of(item_files(source.folder, source.origin)[0])
    is_table = hasattr(source.given, "columns") or (source.path and not source.holds_images)
    if not (like.intake.table and is_table) or source.arrays:
        return keys_of(x)
    from drtstudy.inputs.tables.labelled import keyed_like  # which needs pyarrow

    try:
        table = source.table(like.intake.names, every_row=True, texts=like.intake.text)
    except InputError:  # such as a text on each line
        return keys_of(x)
    keys = keyed_like(table, like, source.options).keys
    assert keys is not None
    return keys


def _readable(
    source: Source, groups: np.ndarray | None, data: Dataset, errors: list[InputError]
) -> list[Part]:
    """By halving. A line of totals, say, has no label either, and never had to be a row."""
    try:
        return [_read(source, groups, data)]
    except InputError as error:
        count = _count(source)
        if count == 1 or len(errors) >= MOST_UNREADABLE:
            errors.append(error)
            return []
    first = np.arange(count) < count // 2
    parts = []
    for half in (first, ~first):
        own_groups = None if groups is None else groups[half]
        parts += _readable(_taken(source, half), own_groups, data, errors)
    return parts


def _count(source: Source) -> int:
    return len(getattr(source.given, "rows", source.given))


def _taken(source: Source, mask: np.ndarray) -> Source:
    given = source.given
    if isinstance(given, list):
        return replace(source, given=list(compress(given, mask)))
    return replace(source, given=given[mask] if isinstance(given, np.ndarray) else given.take(mask))


def _read(source: Source, groups: np.ndarray | None, data: Dataset) -> Part:
    reader = RowReader(data.shape, data.channels_last, data.intake)
    x = reader.input_type.read_new(source, reader).x
    if data.intake.backbone and x.dtype != object:
        raise InputError(f"{source.origin} holds numbers, but the backbone takes items.")
    return x, np.full(len(x), "") if groups is None else groups.astype(str)


def _given(options: DataOptions, base: Path, objects: Objects) -> Source | None:
    name = options.unlabelled
    if not name:
        return None
    if name in objects:
        source = Source(as_arrow_table(objects[name]), "data.unlabelled", options, base)
        if not len(source.given):
            return None
    elif name.startswith(IN_MEMORY):
        raise InputError("data.unlabelled was passed from Python, and must be passed again.")
    else:
        source = Source.at(base / os.path.expanduser(name), options, "data.unlabelled: ")  # noqa: PTH111
        if _is_read_already(source.given, base / os.path.expanduser(options.source)):  # noqa: PTH111
            return None
    return source


def _is_read_already(path: Path, labelled: Path) -> bool:
    if not (path.is_dir() and labelled.resolve() in path.resolve().parents):
        return False
    if path.name.casefold() not in UNLABELLED_FOLDERS:
        raise InputError(
            f"data.unlabelled: {path} lies inside data.source, where it counts as a class. Move "
            "it out, or call it `unlabelled`."
        )
    return True


def _groups(source: Source, data: Dataset) -> np.ndarray:
    """Without them, the rows of a held-out group could be trained on."""
    name = source.options.group or "groups"
    if source.folder and not data.intake.table:
        kind = TEXTS if data.intake.text else IMAGES
        return folder_groups(item_files(source.folder, source.origin, kind)[0], source.folder)
    if source.arrays and name in source.arrays.names:
        return groups_of(source.arrays, name, len(source.arrays.read(name).ravel()))
    is_table = not (source.arrays or source.holds_images) and data.intake.table
    table = source.table([name], every_row=True) if is_table else None
    position = table.find(name) if table else None
    if table is None or position is None:
        raise InputError(
            f"{source.origin} lacks `{name}`, by which the study keeps rows together. Add it, so "
            "that no row of a held-out group is trained on, or put these rows into data.source "
            "with empty labels."
        )
    return table.text(position)


def has_content(x: np.ndarray) -> np.ndarray:
    if x.dtype == object:
        return np.array([not isinstance(item, str) or item != "" for item in x[:, 0]], bool)
    return ~np.isnan(x).all(axis=1)


def _numbered_on(names: np.ndarray, data: Dataset) -> np.ndarray:
    """A group of the labelled rows keeps its number, and a row without a group is one itself."""
    first = int(data.groups.max()) + 1
    known = {
        str(name): n for n, name in enumerate([] if data.group_names is None else data.group_names)
    }
    if not data.intake.table:  # whose folders are called CLASS/FOLDER
        known = {name.rpartition("/")[2]: n for name, n in known.items()} | known
    distinct, places = numbered(names)
    numbers = np.array([known.get(name, first + n) for n, name in enumerate(distinct)])
    return np.where(names == "", first + len(distinct) + np.arange(len(names)), numbers[places])


def _as_dataset(x: np.ndarray, groups: np.ndarray, data: Dataset) -> Dataset:
    texts = x[:, 0] if data.intake.text else None
    identity = None
    if data.intake.backbone:
        x, identity = cached_features(data.intake.backbone, list(x[:, 0]))
    elif texts is not None:
        identity = items_digest(list(texts))
    labels = np.zeros(len(x), int)
    return Dataset(
        x, labels, [], groups, data.shape, intake=data.intake, identity=identity, items=texts
    )
