"""How a text file divides its cells: by which separator, and whether quotation marks count."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from drtstudy.inputs.tables.layout import HEAD_ROWS, TableHints
from drtstudy.inputs.tables.numbers import readings
from drtstudy.messages import plain

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
MOST_CLASSES = 1000  # a column with more values tells nothing about where a row ends
_BY_SUFFIX = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_ENCLOSED = re.compile(r'"(?:[^"]|"")*"')

Lines = Callable[[], Iterator[str]]  # reads the file from its start


def cell_reader(lines: Iterable[str], mark: str, quoted: bool, strict: bool = True) -> Any:
    if mark == " ":
        lines = (line.strip() + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=mark, quoting=quoting, skipinitialspace=True, strict=strict)


def separator_of(path: Path, head: list[str], expected: TableHints) -> str:
    """The one that cuts most lines into equally many cells. A comma may be a decimal one."""
    lines = [line for line in head if line.strip()]
    suffixes = (suffix.lower() for suffix in reversed(path.suffixes))
    declared = next(filter(None, map(_BY_SUFFIX.get, suffixes)), None)
    names = expected.words
    scores = {}
    for mark in SEPARATORS.values():
        rows = _loosely(lines, mark)
        counts = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, count = max(counts.items(), key=lambda pair: pair[1], default=(0, 0))
        rows = [cells for cells in rows if len(cells) == width]
        named = bool(rows) and not names.isdisjoint(map(plain, rows[0]))
        if expected.texts and mark != (declared or ","):
            # Every sentence has spaces, and many have other marks.
            usual = count > len(lines) * 2 / 3 and (mark == "\t" or not names)
            possible = mark != " " and (named or usual)
        elif mark == " ":
            usual = count > len(lines) * 5 / 9
            possible = usual and (named or not declared or _has_numbers(rows))
        else:
            possible = True
        if possible and count:
            scores[mark] = count * {" ": 0.6, ",": 0.95}.get(mark, 1)
    return max(scores, key=scores.__getitem__, default=declared or ",")


def _loosely(lines: list[str], mark: str) -> list[list[str]]:
    """A quotation mark that is only text must not hide the tabs after it."""
    try:
        return list(cell_reader(lines, mark, quoted=mark != "\t", strict=False))
    except csv.Error:
        return []


def _has_numbers(rows: list[list[str]]) -> bool:
    """Whether some column does, in most of the rows."""
    columns = zip(*rows, strict=True)
    return any(sum(map(bool, map(readings, column))) >= len(rows) / 2 for column in columns)


def is_quoted(lines: Lines, mark: str) -> bool:
    """Whether quotation marks enclose cells, as pandas and Excel write them, or are only text.

    Plain TSV has no quoting. There, a text that starts with a quotation mark would swallow the
    rows up to the next one.
    """
    bare = (line for line in lines() if line.strip() and '"' not in line)
    widths = Counter(line.count(mark) + 1 for line in itertools.islice(bare, HEAD_ROWS))
    if mark == " " or not widths:
        return True
    width = max(widths, key=lambda cells: (cells > 1, widths[cells]))
    opening, closing = _stray_rows(lines(), mark)
    if not opening or any(len(cells) != width for cells in opening):
        return True
    often_plain = mark in "\t|"
    if often_plain and not _parses(lines(), mark):
        return False
    if any(len(cells) != width for cells in closing):
        return True
    # Both readings give a table, so its classes must tell whether these lines are rows of it.
    classes = _recurring_values(lines(), mark, width)
    if not classes:
        return width == 1 or not often_plain
    strays = opening + closing
    odd = sum(any(cells[p] not in known for p, known in classes.items()) for cells in strays)
    return odd >= len(strays) / 2


def _cells(line: str, mark: str) -> list[str]:
    return [cell.strip() for cell in line.split(mark)]


def _stray_rows(lines: Iterable[str], mark: str) -> tuple[list[list[str]], list[list[str]]]:
    """The lines that leave a cell's quotation open, and those that might close it."""
    opening: list[list[str]] = []
    closing: list[list[str]] = []
    unclosed = False
    for cells in (_cells(line, mark) for line in lines if '"' in line):
        opens = any(cell.startswith('"') and not _ENCLOSED.fullmatch(cell) for cell in cells)
        if opens or unclosed:
            (opening if opens else closing).append(cells)
        if len(opening) == HEAD_ROWS:
            break
        unclosed = opens
    return opening, closing


def _parses(lines: Iterable[str], mark: str) -> bool:
    try:
        for _ in cell_reader(lines, mark, quoted=True):
            pass
    except csv.Error:
        return False
    return True


def _recurring_values(lines: Iterable[str], mark: str, width: int) -> dict[int, set[str]]:
    """Of each column in which the lines without quotation marks keep repeating their values."""
    counts: dict[int, Counter[str]] = {position: Counter() for position in range(width)}
    for cells in (_cells(line, mark) for line in lines if '"' not in line):
        if len(cells) != width:
            continue
        for position in list(counts):
            counts[position][cells[position]] += 1
            if len(counts[position]) > MOST_CLASSES:
                del counts[position]
    lone = {p: sum(count == 1 for count in own.values()) for p, own in counts.items()}
    # The header is one lone value.
    return {p: set(own) for p, own in counts.items() if lone[p] <= 1 < len(own) - lone[p]}
