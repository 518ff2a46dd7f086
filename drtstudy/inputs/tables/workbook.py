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
import pyarrow as pa
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from drtstudy.errors import InputError
from drtstudy.inputs.limits import check_zip
from drtstudy.inputs.tables.layout import HEAD_ROWS, Row, TableHints, find_table
from drtstudy.inputs.tables.table import UNCALCULATED, Table, check_calculated
from drtstudy.messages import listed, plain, quoted

MAX_UNPACKED_GIB = 4
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula with no value after it, in a cell whose type does not say that its value is text.
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*>'
    rb"<f(?: [^>]*)?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"
)
_DAMAGE = (OSError, EOFError, KeyError, IndexError, TypeError, ValueError, ParseError, zlib.error)


def read_workbook(path: Path, sheet: str | None, expected: TableHints) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            check_zip(path, archive, MAX_UNPACKED_GIB)
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                chosen = _choose(path, book.worksheets, sheet, expected)
                several = len(book.worksheets) > 1
                origin = f"{path}, sheet {quoted(chosen.title)}" if several else str(path)
                merged, formulas = _unreported(chosen)
                rows = _with_formulas(_rows(chosen, merged), formulas)
                table = find_table(origin, rows, expected, padded=True)
    except InputError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a readable workbook ({error}). "
            "Save it again as .xlsx, without a password."
        ) from None
    check_calculated(origin, pa.chunked_array([table.names]))
    read = [f"Read the sheet {quoted(chosen.title)}."] if several else []
    return dataclasses.replace(table, notes=read + table.notes, uncalculated=bool(formulas))


def _choose(path: Path, sheets: list[Any], wanted: str | None, expected: TableHints) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for spelling in (str, plain):
            for sheet in sheets:
                if spelling(sheet.title) == spelling(wanted):
                    return sheet
        raise InputError(f"{path} has no sheet {quoted(wanted)}. It has {listed(titles, 12)}.")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    names = {plain(name) for name in expected.names}
    scores = []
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


def _unreported(sheet: Any) -> tuple[list[tuple[Any, ...]], set[str]]:
    """The merged ranges and the formulas without a value, which openpyxl's streaming passes by."""
    merged: set[bytes] = set()
    formulas: set[bytes] = set()
    tail = b""
    with sheet._get_source() as source:
        while block := source.read(2**22):
            text = tail + block
            tail = block[-4096:]
            formulas.update(_UNCOMPUTED.findall(text) if b"<f" in text else ())
            merged.update(_MERGED.findall(text) if b"mergeCell" in text else ())
    return [range_boundaries(area.decode()) for area in merged], {c.decode() for c in formulas}


def _with_formulas(rows: Iterator[Row], formulas: set[str]) -> Iterator[Row]:
    """They are marked, to be refused only where their column is used."""
    by_row: dict[int, dict[int, str]] = {}
    for cell in formulas:
        number, column = coordinate_to_tuple(cell)
        by_row.setdefault(number, {})[column] = cell
    for number, cells in rows:
        for column, cell in by_row.get(number, {}).items():
            _put(cells, column - 1, UNCALCULATED + cell)
        yield number, cells


def _rows(sheet: Any, merged: list[tuple[Any, ...]]) -> Iterator[Row]:
    """A cell that is merged down a column gives its value to each of its rows."""
    sheet.reset_dimensions()  # many programs write a wrong size
    starts: dict[int, list[tuple[int, int]]] = {}
    for left, top, _, bottom in merged:
        starts.setdefault(top, []).append((left - 1, bottom))
    carried: dict[int, tuple[str, int]] = {}
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in values]
        filled = any(cells)
        for column, (text, bottom) in carried.items():
            if filled and number <= bottom:
                _put(cells, column, text)
        for column, bottom in starts.get(number, []):
            carried[column] = cells[column] if column < len(cells) else "", bottom
        yield number, cells


def _put(cells: list[str], position: int, text: str) -> None:
    """A sheet's row ends at its last value, so it may first have to grow."""
    cells += [""] * (position + 1 - len(cells))
    cells[position] = text


def _text(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
