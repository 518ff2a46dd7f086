"""From a study's `data` section to its data set."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.datasets import LOADERS
from drtstudy.errors import InputError
from drtstudy.inputs import INPUT_TYPES, input_type
from drtstudy.inputs.base import InputType
from drtstudy.inputs.objects import object_source
from drtstudy.inputs.rows import POOLS, Rows, with_test
from drtstudy.inputs.source import Source
from drtstudy.inputs.unlabelled import with_unlabelled
from drtstudy.settings.data import (
    CHECKED_BY_CONTENT,
    IN_MEMORY,
    NO_OBJECTS,
    DataOptions,
    Objects,
)


def load_source(options: DataOptions, base: Path, objects: Objects = NO_OBJECTS) -> Dataset:
    """A built-in data set by name, or the user's own, whose paths are relative to `base`."""
    if options.source in LOADERS:
        return with_unlabelled(
            built_in(options.source, options, base), None, options, base, objects
        )
    rows = read_rows(options, base, objects)
    return with_unlabelled(as_dataset(rows, options, base), rows, options, base, objects)


def built_in(name: str, options: DataOptions, base: Path) -> Dataset:
    if (data := LOADERS[name]()).numeric:
        return data
    held_out = [data.validation_rows, data.test_rows]
    pools = np.repeat(range(len(POOLS)), [len(data.x) - sum(held_out), *held_out])
    rows = Rows(name, data.x[:, 0], np.array(data.classes)[data.labels], None, pools, data.intake)
    return replace(as_dataset(rows, options, base), new_classes=data.new_classes)


def read_rows(options: DataOptions, base: Path, objects: Objects = NO_OBJECTS) -> Rows:
    reader, source = opened("data.source", options.source, options, base, objects)
    rows = reader.read(source, None).keyed()
    # The two input types differ where a table lists images or texts.
    used = {"test", "unlabelled", *reader.options, *input_type(rows.intake.kind).options}
    for key in CHECKED_BY_CONTENT:
        if key not in used and getattr(options, key) != getattr(DataOptions(), key):
            raise InputError(
                f"data.{key} is set, but does not apply: {rows.origin} is read as {reader.noun}."
            )
    if not options.test:
        return rows
    reader, test = opened("data.test", options.test, options, base, objects)
    return with_test(rows, reader.read(test, rows))


def as_dataset(rows: Rows, options: DataOptions, base: Path) -> Dataset:
    return input_type(rows.intake.kind).dataset(rows, options, base)


def opened(
    key: str, name: str, options: DataOptions, base: Path, objects: Objects
) -> tuple[InputType, Source]:
    """`name` is the value of the study's `key`."""
    if options.labels:
        options = replace(options, labels=str(base / Path(options.labels).expanduser()))
    if name in objects:
        source = object_source(objects[name], key, options, base)
    elif name.startswith(IN_MEMORY):
        raise InputError(f"{key} was passed from Python, and must be passed again.")
    else:
        source = Source.at(base / os.path.expanduser(name), options, f"{key}: ")  # noqa: PTH111
    return next(each for each in map(input_type, INPUT_TYPES) if each.accepts(source)), source
