"""A file, a folder or a Python object, opened in whichever way an input type asks."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.arrays.files import Arrays, holds_arrays, open_arrays
from drtstudy.inputs.arrays.idx import idx_arrays
from drtstudy.inputs.arrays.libsvm import is_libsvm
from drtstudy.inputs.images.decoding import SUFFIXES
from drtstudy.settings.data import DataOptions

if TYPE_CHECKING:
    from drtstudy.inputs.tables.table import Table


@dataclass(frozen=True)
class Source:
    given: Any
    origin: str  # what messages call it
    options: DataOptions
    base: Path  # where the paths that it lists start

    @classmethod
    def at(cls, path: Path, options: DataOptions, setting: str = "") -> "Source":
        if not os.path.exists(path):  # noqa: PTH110 (it takes any name)
            raise InputError(f"{setting}there is no file or folder {os.path.abspath(path)}.")  # noqa: PTH100
        return cls(path, str(path), options, path.parent)

    @property
    def path(self) -> Path | None:
        return self.given if isinstance(self.given, Path) else None

    @cached_property
    def arrays(self) -> Arrays | None:
        if self.path:
            return open_arrays(self.path) if holds_arrays(self.path) else idx_arrays(self.path)
        return self.given if isinstance(self.given, Arrays) else None

    @cached_property
    def libsvm(self) -> Path | None:
        found = self.path and not self.arrays and not self.holds_images and is_libsvm(self.path)
        return self.path if found else None

    @cached_property
    def folder(self) -> Path | None:
        """The folder itself, or an archive's content."""
        if not self.path or self.arrays:
            return None
        from drtstudy.inputs.images.archives import ENDINGS, unpacked

        if self.path.is_dir():
            return self.path
        return unpacked(self.path) if self.path.name.lower().endswith(ENDINGS) else None

    @property
    def holds_images(self) -> bool:
        return bool(
            self.folder or (self.path and not self.arrays and self.path.suffix.lower() in SUFFIXES)
        )

    def table(
        self, names: Collection[str] = (), every_row: bool = False, texts: bool = False
    ) -> "Table":
        """From a file, or from whatever makes a DataFrame: records, a dict of columns, an array.

        The arguments are those of `TableHints`.
        """
        import pandas as pd
        import pyarrow as pa

        from drtstudy.inputs.tables.files import read_table
        from drtstudy.inputs.tables.frames import from_arrow, from_frame
        from drtstudy.inputs.tables.layout import TableHints
        from drtstudy.inputs.tables.table import Table

        given = self.given
        options = self.options
        if isinstance(given, Table):
            return given
        if self.path:
            expected = TableHints(options.header, names, options.missing, every_row, texts)
            return read_table(self.path, options, expected)
        if isinstance(given, pa.Table):
            return from_arrow(self.origin, given)
        try:
            if isinstance(given, dict) and not any(map(np.ndim, given.values())):
                given = [{name: np.asarray(value).item() for name, value in given.items()}]
            frame = pd.DataFrame(given)
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.origin} is not a table ({error}).") from None
        table = from_frame(self.origin, frame)
        return table if hasattr(given, "columns") else replace(table, from_zero=False)


def as_array(given: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(given.toarray() if hasattr(given, "toarray") else given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not an array ({error}).") from None
