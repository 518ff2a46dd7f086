"""A user's `.npz` file as a data set, in one call."""

from pathlib import Path

from drtstudy.data.dataset import Dataset
from drtstudy.inputs.arrays.files import MAX_UNPACKED_GIB, open_arrays
from drtstudy.inputs.arrays.labelled import array_rows
from drtstudy.inputs.own import existing
from drtstudy.inputs.rows import to_dataset
from drtstudy.settings.data import DataOptions


def read_npz(path: Path, group: str | None = None) -> Dataset:
    """`group` names an array of groups; that name with `_test` holds those of the test rows."""
    arrays = open_arrays(existing(path, "data.source: "), MAX_UNPACKED_GIB)
    return to_dataset(array_rows(arrays, DataOptions(str(path), group=group)))
