"""How a study's data is read, divided and measured. Each of these takes one value."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, TypeAlias

from drtstudy.settings.declare import setting

IN_MEMORY = "python:"  # starts the source of data that was passed as an object
Objects: TypeAlias = Mapping[str, object]  # data from Python, by the text that stands for each
NO_UNLABELLED = "none"
NO_OBJECTS: Objects = MappingProxyType({})
# They only say how to read the rows, and a change to those shows in the data's fingerprint.
CHECKED_BY_CONTENT = (
    *("label", "test", "split_column", "ignore", "keep", "categorical", "missing", "header"),
    *("separator", "decimal", "encoding", "sheet", "array", "image", "image_size", "colour"),
    *("backbone", "backbone_revision", "class_level", "text", "text_prefix", "unlabelled"),
    "labels",
)


FOR_TABLE_FILES = ("header", "separator", "decimal", "encoding", "sheet")
FOR_NEW_FILES = (*FOR_TABLE_FILES, "array")


@dataclass(frozen=True)
class DataOptions:
    source: str = setting(
        None,
        doc="Required: a built-in name, or the path of a table, an array file, or a folder or "
        "archive of images or texts, relative to the study file.",
    )
    split_by: Literal["auto", "row", "class"] = setting(
        "auto",
        doc="With `class`, held-out classes are never trained on. `auto` is `class` when there is "
        "a pairs file or a query folder of new classes, else `row`.",
    )
    group: str | None = setting(
        None,
        doc="The column or array that says which rows belong together. For a folder of images or "
        "texts, `folder` means the folders inside each class.",
    )
    duplicates: Literal["together", "independent"] = setting(
        "together",
        doc="`together` keeps the copies and near-copies of a row in one pool and one fold.",
    )
    pairs: str | None = setting(None, doc="A pairs file with folds, or `view2` for LFW's.")
    validation_fraction: float = setting(
        0.2, above=0, at_most=0.9, doc="Share of the data in the validation pool. Unused with `cv`."
    )
    test_fraction: float = setting(
        0.2,
        above=0,
        at_most=0.9,
        doc="Share of the data in the test pool. Unused when the splits are predefined.",
    )
    label: str | None = setting(
        None,
        doc="The column or array of classes. A column goes by its name, its number from 1, `first` "
        "or `last`. By default, the one that is named like a label or alone looks like one.",
    )
    test: str | None = setting(None, doc="A second file or folder, which is the test pool.")
    unlabelled: str | None = setting(
        None,
        doc="A file or folder of [rows without labels](unlabelled.md), besides those of `source` "
        "whose label is empty. With `none`, even those are left out.",
    )
    labels: str | None = setting(
        None,
        doc="A table that [`suggest` or `audit`](labelling.md) wrote, or a folder of such tables. "
        "Their labels fill in or replace those of `source`.",
    )
    test_on: Literal["random", "any"] = setting(
        "random",
        doc="With `random`, any labelled rows that `suggest` drew at random are the test pool, "
        "whatever `splits` says. With `any`, they are divided like the other rows.",
    )
    in_report: bool = setting(
        True,
        doc="Whether the report shows some of the rows themselves: the pick's mistakes, their "
        "nearest examples, and attacked images.",
    )
    split_column: str | None = setting(
        None, doc="The column that puts each row in `train`, `test` or perhaps `validation`."
    )
    ignore: list[str] = setting([], doc="Columns that are not features.")
    keep: list[str] = setting([], doc="Columns that are features, though they look like ids.")
    categorical: list[str] = setting([], doc="Columns whose numbers are codes, not quantities.")
    missing: list[str] = setting([], doc="More texts for a missing value, such as `-999`.")
    header: int | Literal["auto", "none"] = setting(
        "auto", at_least=1, at_most=10_000, doc="The row that names a table's columns."
    )
    separator: Literal["auto", "comma", "semicolon", "tab", "pipe", "space"] = setting(
        "auto", doc="The character between the cells of a text file."
    )
    decimal: Literal["auto", "point", "comma"] = setting(
        "auto", doc="Settles what `1.234` and `1,234` mean, where no other number does."
    )
    encoding: str = setting("auto", doc="A text file's encoding, such as `cp1250`.")
    sheet: str | None = setting(None, doc="The sheet to read from a workbook.")
    array: str | None = setting(None, doc="The array of rows in an `.npz` or `.mat` file.")
    image: str | None = setting(None, doc="A table's column of image paths, relative to it.")
    image_size: list[int] = setting(
        [],
        at_least=1,
        at_most=4096,
        doc="`[height, width]`, or one side of a square. By default the images' median size, "
        "scaled down to at most 64 pixels a side, or else a backbone's own size.",
    )
    colour: Literal["auto", "grey", "rgb"] = setting(
        "auto", doc="How images are read. `auto` is `grey` if all of them are."
    )
    backbone: str | None = setting(
        None,
        doc="A Hugging Face model, by name or folder, whose features replace the images or texts.",
    )
    backbone_revision: str | None = setting(
        None, doc="The backbone's commit, tag or branch. By default, the newest."
    )
    class_level: int = setting(
        1,
        at_least=1,
        at_most=16,
        doc="How deep the class folders lie. It is 2 for `ALPHABET/CHARACTER/IMAGE`.",
    )
    text: str | None = setting(
        None, doc="A table's column of free text. It goes through the backbone, or else TF-IDF."
    )
    text_prefix: str = setting(
        "auto", doc="What a backbone gets before each text. `auto` is its own, and `none` nothing."
    )

    @property
    def by_class(self) -> bool:
        return self.split_by == "class" or self.pairs is not None


@dataclass(frozen=True)
class ProtocolOptions:
    splits: int | Literal["auto", "predefined"] = setting(
        "auto",
        at_least=1,
        at_most=1000,
        doc="The number of random splits, each with its own search. With a pairs file, the number "
        "of its folds to use. `predefined` takes the data's own test set or folds. `auto` "
        "does so if there are any, and is otherwise 1.",
    )
    validation: Literal["holdout", "cv"] = setting(
        "holdout",
        doc="Settings are chosen on a validation pool, or on folds of the training sample.",
    )
    folds: int = setting(3, at_least=2, at_most=100, doc="The number of folds under `cv`.")
    partition: bool = setting(
        False,
        doc="Whether the splits take turns, so that with a `test_fraction` of 1/n every n of them "
        "test each row once. Otherwise each draws its test pool afresh. It needs `split_by: row`.",
    )
    portfolio: Literal["table", "features", "pixels", "none"] = setting(
        "none",
        doc="Each search begins with settings that did well on other data of this kind, with few "
        "labels. With `none` it begins with the declared defaults, and then with random settings.",
    )


@dataclass(frozen=True)
class MeasureOptions:
    pairs: int = setting(
        6000,
        at_least=4,
        at_most=10**6,
        doc="Most pairs drawn from a pool, half of them same-class.",
    )
    far: float = setting(
        0.01, above=0, at_most=1, doc="The false accept rate of `tar_at_far` and `open_set_rate`."
    )
    ways: int = setting(5, at_least=2, at_most=10_000, doc="N: the classes of each episode.")
    shots: int = setting(1, at_least=1, at_most=1000, doc="K: the examples of each of them.")
    episodes: int = setting(200, at_least=1, at_most=100_000, doc="Episodes drawn from each pool.")
    kappa: int = setting(
        7, at_least=1, doc="Neighbours per row for the distortion and the DRT paper's γ."
    )
    rows: int = setting(
        4000,
        at_least=2,
        doc="Most rows of a pool that the hinge losses, the distortion and δ look at.",
    )
