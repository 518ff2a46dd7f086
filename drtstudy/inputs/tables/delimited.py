"""CSV, TSV and their kin, in any common encoding, and perhaps gzipped."""

import codecs
import csv
import dataclasses
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from drtstudy.errors import InputError
from drtstudy.inputs.limits import check_unpacked
from drtstudy.inputs.tables.layout import HEAD_ROWS, Expectation, Row, find_table
from drtstudy.inputs.tables.table import Table

MAX_TEXT_GIB = 8
MAX_LINE_MIB = 16
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_BOMS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_LEGACY = ["cp1252", "cp1250", "cp1251", "cp932", "gb18030", "big5", "cp949", "mac_roman"]


def read_delimited(path: Path, separator: str, encoding: str, expected: Expectation) -> Table:
    try:
        guessed = _survey(path)
        name = guessed if encoding == "auto" else encoding
        with io.TextIOWrapper(_open(path), name, newline="") as file:
            lines = _lines(file)
            head = list(itertools.islice(lines, HEAD_ROWS))
            mark = SEPARATORS.get(separator) or _declared(head) or _likeliest(head)
            if _declared(head):
                head[0] = "\n"
            rows = _rows(str(path), itertools.chain(head, lines), mark)
            table = find_table(str(path), rows, expected, padded=False)
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise InputError(f"data.encoding is {encoding}, which is no text encoding.") from None
    except UnicodeError:
        raise InputError(f"{path} is not {name} text. Set data.encoding.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}.") from None
    if encoding == "auto" and not name.startswith("utf"):
        table.notes.append(
            f"It is not UTF-8, and was read as {name}. data.encoding overrides that."
        )
    return dataclasses.replace(table, semicolons=mark == ";")


def _open(path: Path) -> "io.BufferedReader | gzip.GzipFile":
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


def _survey(path: Path) -> str:
    """Holds the file against the limits before any of it is kept, and finds its encoding."""
    stored, size = path.stat().st_size, 0
    decoder, start, odd = codecs.getincrementaldecoder("utf-8")(), b"", b""
    with _open(path) as file:
        while block := file.read(MAX_LINE_MIB * 2**20):
            size, start = size + len(block), start or block[:4096]
            check_unpacked(path, max(size, stored), MAX_TEXT_GIB)
            if len(block) == MAX_LINE_MIB * 2**20 and not (b"\n" in block or b"\r" in block):
                raise InputError(f"{path} has a line of more than {MAX_LINE_MIB} MiB.")
            try:
                decoder.decode(b"" if odd else block)
            except UnicodeDecodeError:
                lines = (line for line in block.splitlines() if not line.isascii())
                odd = b"\n".join(itertools.islice(lines, 1000)) or block
    return _encoding(path, start, odd)


def _encoding(path: Path, start: bytes, odd: bytes) -> str:
    """`odd` holds lines that are not UTF-8, if there are any."""
    for name, marks in _BOMS.items():
        if start.startswith(marks):
            return name
    for name, high in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high.count(0) > len(high) / 2 and start.count(0) < 1.2 * high.count(0):
            return name
    if len(re.findall(rb"[\0-\x08\x0e-\x19]", start)) > len(start) / 50 + 1:
        raise InputError(f"{path} is not a table or any other kind of file that drtstudy reads.")
    if not odd:
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    # A few accented letters fit many code pages equally well, and this one is by far the commonest.
    if not re.search(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", odd):
        return "cp1252"
    best = from_bytes(odd, cp_isolation=_LEGACY, threshold=0.5).best()
    return best.encoding if best else "latin-1"


def _lines(file: Iterable[str]) -> Iterator[str]:
    """Blanks a Markdown fence and DOS's end mark, so that rows keep their numbers."""
    return ("\n" if line.startswith(("```", "\x1a")) else line for line in file)


def _declared(head: list[str]) -> str | None:
    """Excel's first line `sep=;`."""
    found = re.fullmatch(r'"?sep=(.)"?', head[0].rstrip("\r\n")) if head else None
    return found[1] if found else None


def _reader(lines: Iterable[str], mark: str, strict: bool) -> Any:
    if mark == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=strict)


def _likeliest(head: list[str]) -> str:
    """The separator that cuts most lines into equally many cells. A comma may be a decimal one."""
    lines = [line for line in head if line.strip()]

    def agreement(mark: str) -> float:
        try:
            counts = Counter(len(cells) for cells in _reader(lines, mark, strict=False))
        except csv.Error:
            return 0
        most = max((count for cells, count in counts.items() if cells > 1), default=0)
        return most * {" ": 0.6, ",": 0.95}.get(mark, 1)

    best = max(SEPARATORS.values(), key=agreement)
    return best if agreement(best) > len(lines) / 3 or best != " " else ","


def _rows(origin: str, lines: Iterable[str], mark: str) -> Iterator[Row]:
    reader, number = _reader(lines, mark, strict=True), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{origin}: row {number} has a quotation mark that is not closed, text after a closing "
            f"one, or a cell of more than {csv.field_size_limit():,} characters."
        ) from None
