"""From a study's `data` section to its data set and splits."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from drtstudy.data.copies import Copies
from drtstudy.data.dataset import Dataset
from drtstudy.data.split_dataset import SplitDataset, make_splits
from drtstudy.datasets import LOADERS, lfw
from drtstudy.datasets.downloads import cached_file
from drtstudy.errors import InputError
from drtstudy.inputs import INPUT_TYPES, input_type
from drtstudy.inputs.base import InputType
from drtstudy.inputs.objects import object_source
from drtstudy.inputs.pairs import read_pairs
from drtstudy.inputs.rows import POOLS, Rows, with_test
from drtstudy.inputs.source import Source
from drtstudy.settings.data import CHECKED_BY_CONTENT, IN_MEMORY, DataOptions, MeasureOptions
from drtstudy.study.objects import NONE, Objects
from drtstudy.study.plan import DatasetPlan


def settled(plan: DatasetPlan, data: Dataset) -> DatasetPlan:
    """With what `split_by: auto` means for this data, where the options alone do not tell."""
    if plan.data.split_by != "auto" or not data.seeks_new_classes:
        return plan
    return replace(plan, data=replace(plan.data, split_by="class"))


def divided(
    data: Dataset,
    plan: DatasetPlan,
    base: Path,
    measures: MeasureOptions,
    seed: int,
    copies: Copies | None = None,
) -> SplitDataset:
    plan, folds = settled(plan, data), []
    if pairs := plan.data.pairs:
        path = cached_file(*lfw.VIEW_2) if pairs == "view2" else base / Path(pairs).expanduser()
        folds = read_pairs(path, data)
    return make_splits(data, plan.data, plan.protocol, measures, seed, folds, copies)


def load_source(options: DataOptions, base: Path, objects: Objects = NONE) -> Dataset:
    """A built-in data set by name, or the user's own, whose paths are relative to `base`."""
    if options.source in LOADERS:
        return built_in(options.source, options, base)
    return as_dataset(read_rows(options, base, objects), options, base)


def built_in(name: str, options: DataOptions, base: Path) -> Dataset:
    if (data := LOADERS[name]()).numeric:
        return data
    held_out = [data.validation_rows, data.test_rows]
    pools = np.repeat(range(len(POOLS)), [len(data.x) - sum(held_out), *held_out])
    rows = Rows(name, data.x[:, 0], np.array(data.classes)[data.labels], None, pools, data.intake)
    return replace(as_dataset(rows, options, base), new_classes=data.new_classes)


def read_rows(options: DataOptions, base: Path, objects: Objects = NONE) -> Rows:
    reader, source = opened("data.source", options.source, options, base, objects)
    rows = reader.read(source, None)
    # The two input types differ where a table lists images or texts.
    used = {"test", *reader.options, *input_type(rows.intake.kind).options}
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
    if name in objects:
        source = object_source(objects[name], key, options, base)
    elif name.startswith(IN_MEMORY):
        raise InputError(f"{key} was passed from Python, and must be passed again.")
    else:
        source = Source.at(base / os.path.expanduser(name), options, f"{key}: ")  # noqa: PTH111
    return next(each for each in map(input_type, INPUT_TYPES) if each.accepts(source)), source
