"""What an input type does for a study, for `init`, and for a saved model."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.rows import Rows, to_dataset
from drtstudy.inputs.source import Source
from drtstudy.settings.data import DataOptions

if TYPE_CHECKING:
    from drtstudy.inputs.new_rows import RowReader


@dataclass(frozen=True)
class NewRows:
    x: np.ndarray  # in the units of the study's data, or one column of texts or a backbone's images
    names: list[str] | None = None  # of image or text files
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()  # about cells that pandas may have changed on their way here

    @property
    def remarks(self) -> list[str]:
        remedy = "With pandas, read the file with dtype=str, keep_default_na=False."
        return [*(f"{doubt} {remedy}" for doubt in self.doubts), *self.notes]


class InputType(ABC):
    noun: str  # completes "the file is read as"
    options: tuple[str, ...] = ()  # the keys of `data` that tell it how to read
    fixed_width = False  # its models take only rows of numbers, which MLflow can then check

    @abstractmethod
    def accepts(self, source: Source) -> bool: ...

    @abstractmethod
    def read(self, source: Source, like: Rows | None) -> Rows:
        """A study's labelled rows, with its decisions in their `intake`.

        For a test file, `like` is the study's source, whose decisions hold for it too.

        The rows are not split yet, so decide only how they are written. What is learned from their
        values, such as a vocabulary or a scale, belongs in a stage, which sees no test row.
        """

    @abstractmethod
    def read_new(self, source: Source, model: "RowReader") -> NewRows:
        """Rows without labels, under the decisions in `model.intake`."""

    def dataset(self, rows: Rows, options: DataOptions, base: Path) -> Dataset:
        """Turns the rows into numbers, once any test file has joined them."""
        return to_dataset(rows)

    def source(self, given: Any, options: DataOptions) -> Source:
        """What a caller in Python passed to a model."""
        if isinstance(given, str | os.PathLike):
            return Source.at(Path(given), options)
        return Source(given, "X", options, Path())

    def contents(self, data: Dataset, options: DataOptions) -> str:
        """For `init`: completes "Read 150"."""
        if len(data.shape) == 1:
            return f"rows of {data.shape[0]:,} features"
        channels, height, width = data.shape
        return f"{'grey' if channels == 1 else 'colour'} images of {height}×{width} pixels"

    def details(self, schema: InputSchema) -> list[str]:
        """For `init`: further sentences on what was read."""
        return []

    def requirements(self, schema: InputSchema) -> list[str]:
        """The distributions that a model needs for new rows, besides torch and numpy."""
        return []

    def from_request(self, given: Any) -> Any:
        """What a served model was sent. Text in it must never be opened as a path."""
        if isinstance(given, str):
            raise InputError("The input is one text, but must be rows.")
        return given
