"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drtstudy.inputs.tables.table import Table, is_text, matches

GAPS = {
    "",
    "?",
    "-",
    "--",
    "–",
    "—",
    ".",
    "na",
    "n/a",
    "n.a.",
    "<na>",
    "nan",
    "-nan",
    "null",
    "none",
    "nil",
    "\\n",
    "#n/a",
    "#div/0!",
    "#value!",
    "#ref!",
    "#name?",
    "#num!",
    "#null!",
}
_CURRENCIES = "$€£¥₹"
_ADORNED = f"[(−{_CURRENCIES} ]*{{}}[)%{_CURRENCIES} \u00a0-]*"
_MARKS = {"point": ".", "comma": ","}
_SMALL = r"[1-9]\d{0,2}"


def _written_with(mark: str) -> str:
    """A number whose decimal mark, if it has one, is this."""
    groups = "[, ']" if mark == "." else "[. ']"
    whole = rf"(?:\d+|{_SMALL}(?:{groups}\d{{2,3}})*{groups}\d{{3}})"
    return rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"


_PATTERNS = {mark: re.compile(_written_with(mark), re.ASCII) for mark in ".,"}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'").strip()
    if re.fullmatch(r"[+-]?(inf|infinity|∞)", text, re.IGNORECASE):
        return dict.fromkeys(".,", np.inf)
    if accounted := re.fullmatch(r"\((.+)\)|(.+)-", text):
        text = "-" + (accounted[1] or accounted[2])
    text = re.sub(rf"^([+-]?)[{_CURRENCIES}] ?| ?[{_CURRENCIES}]$", r"\1", text)
    text = re.sub(r" ?%$", "e-2", text)
    return {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def is_gap(cell: str, missing: Collection[str] = ()) -> bool:
    return cell.casefold() in GAPS or cell in missing


class NumberReader:
    """Reads the columns of one table, which tell each other what 1.234 and 1,234 mean."""

    def __init__(
        self, table: Table, decimal: str, missing: Collection[str], usual: str = "auto"
    ) -> None:
        """`usual` is the study's decimal mark, which yields to the table's own evidence."""
        self.table = table
        self.missing = missing
        self.given = _MARKS.get(decimal)
        self.usual = _MARKS.get(usual)
        self._used: set[str] = set()
        self._needed = False  # some column could not have been read so without evidence
        self.comma_columns: set[int] = set()
        self._codes = [value for word in missing if (value := readings(word).get(".")) is not None]

    @property
    def decimal(self) -> str:
        """The mark that a few of these rows would need to be told, to be read alike."""
        marks = {self.given} if self.given else self._used if self._needed else set()
        return next((word for word, mark in _MARKS.items() if marks == {mark}), "auto")

    def notes(self) -> list[str]:
        if self.given or not self.usual or self._used <= {self.usual}:
            return []
        own, other = ("commas", "points") if self.usual == "." else ("points", "commas")
        return [
            f"Its numbers show decimal {own}, where the study's data had {other}. "
            "data.decimal overrides that."
        ]

    def read(self, position: int) -> np.ndarray:
        """With NaN for a gap. Raises InputError at the first cell that is no finite number."""
        column = self.table.columns[position]
        self.table.check_plain(position)
        if is_text(column):
            values = self._parse(position)
        else:
            values = column.cast(pa.float64(), safe=False).to_numpy()
        if self._codes:
            values = np.where(np.isin(values, self._codes), np.nan, values)
        infinite = np.abs(values) > 1e150  # or so large that its square would be
        if infinite.any():
            raise self.table.error(
                infinite.argmax(), position, ". Correct it, or empty the cell to have it imputed."
            )
        return values + 0.0  # turns −0 into 0

    def _parse(self, position: int) -> np.ndarray:
        column = self.table.columns[position]
        has = {m for m in ".," if pc.any(pc.match_substring(column, m)).as_py()}
        mark = self.given or (self._decimal_mark(position, has) if has else None)
        if mark and has:
            self._used.add(mark)
            self._needed |= mark == "," or "," in has or self.table.semicolons
        if mark == "," and "," in has:
            self.comma_columns.add(position)
        # Nearly every cell takes this way, on which no Python object is made for it.
        m = f"[{mark}]" if mark else None
        body = rf"(\d+({m}\d*)?|{m}\d+)([eE][+-]?\d+)?" if m else r"\d+"
        simple = matches(column, f"-?{body}")
        values = np.full(len(column), np.nan)
        values[simple] = pc.replace_substring(column.filter(simple), ",", ".").cast(pa.float64())
        others = pc.dictionary_encode(column.filter(~simple).combine_chunks())
        rows = np.flatnonzero(~simple)
        places = others.indices.to_numpy()
        parsed = np.full(len(others.dictionary), np.nan)
        for place, cell in enumerate(others.dictionary.to_pylist()):
            if is_gap(cell, self.missing):
                continue
            found = readings(cell)
            if mark in found or len(set(found.values())) == 1:
                parsed[place] = found.get(mark or "", next(iter(found.values())))
            else:
                raise self.table.error(rows[(places == place).argmax()], position, _why(found))
        values[rows] = parsed[places]
        return values

    def _decimal_mark(self, position: int, has: set[str]) -> str | None:
        """The column's own evidence counts first, then the table's, then the study's mark."""
        marks = self._marks_in(position) or self._table_marks
        if len(marks) == 1:
            return next(iter(marks))
        return self.usual or (None if self.table.semicolons or "," in has else ".")

    @cached_property
    def _table_marks(self) -> set[str]:
        texts = (p for p, column in enumerate(self.table.columns) if is_text(column))
        return set().union(*map(self._marks_in, texts))

    def _marks_in(self, position: int) -> set[str]:
        """The decimal marks that some cell can only have been written with."""
        column = self.table.columns[position]
        point, comma = (matches(column, _ADORNED.format(_written_with(mark))) for mark in ".,")
        return {m for m, sure in ((".", point & ~comma), (",", comma & ~point)) if sure.any()}


def _why(found: dict[str, float]) -> str:
    if found:
        return (
            f", which is {found['.']:g} with a decimal point and {found[',']:g} with a decimal "
            "comma. Set data.decimal to point or comma."
        )
    return (
        ", which is not a plain number. Correct it, list it under data.missing, or list the column "
        "under data.categorical or data.ignore."
    )
