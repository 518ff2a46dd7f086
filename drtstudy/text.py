"""Reads a text file however an editor, a spreadsheet or a paste has left it."""

import codecs
import re
from pathlib import Path

from drtstudy.errors import InputError


def read_text(path: Path, kind: str, limit_kib: int) -> str:
    """The text with plain newlines and spaces. Its lines keep their numbers."""
    try:
        with path.open("rb") as file:
            content = file.read(limit_kib * 1024 + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read this {kind}: {error.strerror}.") from None
    if len(content) > limit_kib * 1024:
        raise InputError(f"{path}: a {kind} may hold at most {limit_kib:,} KiB.")
    text = re.sub(r"\r\n?", "\n", _decode(content).rstrip("\x1a"))
    text = re.sub("[\u200b\ufeff]", "", re.sub("[\u00a0\u2009\u202f]", " ", text))
    return re.sub(r"(?m)^```\w*$", "", text)  # a Markdown fence, copied along


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")
