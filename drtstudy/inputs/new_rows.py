"""New data without labels, read as the study's own data was."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs import input_type
from drtstudy.inputs.arrow import as_arrow_table
from drtstudy.inputs.base import InputType, NewRows
from drtstudy.messages import listed, quoted
from drtstudy.settings.data import DataOptions

log = logging.getLogger("drtstudy")

AS_FOUND = DataOptions()
MANY_ROWS = 20  # a column that is empty in so many is no accident


@dataclass(frozen=True)
class RowReader:
    """What a model knows of the study's data, which its input type needs for new rows."""

    shape: Sequence[int]
    channels_last: bool
    intake: InputSchema
    # The categories that its model knows, as its stage `Encode` has them.
    levels: np.ndarray | None = field(default=None, compare=False, repr=False)

    @property
    def input_type(self) -> InputType:
        return input_type(self.intake.kind)

    def read(self, given: Any, options: DataOptions = AS_FOUND) -> NewRows:
        """A path, a DataFrame, an array, or a list of images. `options` say how to read a file."""
        source = self.input_type.source(as_arrow_table(given), options)
        given = source.given
        if hasattr(given, "__len__") and getattr(given, "ndim", None) != 0 and not len(given):
            return NewRows(np.zeros((0, math.prod(self.shape))))
        found = self.input_type.read_new(source, self)
        return replace(found, notes=[*found.notes, *self._gaps(source.origin, found.x)])

    def _gaps(self, origin: str, x: np.ndarray) -> list[str]:
        """A model fills each with a training mean, so its answers would change unseen."""
        if x.dtype.kind != "f" or not (gaps := np.isnan(x).sum(axis=0)).any():
            return []
        names = self.intake.names or [str(place + 1) for place in range(len(gaps))]
        empty = np.setdiff1d(np.flatnonzero(gaps == len(x)), self.intake.mostly_empty)
        if len(x) >= MANY_ROWS and len(empty):
            raise InputError(
                f"{origin}: column {listed(names[place] for place in empty)} is empty in all "
                f"{len(x):,} rows, but the model was trained on its values. Fill it in, or train "
                "a model without it."
            )
        gaps[self.intake.categorical] = 0  # there, a gap is a category like any other
        counts = [f"{gaps[place]:,} in {quoted(names[place])}" for place in np.flatnonzero(gaps)]
        note = f"Missing values, filled with the training mean: {listed(counts, quote=False)}."
        return [note] * bool(counts)

    def rows(self, given: Any) -> np.ndarray:
        return self.read_and_warn(given).x

    def read_and_warn(self, given: Any) -> NewRows:
        """The same for a caller in Python, who gets the notes as logged warnings."""
        found = self.read(given)
        for note in found.remarks:
            log.warning("%s: %s", self.input_type.source(given, AS_FOUND).origin, note)
        return found
