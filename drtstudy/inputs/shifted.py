"""A further test set, read as the study's data was and brought to its layout and classes."""

import dataclasses
from pathlib import Path

import numpy as np

from drtstudy.data.copies import repeats_by_nature, row_digests
from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.data.input_space import InputSpace, pixel_range
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.datasets import LOADERS
from drtstudy.errors import InputError
from drtstudy.inputs import input_type
from drtstudy.inputs.arrays.reader import flat_rows
from drtstudy.inputs.images.decoding import to_grey
from drtstudy.inputs.new_rows import RowReader
from drtstudy.inputs.rows import Rows, to_dataset
from drtstudy.inputs.source import Source
from drtstudy.inputs.sources import as_dataset, built_in, opened, read_rows
from drtstudy.messages import listed
from drtstudy.settings.data import DataOptions, Objects

OTHER_SCALE = 20  # pixels whose range is this many times the study's, or its part, are another kind


def load_shifted(
    key: str, name: str, options: DataOptions, own: SplitDataset, base: Path, objects: Objects
) -> Dataset:
    """`name` is the value of the study's `key`, which ends in `data` or `validation`.

    Of a source with a test set of its own, `data` takes that set, and `validation` the rest.
    """
    if name in LOADERS:
        origin, found = f"{key}: {name}", built_in(name, _pinned(options, own.data), base)
    else:
        origin, found = _read(key, name, options, own, base, objects)
    if found.intake.text != own.data.intake.text:
        raise InputError(f"{origin} and the study's data must both hold texts, or neither.")
    rows, first = np.arange(len(found.x)), len(found.x) - found.test_rows
    if found.test_rows:
        rows = rows[:first] if key.endswith(".validation") else rows[first:]
    notes = list(found.notes)
    rows, labels, classes = _with_known_classes(origin, found, rows, own, notes)
    x = _laid_out(origin, found, rows, own, name in LOADERS, notes)
    new = _new_rows(x, own, notes)
    x, rows, labels = x[new], rows[new], labels[new]
    given, known = (part[:, own.data.intake.categorical].astype(float) for part in (x, own.data.x))
    if unknown := int((~np.isin(given, known) & ~np.isnan(given)).any(axis=1).sum()):
        notes.append(
            f"Rows with a category that the study's data lacks: {unknown:,} of {len(x):,}."
        )
    if key.endswith(".validation"):
        tested = own.data.x[np.unique(np.concatenate([split.test for split in own.splits]))]
        if (repeats := int(np.isin(_digests(x), _digests(tested)).sum())) > len(x) / 2:
            raise InputError(
                f"{origin} has {repeats:,} of its {len(x):,} rows in the study's test pool, but "
                "test rows must not choose settings. Give a file of other rows."
            )
        notes += [f"Rows that are also in a test pool: {repeats:,} of {len(x):,}."] * (repeats > 0)
    groups = own.data.groups.max() + 1 + found.groups[rows]
    notes = [f"In {key}: {note}" for note in notes]
    data = Dataset(x, labels, classes, groups, own.data.shape, notes=notes, identity=found.identity)
    return dataclasses.replace(data, items=None if found.items is None else found.items[rows])


def _new_rows(x: np.ndarray, own: SplitDataset, notes: list[str]) -> np.ndarray:
    """Marks the rows that are no copies of a row that some split trains on."""
    trained = np.unique(np.concatenate([split.train for split in own.splits]))
    if own.copies:
        trained = trained[~repeats_by_nature(own.data, trained)]
    repeats = np.isin(_digests(x), _digests(own.data.x[trained]))
    left_out = own.copies and not repeats.all()  # or else the set is meant to be those rows
    if repeats.any():
        fate = ", and so are left out" if left_out else ""
        count = f"{repeats.sum():,} of {len(x):,}"
        notes.append(f"Rows that are also in the training pool{fate}: {count}.")
    return ~repeats if left_out else np.ones(len(x), dtype=bool)


def _pinned(options: DataOptions, data: Dataset) -> DataOptions:
    revision = data.intake.backbone.revision if data.intake.backbone else None
    return dataclasses.replace(options, backbone_revision=revision)


def _digests(x: np.ndarray) -> np.ndarray:
    """By value, whatever the number type."""
    if x.dtype == object:
        return row_digests(x)
    blocks = (x[start : start + 1024].astype(np.float32) for start in range(0, len(x), 1024))
    return np.concatenate([row_digests(block) for block in blocks])


def _read(
    key: str, name: str, options: DataOptions, own: SplitDataset, base: Path, objects: Objects
) -> tuple[str, Dataset]:
    data, (reader, source) = own.data, opened(key, name, options, base, objects)
    if data.intake.table:
        like = read_rows(options, base, objects)
    else:
        like = Rows(options.source, data.x, data.labels, intake=data.intake)
    try:
        rows = reader.read(source, like)
        if rows.intake.text:
            return f"{key}: {rows.origin}", as_dataset(rows, _pinned(options, data), base)
        if rows.intake.images:
            return f"{key}: {rows.origin}", _decoded(rows, own, options, base)
    except InputError as error:
        raise InputError(f"{key}: {str(error).removeprefix(key).lstrip(': ')}") from None
    if data.intake.categorical and not rows.intake.table:
        raise InputError(f"{key}: {rows.origin} holds arrays, but {like.origin} has categories.")
    return f"{key}: {rows.origin}", to_dataset(rows)


def _decoded(rows: Rows, own: SplitDataset, options: DataOptions, base: Path) -> Dataset:
    """At the study's size and in its colours, or as its backbone's features."""
    data = own.data
    if not data.images:
        raise InputError(f"{rows.origin} holds images, but the study's data is rows of features.")
    if data.intake.backbone:
        return as_dataset(rows, _pinned(options, data), base)
    reader = RowReader(data.shape, False, data.intake)
    x = input_type("images").read_new(Source(rows.paths, rows.origin, options, base), reader).x
    return dataclasses.replace(to_dataset(dataclasses.replace(rows, x=x)), shape=data.shape)


def _with_known_classes(
    origin: str, found: Dataset, rows: np.ndarray, own: SplitDataset, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The rows to score, and their places among the classes, which start with the study's."""
    known = own.data.classes
    classes = list(dict.fromkeys([*known, *found.classes]))
    place = {name: number for number, name in enumerate(classes)}
    labels = np.array([place[name] for name in found.classes])[found.labels[rows]]
    if own.unseen_classes:  # its rows are matched with each other
        if (counts := np.bincount(labels)).max() < 2 or np.count_nonzero(counts) < 2:
            raise InputError(
                f"{origin} needs two classes, and two rows of one class, since under split_by: "
                "class its rows are matched with each other."
            )
        if seen := np.intersect1d(labels, own.data.labels[own.splits[0].train]).size:
            notes.append(f"Classes that are also in the training pool: {seen:,}.")
        return rows, labels, classes
    strange = [classes[label] for label in np.unique(labels) if label >= len(known)]
    if not (kept := labels < len(known)).any():
        raise InputError(
            f"{origin} has no class that the study knows. It has {listed(strange)}, and the study "
            f"has {listed(known)}."
        )
    if strange:
        notes.append(
            f"Rows left out, since the study lacks their class: {(~kept).sum():,}, of "
            f"{listed(strange)}."
        )
    return rows[kept], labels[kept], known


def _laid_out(
    origin: str,
    found: Dataset,
    rows: np.ndarray,
    own: SplitDataset,
    is_built_in: bool,
    notes: list[str],
) -> np.ndarray:
    data, x = own.data, found.x[rows]
    if len(data.shape) == 1 or len(found.shape) == 1:
        if len(found.shape) > 1 or found.x.shape[1] != data.x.shape[1]:
            raise InputError(f"{origin} has {_layout(found)}, but the study has {_layout(data)}.")
        if len(data.shape) == 1:
            return x
        x = flat_rows(origin, x, RowReader(data.shape, data.channels_last, data.intake))
        found, rows = from_arrays(x.reshape(-1, *data.shape), found.labels[rows]), np.arange(len(x))
    x = _on_scale(origin, x, pixel_range(found, rows), own.space(0), is_built_in, notes)
    if found.shape == data.shape:
        return x
    from skimage.transform import resize

    images, (channels, *sides) = x.reshape(-1, *found.shape).astype(np.float32), data.shape
    if (found.shape[0], channels) == (3, 1):
        images = to_grey(images * (fine := 1024 / np.ptp(images))) / fine  # which rounds
    elif found.shape[0] not in (1, channels):
        raise InputError(f"{origin} has {_layout(found)}, but the study has {_layout(data)}.")
    notes.append(f"Its {_layout(found)} are resized to {_layout(data)}.")
    planes = [resize(plane, sides, order=1, mode="edge") for image in images for plane in image]
    images = np.reshape(planes, (len(x), -1, *sides))
    # Rounded, so that another machine's last digits do not change the fingerprint.
    step = (own.space(0).high - own.space(0).low) / 255 or 1
    return (np.broadcast_to(images, (len(x), *data.shape)) / step).round().reshape(
        len(x), -1
    ) * step


def _on_scale(
    origin: str,
    x: np.ndarray,
    theirs: tuple[float, float, float],
    ours: InputSpace,
    is_built_in: bool,
    notes: list[str],
) -> np.ndarray:
    """A user's own numbers are kept, since darker images may be the very shift under test."""
    low, high, _ = theirs
    ratio = (high - low) / (ours.high - ours.low or 1)
    ranges = f"from {low:.3g} to {high:.3g}", f"from {ours.low:.3g} to {ours.high:.3g}"
    if is_built_in and ranges[0] != ranges[1]:
        notes.append("Its pixels, {}, are rescaled to run {}.".format(*ranges))
        return ours.low + (x - low) / ratio
    if not 1 / OTHER_SCALE < ratio < OTHER_SCALE:
        raise InputError(
            "{} has pixels {}, but the study's run {}. Save it on that scale.".format(
                origin, *ranges
            )
        )
    if max(abs(low - ours.low), abs(high - ours.high)) > 0.4 * (ours.high - ours.low):
        notes.append(
            "Its pixels run {}, and the study's {}. They are not rescaled.".format(*ranges)
        )
    return x


def _layout(data: Dataset) -> str:
    if len(data.shape) == 1:
        return f"rows of {data.shape[0]:,} features"
    return f"images of {'×'.join(map(str, data.shape[data.shape[0] == 1 :]))} pixels"
