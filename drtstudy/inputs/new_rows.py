"""New data without labels, read as the study's own data was."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.inputs import input_type
from drtstudy.inputs.base import InputType, NewRows
from drtstudy.inputs.source import Source
from drtstudy.settings.data import DataOptions

log = logging.getLogger("drtstudy")

AS_FOUND = DataOptions()


@dataclass(frozen=True)
class RowReader:
    """What a model knows of the study's data, which its input type needs for new rows."""

    shape: Sequence[int]
    channels_last: bool
    intake: InputSchema
    # The categories that its model knows, as the preprocessor has them.
    levels: np.ndarray | None = field(default=None, compare=False, repr=False)

    @property
    def input_type(self) -> InputType:
        return input_type(self.intake.kind)

    def read(self, given: Any, options: DataOptions = AS_FOUND) -> NewRows:
        """A path, a DataFrame, an array, or a list of images. `options` say how to read a file."""
        if isinstance(given, str | os.PathLike):
            return self.input_type.read_new(Source.at(Path(given), options), self)
        if hasattr(given, "__len__") and getattr(given, "ndim", None) != 0 and not len(given):
            return NewRows(np.zeros((0, math.prod(self.shape))))
        return self.input_type.read_new(Source(given, "X", options, Path()), self)

    def rows(self, given: Any) -> np.ndarray:
        """The same for a caller in Python, who gets the notes as logged warnings."""
        found = self.read(given)
        for note in found.notes:
            log.warning("%s: %s", given if isinstance(given, str | os.PathLike) else "X", note)
        return found.x
