"""Opens a table, whatever its format."""

from collections.abc import Collection
from pathlib import Path

from drtstudy.errors import InputError
from drtstudy.inputs.tables.delimited import read_delimited
from drtstudy.inputs.tables.layout import Expectation
from drtstudy.inputs.tables.table import Table
from drtstudy.settings.data import DataOptions

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def read_table(
    path: Path, options: DataOptions, names: Collection[str] = (), every_row: bool = False
) -> Table:
    """`names` are columns that it should have. Its first bytes count for more than its suffix."""
    expected = Expectation(options.header, names, options.missing, every_row)
    suffix = path.suffix.lower()
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if start == b"PAR1" or suffix in (".parquet", ".pq"):
        from drtstudy.inputs.tables.frames import read_parquet

        return read_parquet(path)
    if start == _OLD_OFFICE or suffix in (".ods", ".numbers", ".xlsb"):
        raise InputError(
            f"{path} is a workbook in a format that drtstudy does not read, or has a password. "
            "Save it as .xlsx or CSV."
        )
    if start == b"PK\x03\x04":
        from drtstudy.inputs.tables.workbook import read_workbook

        return read_workbook(path, options.sheet, expected)
    return read_delimited(path, options.separator, options.encoding, expected)
