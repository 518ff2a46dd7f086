"""Excel workbooks. No formula is evaluated: a cell gives the value that was saved with it."""

import dataclasses
import datetime
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl
from openpyxl.utils.cell import range_boundaries

from drtstudy.errors import InputError
from drtstudy.inputs.limits import check_zip
from drtstudy.inputs.tables.layout import HEAD_ROWS, Expectation, Row, find_table
from drtstudy.inputs.tables.table import Table, plain
from drtstudy.messages import listed, quoted

MAX_UNPACKED_GIB = 4
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula with no value after it, in a cell whose type does not say that its value is text.
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*>'
    rb"<f(?: [^>]*)?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"
)
_DAMAGE = (OSError, EOFError, KeyError, IndexError, TypeError, ValueError, ParseError, zlib.error)


def read_workbook(path: Path, sheet: str | None, expected: Expectation) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            check_zip(path, archive, MAX_UNPACKED_GIB)
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                chosen = _choose(path, book.worksheets, sheet, expected)
                several = len(book.worksheets) > 1
                origin = f"{path}, sheet {quoted(chosen.title)}" if several else str(path)
                rows = _rows(chosen, _merged_ranges(origin, chosen))
                table = find_table(origin, rows, expected, padded=True)
    except InputError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a readable workbook ({error}). "
            "Save it again as .xlsx, without a password."
        ) from None
    read = [f"Read the sheet {quoted(chosen.title)}."] if several else []
    return dataclasses.replace(table, notes=read + table.notes)


def _choose(path: Path, sheets: list[Any], wanted: str | None, expected: Expectation) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for spelling in (str, plain):
            for sheet in (sheet for sheet in sheets if spelling(sheet.title) == spelling(wanted)):
                return sheet
        raise InputError(f"{path} has no sheet {quoted(wanted)}. It has {listed(titles, 12)}.")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    names, scores = {plain(name) for name in expected.names}, []
    for sheet in visible:
        rows = ([cell for cell in cells if cell] for _, cells in _rows(sheet, []))
        head = [cells for cells in itertools.islice(rows, HEAD_ROWS) if len(cells) > 1]
        named = max((len(names & set(map(plain, cells))) for cells in head[:20]), default=0)
        scores.append((len(head) > 1, named))
    best = [sheet for sheet, score in zip(visible, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores)[0]:
        raise InputError(
            f"{path} has tables in the sheets {listed((sheet.title for sheet in best), 12)}. "
            "Name one as data.sheet."
        )
    return best[0]


def _merged_ranges(origin: str, sheet: Any) -> list[tuple[Any, ...]]:
    """openpyxl's streaming mode reports neither these nor formulas that lack their values."""
    found, tail = set(), b""
    with sheet._get_source() as source:
        while block := source.read(2**22):
            text, tail = tail + block, block[-4096:]
            if b"<f" in text and (cell := _UNCOMPUTED.search(text)):
                raise InputError(
                    f"{origin}: cell {cell[1].decode()} holds a formula that was never calculated. "
                    "Open the workbook in a spreadsheet program and save it."
                )
            found |= set(_MERGED.findall(text)) if b"mergeCell" in text else set()
    return [range_boundaries(area.decode()) for area in found]


def _rows(sheet: Any, merged: list[tuple[Any, ...]]) -> Iterator[Row]:
    """A cell that is merged down a column gives its value to each of its rows."""
    sheet.reset_dimensions()  # many programs write a wrong size
    starts: dict[int, list[tuple[int, int]]] = {}
    for left, top, _, bottom in merged:
        starts.setdefault(top, []).append((left - 1, bottom))
    carried: dict[int, tuple[str, int]] = {}
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in values]
        for column, (text, bottom) in carried.items() if any(cells) else ():
            if number <= bottom:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
        for column, bottom in starts.get(number, []):
            carried[column] = cells[column] if column < len(cells) else "", bottom
        yield number, cells


def _text(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
