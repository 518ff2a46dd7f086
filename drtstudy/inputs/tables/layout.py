"""Finds the table among a sheet's rows: below titles, above totals, with a header or without."""

import itertools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from drtstudy.errors import InputError
from drtstudy.inputs.tables.numbers import is_gap, readings
from drtstudy.inputs.tables.table import MAX_COLUMNS, Table, tidy, trimmed
from drtstudy.messages import listed, plain, quoted

HEAD_ROWS = 200
JUDGED_COLUMNS = 200  # from each end of a wider table
BLOCK_CELLS = 500_000
_SUMS = r"(grand |sub)?totals?|sum|summe|gesamt|totale?|mean|average|合計|总计|итого"

Row = tuple[int, list[str]]  # its number, and its cells


@dataclass(frozen=True)
class TableHints:
    """What the reader already knows, which helps to tell a header from data."""

    header: int | str = "auto"
    names: Collection[str] = ()  # of columns that the table should have
    missing: Collection[str] = ()
    every_row: bool = False  # an answer is due for each row, so whatever may be data is kept
    texts: bool = False  # it may be nothing but one column of texts

    @property
    def words(self) -> set[str]:
        """The names that a header would hold, as `plain` spells them. The others are positions."""
        return {plain(name) for name in self.names if not readings(name)} - {"", "first", "last"}


class _OddRows:
    """The numbers of the rows that do not look like data, by what they look like."""

    def __init__(self) -> None:
        self.skipped: dict[str, list[int]] = defaultdict(list)
        self.kept: dict[str, list[int]] = defaultdict(list)  # that a study would have left out

    def notes(self) -> list[str]:
        return [
            f"Left out as {kind}: row {listed(sorted(rows), quote=False)}."
            for kind, rows in self.skipped.items()
            if rows
        ] + [
            f"Kept as data, though it looks like {kind}: row {listed(rows, quote=False)}."
            for kind, rows in self.kept.items()
            if rows
        ]


def find_table(origin: str, rows: Iterable[Row], expected: TableHints, padded: bool) -> Table:
    """`padded` says that a row may end early, as a sheet's do and a text file's must not."""
    empty: deque[tuple[int, int]] = deque()
    filled = _not_empty(rows, empty, blank_lines=padded or expected.every_row)
    above = expected.header if isinstance(expected.header, int) else 0
    head = list(itertools.islice(filled, HEAD_ROWS + above))
    if not head:
        raise InputError(f"{origin} is empty.")
    width = (
        max(_extent(cells) for _, cells in head) if padded else _usual_length(head[above:] or head)
    )
    if width > MAX_COLUMNS:
        raise InputError(f"{origin} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    odd = _OddRows()
    header, start = _header(origin, head, width, expected, odd)
    if expected.every_row and not header:
        start = next((r for r in range(start) if not _is_title(head[r][1], width, padded)), start)
        del odd.skipped["a title"][start:]
    if header and not padded:
        header, width = _fitted(header, head[start:], width)
    below = itertools.chain(head[start:], filled)
    body = _body(origin, below, header, width, padded, expected.every_row, odd)
    if expected.every_row:
        top = head[start - 1 if header else start][0]
        body = _with_empty(body, empty, top, width, padded, odd)
    columns, numbers = _columns(body, width)
    names = header and [tidy(name) for name in _padded(header, width)]
    # Margins and trailing separators make columns with neither a name nor a value.
    blank = [not (names and names[p]) and _is_blank(column) for p, column in enumerate(columns)]
    if not len(numbers) or all(blank):
        raise InputError(f"{origin} has no rows of data.")
    used = slice(blank.index(False) if names or padded else 0, width - blank[::-1].index(False))
    if not names and not padded and width - used.stop > 1:
        used = slice(0, width)
    positions = np.arange(len(numbers))
    if not expected.every_row:
        positions += _rows_passed(numbers, head, empty, odd)
    table = Table(origin, names and names[used], columns[used], numbers, positions)
    sums = _sums(table)
    (odd.kept if expected.every_row else odd.skipped)["a total"] = numbers[sums].tolist()
    table.notes.extend(odd.notes())
    if expected.every_row and names and not {*map(plain, names)} & {*map(plain, expected.names)}:
        table.notes.append(f"Row {top} is taken as the header. data.header overrides that.")
    return table if expected.every_row else table.take(~sums)


def _rows_passed(
    numbers: np.ndarray, head: list[Row], empty: Iterable[tuple[int, int]], odd: _OddRows
) -> np.ndarray:
    """How many rows of the table were left out above each. pandas would have counted them."""
    top = head[len(odd.skipped["a title"])][0]
    left_out = itertools.chain((number for number, _ in empty), *odd.skipped.values())
    return np.searchsorted(sorted(number for number in left_out if number > top), numbers)


def _not_empty(
    rows: Iterable[Row], empty: deque[tuple[int, int]], blank_lines: bool
) -> Iterator[Row]:
    """Puts the number and length of each other row into `empty`, if need be of a blank line too."""
    for number, cells in rows:
        if "".join(cells).strip():
            yield number, cells
        elif blank_lines or len(cells) > 1:
            empty.append((number, len(cells)))


def _with_empty(
    body: Iterator[Row],
    empty: deque[tuple[int, int]],
    top: int,
    width: int,
    padded: bool,
    odd: _OddRows,
) -> Iterator[Row]:
    """Empty rows below row `top` and above the last data are samples of nothing but gaps."""
    for row in body:
        while empty and empty[0][0] < row[0]:
            number, length = empty.popleft()
            if number > top and (padded or width == 1 or length > 1):
                odd.kept["an empty row"].append(number)
                yield number, [""] * width
            elif length == width and not padded:
                odd.skipped["empty"].append(number)
        yield row
    for number, length in empty:
        if length == width and not padded:
            odd.skipped["empty"].append(number)


def _is_title(cells: list[str], width: int, padded: bool) -> bool:
    """Above a table without a header, where a sample with many gaps looks much the same."""
    if not padded and len(cells) != width:
        return _is_comment(cells, width) or not any(map(readings, cells))
    filled = _filled(cells)
    return len(filled) == 1 and len(filled[0].split()) > 1 and not readings(filled[0])


def _extent(cells: list[str]) -> int:
    return next((p for p in range(len(cells), 0, -1) if cells[p - 1].strip()), 0)


def _filled(cells: list[str]) -> list[str]:
    return [text for text in map(tidy, cells) if text]


def _padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _is_blank(column: pa.ChunkedArray) -> bool:
    return not any(cell.as_py() for cell in column)


def _usual_length(rows: list[Row]) -> int:
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts, key=lambda length: (length > 1, counts[length], length))


def _fitted(header: list[str], body: list[Row], width: int) -> tuple[list[str], int]:
    """R writes no name above its row names, so that its header is one short."""
    if len(header) == width - 1 and body and all(len(cells) == width for _, cells in body):
        if any(cells[-1].strip() for _, cells in body):
            return ["", *header], width
        return header, width
    return header, width if len(header) >= width >= _extent(header) else _extent(header)


def _header(
    origin: str, head: list[Row], width: int, expected: TableHints, odd: _OddRows
) -> tuple[list[str] | None, int]:
    """The header's cells, and where in `head` the data starts."""
    numbers = [number for number, _ in head]
    judged = [p for p in range(width) if min(p, width - 1 - p) < JUDGED_COLUMNS]
    rows = [[tidy(cells[p]) if p < len(cells) else "" for p in judged] for _, cells in head]
    kinds = np.array([[_kind(cell, expected.missing) for cell in row] for row in rows])
    later = kinds[len(kinds) // 2 :]
    numeric = (later == "number").sum(axis=0) > (later == "text").sum(axis=0)
    counts = (kinds != "empty").sum(axis=1)
    remarks = np.array([_is_comment(cells, width) for _, cells in head])
    wide = (counts > np.median(counts[len(counts) // 2 :]) / 2) & ~remarks
    wide |= (kinds[:, numeric] == "number").sum(axis=1) > numeric.sum() / 3
    start = int(wide.argmax())
    if width == 1:  # a remark is as wide as a text, which may start with # too
        first = next((r for r, row in enumerate(rows) if not row[0].startswith("#")), 0)
        start = first if rows[first][0] in expected.names else start
    found: int | None = None
    if isinstance(expected.header, int):
        if expected.header not in numbers:
            raise InputError(f"{origin}: row {expected.header}, which data.header names, is empty.")
        found = numbers.index(expected.header)
    elif expected.header == "auto":
        found = _guess(origin, head, rows, kinds, numeric, start, expected)
    odd.skipped["a title"] = numbers[: start if found is None else found]
    if found is None:
        return None, start
    start = found + 1
    end = start if expected.every_row else min(len(rows), found + 3)
    while start < end and _holds_units(rows[start], kinds[start], numeric):
        odd.skipped["part of the header"].append(numbers[start])
        start += 1
    cells = head[found][1]
    return [re.sub(r"^#\s+", "", cells[0]), *cells[1:]], start  # as numpy.savetxt writes it


def _kind(cell: str, missing: Collection[str]) -> str:
    if not cell:
        return "empty"
    return "gap" if is_gap(cell, missing) else "number" if readings(cell) else "text"


def _is_comment(cells: list[str], width: int) -> bool:
    return cells[0].startswith("#") and len(cells) < width - 1


def _holds_units(row: list[str], kinds: np.ndarray, numeric: np.ndarray) -> bool:
    digits = any(re.search(r"(?<![A-Za-z^(-])\d", cell) for cell in row)
    return bool((kinds[numeric] == "text").any()) and not digits


def _guess(
    origin: str,
    head: list[Row],
    rows: list[list[str]],
    kinds: np.ndarray,
    numeric: np.ndarray,
    start: int,
    expected: TableHints,
) -> int | None:
    words = expected.words
    worded = (kinds[:, numeric] == "text").sum(axis=1)
    counted = (kinds[:, numeric] == "number").sum(axis=1)
    data = next((r for r in range(start, len(rows)) if counted[r] > worded[r]), start + 2)
    # Of several rows of words above the numbers, the one that names most columns.
    candidates = [r for r in range(start, min(data + 1, len(rows))) if r < data or r == start]
    named = {r: len(words & {plain(cell) for cell in head[r][1]}) for r in candidates}
    best = max(candidates, key=lambda r: (named[r], len(set(rows[r]) - {""}), -r))
    if not numeric.any() and not named[best]:
        best = start
    texts = [p for p in np.flatnonzero(kinds[best] == "text") if not numeric[p]]
    below = {p: Counter(row[p] for row in rows[best + 1 :]) for p in texts}
    recurs = sum(below[p][rows[best][p]] > 1 for p in texts)
    names_all = named[best] == len(words)
    if worded[best] > counted[best] or (named[best] and (names_all or not recurs)):
        return best
    if len(rows) == start + 1:
        return None
    # A word that never comes again, above a column of classes.
    lone = [
        p for p in texts if rows[best][p] not in below[p] and min(below[p].values(), default=0) > 1
    ]
    if not numeric.any():
        values_too = sum(rows[best][p] in below[p] for p in texts)
        return best if not values_too or len(lone) > values_too else None
    values = [next(iter(readings(c).values())) for c in rows[best] if readings(c)]
    if (
        len(values) > 2
        and values[0] in (0, 1)
        and _counts_up(values)
        and not _counts_up_too(rows, best)
    ):
        return best  # pandas names its columns 0, 1, 2
    lone += list(np.flatnonzero(numeric & (kinds[best] == "text")))  # or above one of numbers
    if lone:
        raise InputError(
            f"{origin}: row {head[best][0]} could be the header, for its "
            f"{quoted(rows[best][lone[0]])}, or data, for its numbers. "
            f"Set data.header to {head[best][0]} or none."
        )
    return None


def _counts_up(values: list[float]) -> bool:
    return bool((np.diff(values[: JUDGED_COLUMNS // 2]) == 1).all())


def _counts_up_too(rows: list[list[str]], best: int) -> bool:
    """Whether the rows below hold the same small whole numbers, so that this may be chance."""
    below = {cell for row in rows[best + 1 :] for cell in row if readings(cell)}
    return below <= {*rows[best], "0"} and len(rows[best]) < 8


def _body(
    origin: str,
    rows: Iterator[Row],
    header: list[str] | None,
    width: int,
    padded: bool,
    every_row: bool,
    odd: _OddRows,
) -> Iterator[Row]:
    waiting: list[Row] = []  # rows of one text cell, which are footnotes if no data follows
    cut: Row | None = None  # a line of one cell, which may be what is left of a sample
    for number, cells in rows:
        if cells == header:
            odd.skipped["a repeat of the header"].append(number)
            continue
        if len(cells) != width or width < 3 or not (cells[1] and cells[-1]):
            filled = _filled(cells)
            lone = len(filled) == 1 and not readings(filled[0]) and not is_gap(filled[0])
            if not padded and (_is_comment(cells, width) or (lone and len(cells) == 1 < width)):
                odd.skipped["a remark"].append(number)
                if every_row and not cells[0].startswith("#"):
                    cut = cut or (number, cells)
                continue
            if _extent(cells) > width or (
                len(cells) < width - _spare(header, width) and not padded
            ):
                raise _misfit(origin, (number, cells), width)
            cells = _padded(cells, width)
            if lone and width > 2 and len(filled[0].split()) > 1:
                if not every_row:
                    waiting.append((number, cells))
                    continue
                odd.kept["a remark"].append(number)
        if cut:
            raise _misfit(origin, cut, width)
        yield from waiting
        waiting.clear()
        yield number, cells
    for number, _ in waiting:
        odd.skipped["a remark"].append(number)


def _misfit(origin: str, row: Row, width: int) -> InputError:
    number = row[0]
    count = len(row[1])
    return InputError(
        f"{origin}: row {number} has {count} cell{'s' * (count > 1)}, but the table has {width} "
        "columns. Look for a separator that is missing, or that stands in a value without quotes."
    )


def _spare(header: list[str] | None, width: int) -> int:
    """Trailing separators, which a row may lack."""
    return width - _extent(header) if header else 0


def _columns(rows: Iterator[Row], width: int) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Block by block into Arrow, whose text takes a fifth of the memory of Python's."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    numbers = [np.zeros(0, dtype=np.int64)]
    while block := list(itertools.islice(rows, max(256, BLOCK_CELLS // width))):
        numbers.append(np.array([number for number, _ in block]))
        for chunk, cells in zip(chunks, zip(*(c for _, c in block), strict=True), strict=True):
            chunk.append(trimmed(pa.array(cells, pa.large_string())))
    return [pa.chunked_array(c, pa.large_string()) for c in chunks], np.concatenate(numbers)


def _sums(table: Table) -> np.ndarray:
    """Marks last rows that start with a word such as Total, unless that word is a class."""
    sums = np.zeros(len(table.rows), dtype=bool)
    for row in range(len(sums) - 1, max(1, len(sums) - 5), -1):
        cells = ((column, column[row].as_py()) for column in table.columns)
        column, first = next((pair for pair in cells if pair[1]), (None, ""))
        if column is None or not re.fullmatch(_SUMS, first.casefold().rstrip(":")):
            break
        if column.index(first).as_py() != row:
            break
        sums[row] = True
    return sums
