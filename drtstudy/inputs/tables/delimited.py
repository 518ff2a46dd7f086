"""CSV, TSV and their kin, in any common encoding, and perhaps compressed."""

import csv
import dataclasses
import functools
import io
import itertools
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from drtstudy.errors import InputError
from drtstudy.inputs.limits import check_unpacked
from drtstudy.inputs.packed import checked_encoding, reading, unpacking
from drtstudy.inputs.tables.dialect import SEPARATORS, cell_reader, is_quoted, separator_of
from drtstudy.inputs.tables.layout import HEAD_ROWS, Row, TableHints, find_table
from drtstudy.inputs.tables.table import Table
from drtstudy.text import encoding_of, guess_note

MAX_TEXT_GIB = 8
MAX_LINE_MIB = 16


def read_delimited(path: Path, separator: str, encoding: str, expected: TableHints) -> Table:
    with reading(path):
        _check_limits(path)
    name = encoding_of(unpacking(path)) if encoding == "auto" else checked_encoding(encoding)
    try:
        _check_is_text(path, name)
        with closing(_lines(path, name)) as lines:
            head = list(itertools.islice(lines, HEAD_ROWS))
            declared = _declared(head)
            mark = SEPARATORS.get(separator) or declared or separator_of(path, head, expected)
            quoted = is_quoted(functools.partial(_lines, path, name), mark)
            if declared:
                head[0] = "\n"
            rows = _rows(str(path), cell_reader(itertools.chain(head, lines), mark, quoted))
            table = find_table(str(path), rows, expected, padded=False)
    except UnicodeError:
        what = f"a table in {name}, the best guess" if encoding == "auto" else f"{name} text"
        raise InputError(f"{path} is not {what}. Set data.encoding.") from None
    if encoding == "auto" and (note := guess_note(name)):
        table.notes.append(f"{note} data.encoding overrides that.")
    return dataclasses.replace(table, semicolons=mark == ";")


def _check_limits(path: Path) -> None:
    """Before any of the file is kept. It reads to the end, and so also meets any damage."""
    stored = path.stat().st_size
    size = 0
    with unpacking(path) as file:
        while block := file.read(MAX_LINE_MIB * 2**20):
            size += len(block)
            check_unpacked(path, max(size, stored), MAX_TEXT_GIB)
            if len(block) == MAX_LINE_MIB * 2**20 and not (b"\n" in block or b"\r" in block):
                raise InputError(f"{path} has a line of more than {MAX_LINE_MIB} MiB.")


def _check_is_text(path: Path, encoding: str) -> None:
    with io.TextIOWrapper(unpacking(path), encoding, "replace") as file:
        start = file.read(4096)
    if len(re.findall(r"[\0-\x08\x0e-\x19]", start)) > len(start) / 50 + 1:
        raise InputError(f"{path} is not a table or any other kind of file that drtstudy reads.")


def _lines(path: Path, encoding: str) -> Generator[str, None, None]:
    with io.TextIOWrapper(unpacking(path), encoding, newline="") as lines:
        yield from lines


def _declared(head: list[str]) -> str | None:
    """Excel's first line `sep=;`."""
    found = re.fullmatch(r'"?sep=(.)"?', head[0].rstrip("\r\n")) if head else None
    return found[1] if found else None


def _rows(origin: str, reader: Any) -> Iterator[Row]:
    """Without a Markdown fence around the whole table, or the mark that ends a DOS file."""
    number = 1
    started = False
    ends = "\x1a+"
    try:
        for cells in reader:
            lone = cells[0].strip(" ") if len(cells) == 1 else ""
            if not started and re.fullmatch(r"```\w*", lone):
                cells = []
                ends = f"{ends}|```"
            started = started or bool(cells)
            yield number, [] if lone and re.fullmatch(ends, lone) else cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{origin}: row {number} has a quotation mark that is not closed, text after a closing "
            f"one, or a cell of more than {csv.field_size_limit():,} characters."
        ) from None
