"""Reads a single file through its compression, if it has any."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from drtstudy.errors import InputError
from drtstudy.inputs.limits import check_unpacked
from drtstudy.text import encoding_of

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuses a file or folder that cannot be opened, or whose compression is damaged."""
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}.") from None


def unpacking(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((own for mark, own in _OPENERS.items() if re.match(mark, start)), open)
    return opener(path, "rb")


def beginning(path: Path, size: int = 2**16) -> bytes:
    """Empty if it cannot be read, which its reader will then report."""
    try:
        with unpacking(path) as file:
            return file.read(size)
    except _DAMAGE:
        return b""


def first_lines(path: Path) -> list[str]:
    """Those that are not empty. The last may be cut short."""
    start = beginning(path)
    text = start.decode(encoding_of(io.BytesIO(start)), "replace")
    return [line.strip() for line in text.splitlines() if line.strip()]


def content(path: Path, most_gib: float) -> io.BytesIO:
    whole = io.BytesIO()
    with reading(path):
        check_unpacked(path, path.stat().st_size, most_gib)
        with unpacking(path) as file:
            while block := file.read(2**24):
                check_unpacked(path, whole.tell() + whole.write(block), most_gib)
    whole.seek(0)
    return whole


def text_of(path: Path, most_gib: float, encoding: str = "auto") -> tuple[str, str]:
    """The text with plain newlines, and the name of its encoding."""
    return decoded(path, content(path, most_gib).getvalue(), encoding)


def decoded(path: Path, stored: bytes, encoding: str) -> tuple[str, str]:
    name = encoding_of(io.BytesIO(stored)) if encoding == "auto" else checked_encoding(encoding)
    try:
        return io.TextIOWrapper(io.BytesIO(stored), name).read().rstrip("\x1a"), name
    except UnicodeError:
        raise InputError(f"{path} is not {name} text. Set data.encoding.") from None


def checked_encoding(name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise InputError(f"data.encoding is {name}, which is no text encoding.") from None
