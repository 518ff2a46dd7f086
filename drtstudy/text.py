"""Turns a user's bytes into text, for study files, pairs files and tables alike."""

import codecs
import io
import itertools
import json
import logging
import re
from pathlib import Path
from typing import Any

from drtstudy.errors import InputError

SAMPLED_LINES = 1000
# Python's codecs of these names lack the characters that Windows added to them.
_WINDOWS = {"UTF-8": "utf-8-sig", "Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "big5hkscs"}


def encoding_of(file: Any) -> str:
    """Reads a binary file, and closes it."""
    import chardetng_py  # here, so that workers and saved models do without it

    with io.TextIOWrapper(file, "latin-1") as lines:
        marked = json.detect_encoding(file.read(4))  # UTF-16 and UTF-32, which chardetng leaves out
        file.seek(0)
        sample = "".join(itertools.islice(itertools.filterfalse(str.isascii, lines), SAMPLED_LINES))
    # A few accents fit many code pages. This domain gives such a tie to the commonest, cp1252.
    guess = chardetng_py.detect(sample.encode("latin-1"), allow_utf8=True, tld=b"fr")
    return codecs.lookup(_WINDOWS.get(guess, guess) if marked == "utf-8" else marked).name


def guess_note(encoding: str) -> str | None:
    if encoding.startswith("utf"):
        return None
    return f"It is not UTF-8, so its code page had to be guessed. It was read as {encoding}."


def read_text(path: Path, kind: str, limit_kib: int) -> str:
    """The text with plain newlines and spaces. Its lines keep their numbers."""
    try:
        with path.open("rb") as file:
            content = file.read(limit_kib * 1024 + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read this {kind}: {error.strerror}.") from None
    if len(content) > limit_kib * 1024:
        raise InputError(f"{path}: a {kind} may hold at most {limit_kib:,} KiB.")
    encoding = encoding_of(io.BytesIO(content))
    if note := guess_note(encoding):
        logging.getLogger("drtstudy").warning("%s: %s Save it as UTF-8 to be sure.", path, note)
    text = re.sub(r"\r\n?", "\n", content.decode(encoding, "replace").rstrip("\x1a"))
    text = re.sub("[\u200b\ufeff]", "", re.sub("[\u00a0\u2009\u202f]", " ", text))
    return re.sub(r"(?m)^```\w*$", "", text)  # a Markdown fence, copied along
