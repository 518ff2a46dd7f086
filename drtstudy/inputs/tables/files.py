"""Opens a table, whatever its format."""

import re
from pathlib import Path

from drtstudy.errors import InputError
from drtstudy.inputs.packed import beginning, first_lines
from drtstudy.inputs.tables.delimited import read_delimited
from drtstudy.inputs.tables.fasttext import is_fasttext
from drtstudy.inputs.tables.frames import read_arrow, read_parquet
from drtstudy.inputs.tables.layout import TableHints
from drtstudy.inputs.tables.records import read_records
from drtstudy.inputs.tables.table import Table
from drtstudy.settings.data import DataOptions

_JSON = (".json", ".jsonl", ".ndjson")
_RUNS_CODE = "Loading one can run code, so save its arrays with numpy.savez."
_AS_TABLE = "Save its table as CSV or Parquet."
# Formats that are not read: how each begins, its suffixes, and the remedy.
_FOREIGN = {
    "a Python pickle": (rb"\x80[\x02-\x05]", ".pkl .pickle .joblib", _RUNS_CODE),
    "a PyTorch file": (rb"(?s)PK.{28}[^\0]*/data\.pkl", ".pt .pth .ckpt", _RUNS_CODE),
    "a workbook with a password or in another format": (
        rb"\xd0\xcf\x11\xe0",
        ".ods .numbers .xlsb",
        "Save it as .xlsx or CSV.",
    ),
    "an HDF5 file": (rb"\x89HDF", "", "Give it the suffix .h5."),
    "a NetCDF file": (rb"CDF[\x01\x02\x05]", ".nc", _AS_TABLE),
    "a file of R objects": (rb"RD[AXB]\d\n|X\n\0\0\0", ".rds .rda .rdata", _AS_TABLE),
    "an SPSS file": (rb"\$FL[23]@", ".sav .zsav", _AS_TABLE),
    "a Stata file": (rb"<stata_dta>", ".dta", _AS_TABLE),
    "a SAS file": (rb"HEADER RECORD\*", ".sas7bdat .xpt", _AS_TABLE),
    "an SQLite database": (rb"SQLite format 3", "", _AS_TABLE),
    "an XML or HTML document": (rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html)", "", _AS_TABLE),
    "a TFRecord file": (rb"(?!)", ".tfrecord .tfrecords", "Save its arrays with numpy.savez."),
    "a file of TEXMEX vectors": (rb"(?!)", ".fvecs .ivecs .bvecs", "Save it with numpy.savez."),
    "a Matrix Market file": (rb"%%MatrixMarket", "", "Save it and its labels with numpy.savez."),
    "a 7z or RAR archive": (rb"7z\xbc\xaf|Rar!\x1a", "", "Unpack it."),
    "compressed with Zstandard": (rb"\x28\xb5\x2f\xfd", "", "Unpack it."),
    "a Git LFS pointer": (rb"version https://git-lfs", "", "Fetch the file with `git lfs pull`."),
}


def read_table(path: Path, options: DataOptions, expected: TableHints) -> Table:
    """Its first bytes count for more than its suffix."""
    suffix = path.suffix.lower()
    start = beginning(path, 256)
    if start.startswith(b"PAR1") or suffix in (".parquet", ".pq"):
        return read_parquet(path)
    if start.startswith(b"ARROW1") or suffix in (".feather", ".arrow"):
        return read_arrow(path)
    for name, (mark, suffixes, remedy) in _FOREIGN.items():
        if re.match(mark, start) or suffix in suffixes.split():
            raise InputError(f"{path} is {name}, which drtstudy does not read. {remedy}")
    if start.startswith(b"PK\x03\x04"):
        from drtstudy.inputs.tables.workbook import read_workbook

        return read_workbook(path, options.sheet, expected)
    head = "\n".join(line for line in first_lines(path) if not line.startswith("%"))
    if re.match(r"(?i)@relation\s", head):
        return read_records(path, options.encoding, "arff")
    if re.match(r'\[\s*\[|(\[\s*)?\{\s*"', head) or (head and suffix in _JSON):
        return read_records(path, options.encoding, "json")
    if is_fasttext(path):
        return read_records(path, options.encoding, "fasttext")
    return read_delimited(path, options.separator, options.encoding, expected)
