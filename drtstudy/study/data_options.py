"""Checks the `data` section as far as that can be done without reading the data."""

import dataclasses
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePath

from drtstudy.datasets import LOADERS, OPTIONS
from drtstudy.messages import did_you_mean
from drtstudy.settings.data import CHECKED_BY_CONTENT, IN_MEMORY, DataOptions
from drtstudy.settings.declare import build, settings_of
from drtstudy.study.document import Node
from drtstudy.study.keys import Given, gather
from drtstudy.study.overrides import apply_override
from drtstudy.study.values import read_value


def read_data_options(
    flags: Mapping[str, str], overrides: Iterable[str], keys: Collection[str] = ()
) -> DataOptions:
    """From the command line, where there is no study file. `keys` are the only ones allowed."""
    declared = settings_of(DataOptions, "data")
    nodes = {key: Node(value, "drtstudy", f"data.{key}") for key, value in flags.items()}
    root = Node({"data": Node(nodes, "drtstudy", "data")}, "drtstudy")
    for assignment in overrides:
        apply_override(root, assignment)
    given = gather(root, [f"data.{key}" for key in keys] or list(declared))
    values = {name: read_value(node, declared[name]) for name, node in given.items()}
    options = build(DataOptions, values, "data")
    if options.source in LOADERS and Path(options.source).exists():
        options = dataclasses.replace(options, source=f"./{options.source}")
    check_data_options(options, given, Path())
    return options


def check_data_options(data: DataOptions, given: Given, folder: Path) -> None:
    source = given.get("data.source")
    if data.source in LOADERS:
        if data.group:
            raise given["data.group"].error(f"is set, but {data.source} has no groups.")
        for key in CHECKED_BY_CONTENT:
            node = given.get(f"data.{key}")
            if node and key not in ("unlabelled", *OPTIONS.get(data.source, ())):
                raise node.error(f"is for your own data, but {data.source} is built in.")
    elif source and _is_unknown_word(data.source, folder):
        raise source.error(
            f"is {source.describe()}, which is neither a built-in data set nor a file or "
            f"folder. {did_you_mean(data.source, LOADERS)}"
        )
    if len(data.image_size) > 2:
        raise given["data.image_size"].error("must be [height, width], or one side of a square.")
    for key in ("data.backbone_revision", "data.text_prefix"):
        if key in given and not data.backbone:
            raise given[key].error("would have no effect without data.backbone.")
    if data.backbone and "data.colour" in given:
        raise given["data.colour"].error("would have no effect: a backbone takes colour images.")
    if data.text and data.image:
        raise given["data.text"].error(
            "cannot go with data.image. A study learns from one of them."
        )


def _is_unknown_word(source: str, folder: Path) -> bool:
    """Unlike a path, which need not exist until the study runs."""
    exists = os.path.exists(folder / source)  # noqa: PTH110 (it takes any name)
    return not exists and not re.search(r"[./\\:]", source)


def name_of(source: str) -> str:
    """birds, for data/birds.csv.gz."""
    path = PurePath(re.sub(r"(?i)(\.tar)?\.(gz|bz2|xz)$", "", source.removeprefix(IN_MEMORY)))
    return path.stem if path.stem not in ("", "..") else "data"
