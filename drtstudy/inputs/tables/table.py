"""A table of cells, whatever it was read from, and how a user's word finds its column."""

import dataclasses
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drtstudy.errors import InputError
from drtstudy.messages import listed, nearest, plain, quoted

MAX_COLUMNS = 200_000
SAMPLED_CELLS = 500
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
UNCALCULATED = "\x01formula in "  # and its cell, in place of a value that the workbook lacks


@dataclass(frozen=True)
class Table:
    origin: str  # what messages call it
    header: list[str] | None
    # Trimmed text with "" for an empty cell, or numbers. Any other column is refused only on use.
    columns: list[pa.ChunkedArray]
    rows: np.ndarray  # the number by which a message names each row
    positions: np.ndarray  # of each row among the source's own, from 0, or a frame's index
    notes: list[str] = field(default_factory=list)
    semicolons: bool = False  # the separator of locales in which 1.234 is a whole number
    # What a typed source declares, by position: numpy's name for the values, or "str".
    types: dict[int, str] = field(default_factory=dict)
    categories: set[int] = field(default_factory=set)  # the columns that it declares as such
    from_zero: bool = False  # a DataFrame whose columns have pandas' default names 0, 1, 2
    vectors: dict[str, range] = field(default_factory=dict)  # the columns that each became
    label_names: list[str] = field(default_factory=list)  # the columns that it declares as classes
    text_name: str | None = None  # the column that it declares as free text
    uncalculated: bool = False  # some of its cells may start with UNCALCULATED
    keys: np.ndarray | None = None  # of each row, once its label's column is known
    marked: np.ndarray | None = None  # the rows that `data.labels` says were drawn at random

    @cached_property
    def names(self) -> list[str]:
        """A column without a name goes by its number."""
        header = self.header or [""] * len(self.columns)
        return [name or str(number) for number, name in enumerate(header, 1)]

    def take(self, mask: np.ndarray) -> "Table":
        if mask.all():
            return self
        chosen = pa.array(mask)
        columns = [column.filter(chosen) for column in self.columns]
        by_row = ("rows", "positions", "keys", "marked")
        parts = {name: own[mask] for name in by_row if (own := getattr(self, name)) is not None}
        return dataclasses.replace(self, columns=columns, **parts)

    def with_text(self, position: int, cells: np.ndarray, name: str = "") -> "Table":
        """In place of that column or, at the position after the last, as a new one."""
        columns = list(self.columns)
        columns[position : position + 1] = [pa.chunked_array([pa.array(cells, pa.large_string())])]
        header = self.header and self.header + [name] * (position == len(self.columns))
        types = {own: kind for own, kind in self.types.items() if own != position}
        return dataclasses.replace(self, columns=columns, header=header, types=types)

    def error(self, row: int, position: int, problem: str) -> InputError:
        value = self.columns[position][int(row)].as_py()
        return InputError(
            f"{self.origin}: row {self.rows[row]}, column {quoted(self.names[position])} holds "
            f"{quoted('' if value is None else value)}{problem}"
        )

    def check_plain(self, position: int) -> None:
        """Refuses a column that is neither numbers nor text, or that lacks a formula's value."""
        column = self.columns[position]
        if self.uncalculated:
            check_calculated(self.origin, column)
        if is_text(column) or is_numeric(column):
            return
        remedy = "If the column is not needed, list it under data.ignore."
        if not is_list(column):
            raise InputError(
                f"{self.origin}: column {quoted(self.names[position])} holds {column.type}, which "
                f"is neither numbers nor text. {remedy}"
            )
        lengths = list_lengths(column)
        row = (lengths != np.bincount(lengths).argmax()).argmax()
        raise InputError(
            f"{self.origin}: row {self.rows[row]}, column {quoted(self.names[position])} holds a "
            f"list of {lengths[row]:,} values. All must be equally long, at most {MAX_COLUMNS:,}. "
            + remedy
        )

    def find(self, name: str) -> int | None:
        """By its name, exactly or but for case, spaces and punctuation."""
        exact, loose = self._positions
        worded = any(character.isalpha() for character in name)  # −1 is not 1, nor 1.5 15
        found = exact.get(name) or (loose.get(plain(name)) if worded else None) or []
        if len(found) > 1:
            raise InputError(
                f"{self.origin}: columns {listed((p + 1 for p in found), quote=False)} are all "
                f"called {quoted(name)}. Rename one of them."
            )
        return found[0] if found else None

    def vector(self, name: str) -> range | None:
        """The columns that a column of lists became."""
        alike = (own for other, own in self.vectors.items() if plain(other) == plain(name))
        return self.vectors.get(name) or next(alike, None)

    def require_all(self, name: str, setting: str) -> Sequence[int]:
        """Every column of that name, or every component of that vector."""
        return self._positions[0].get(name) or self.vector(name) or [self.require(name, setting)]

    def require(self, name: str, setting: str) -> int:
        """By its name, its number from 1, or as `first` or `last`."""
        found = self.find(name)
        if found is not None:
            return found
        if vector := self.vector(name):
            if len(vector) == 1:
                return vector[0]
            raise InputError(
                f"{self.origin}: column {quoted(name)} holds lists of {len(vector):,} values, but "
                f"{setting} takes one value in each row."
            )
        width = len(self.columns)
        number = {"first": 1, "last": width}.get(name, 0)
        if self.from_zero and name == "0":
            return 0
        if re.fullmatch(r"-?\d{1,9}", name):
            number = int(name) if int(name) >= 0 else width + 1 + int(name)
        if 1 <= number <= width:
            return number - 1
        if self.header is None:
            hint = (
                f"It has no header, so its columns go by the numbers 1 to {width}. "
                "If it has one, give that row as data.header."
            )
        elif close := nearest(name, self.names[:1000]):
            hint = f"Did you mean {quoted(close)}?"
        else:
            hint = f"It has {listed(self.names, 12)}."
        raise InputError(f"{self.origin} has no column {quoted(name)}, for {setting}. {hint}")

    @cached_property
    def _positions(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact = defaultdict(list)
        loose = defaultdict(list)
        for position, name in enumerate(self.names):
            exact[name].append(position)
            loose[plain(name)].append(position)
        return exact, loose

    def texts(self, position: int, verbatim: bool = False) -> tuple[list[str], np.ndarray]:
        """The column's values as text, and each row's place among them. A text may repeat."""
        self.check_plain(position)
        encoded = pc.dictionary_encode(self.columns[position].combine_chunks(), "encode")
        values = [(tidy if verbatim else _as_text)(v) for v in encoded.dictionary.to_pylist()]
        return values, encoded.indices.to_numpy()

    def text(self, position: int, verbatim: bool = False) -> np.ndarray:
        values, places = self.texts(position, verbatim)
        return np.array(values, dtype=object)[places]


def check_calculated(origin: str, cells: pa.ChunkedArray) -> None:
    formulas = cells.filter(pc.starts_with(cells, UNCALCULATED))
    if len(formulas):
        raise InputError(
            f"{origin}: cell {formulas[0].as_py().removeprefix(UNCALCULATED)} holds a formula that "
            "was never calculated. Open the workbook in a spreadsheet program and save it."
        )


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_large_string(column.type)


def is_numeric(column: pa.ChunkedArray) -> bool:
    return pa.types.is_floating(column.type) or pa.types.is_integer(column.type)


def is_list(column: pa.ChunkedArray) -> bool:
    return isinstance(column.type, LISTS)


def list_lengths(column: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(column).fill_null(0).to_numpy()


def matches(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Marks the cells of a column of text that match as a whole."""
    return pc.match_substring_regex(column, f"^(?:{pattern})$").to_numpy()


def sample_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Evenly spaced cells, by which a column's kind is judged."""
    return column[:: max(1, len(column) // SAMPLED_CELLS)]


def holds_pictures(column: pa.ChunkedArray) -> bool:
    """As Hugging Face stores them: each is a file's bytes, or else its path."""
    return pa.types.is_struct(column.type) and sorted(column.type.names) == ["bytes", "path"]


def tidy(cell: str) -> str:
    """One spelling for text that looks the same."""
    if cell.isascii():
        return cell.strip(" \t\r\n\0").replace("\r\n", "\n")
    visible = re.sub("[\u200b\ufeff\0]", "", cell).replace("\u00a0", " ")
    return unicodedata.normalize("NFC", visible).strip().replace("\r\n", "\n")


def trimmed(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.utf8_trim(cells, " \t\r\n\0\u00a0\u2009\u202f\u3000\u200b\ufeff")


def _as_text(value: object) -> str:
    if value is None or value != value:
        return ""
    text = tidy(str(value))
    if re.fullmatch(r"-?\d\.\d+[eE][+-]\d\d", text):  # as numpy.savetxt writes every number
        text = repr(float(text) + 0.0)
    # Programs turn a column of whole numbers into 1.0, 2.0 and back. But 1.000 may be a thousand.
    whole = re.fullmatch(r"(-?\d+)[.,](00?|0{4,})", text)
    return whole[1] if whole else text
