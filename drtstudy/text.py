"""Turns a user's bytes into text, for study files, pairs files and tables alike."""

import io
import itertools
import re
from pathlib import Path
from typing import Any, NamedTuple

from drtstudy.errors import InputError

_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "big5hkscs", "cp949", "mac-roman")
_NOT_PLAIN = re.compile(rb"\0|^[\xfe\xff]")  # as in UTF-16, UTF-32 and binary files
_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # what surrogateescape makes of a stray byte


class Encoding(NamedTuple):
    name: str | None  # None if it is not text
    doubtful: bool = False  # the same bytes could well be Western text


def read_text(path: Path, kind: str, limit_kib: int) -> str:
    """The text with plain newlines and spaces. Its lines keep their numbers."""
    try:
        with path.open("rb") as file:
            content = file.read(limit_kib * 1024 + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read this {kind}: {error.strerror}.") from None
    if len(content) > limit_kib * 1024:
        raise InputError(f"{path}: a {kind} may hold at most {limit_kib:,} KiB.")
    name, doubtful = encoding_of(io.BytesIO(content))
    if name is None:
        raise InputError(f"{path}: not a text file.")
    if doubtful:
        raise InputError(f"{path}: its letters could be {name} or cp1252. Save it as UTF-8.")
    text = re.sub(r"\r\n?", "\n", content.decode(name, "replace").rstrip("\x1a"))
    text = re.sub("[\u200b\ufeff]", "", re.sub("[\u00a0\u2009\u202f]", " ", text))
    return re.sub(r"(?m)^```\w*$", "", text)  # a Markdown fence, copied along


def encoding_of(file: Any) -> Encoding:
    """Reads a binary file and closes it. Plain UTF-8 is spared chardet's slow import."""
    with io.TextIOWrapper(file, "utf-8", "surrogateescape") as lines:
        start = file.read(4096)
        if _NOT_PLAIN.search(start):
            name = next(iter(_scores(start, _UNICODE)))
            if name not in (None, "utf-8"):
                return Encoding(name)
            # Some databases end each text with a NUL, which does not make the file binary.
            if None in _scores(start.replace(b"\0", b"") or start, _UNICODE):
                return Encoding(None)
        file.seek(0)
        odd = (line for line in lines if not line.isascii() and _NOT_UTF8.search(line))
        sample = "".join(itertools.islice(odd, 1000)).encode("utf-8", "surrogateescape")
    return _code_page(sample) if sample else Encoding("utf-8-sig")


def _code_page(sample: bytes) -> Encoding:
    # chardet's models are of prose, and a table's digits and repeats would drown its few words.
    words = dict.fromkeys(re.split(rb"[\0-/;]+", sample))
    prose = b" ".join(word for word in words if not word.isascii())
    # From 16 bytes on, chardet rules out Shift-JIS for text that is all kana.
    found = _scores(prose[:15], _CODE_PAGES) | _scores(prose, _CODE_PAGES)
    scores = {p: found.get(p, 0) for p in _CODE_PAGES if "\ufffd" not in prose.decode(p, "replace")}
    # A few accents fit many code pages about equally well, and cp1252 is by far the commonest.
    best = max(scores, key=lambda p: 4 * scores[p] + 0.01 if p == "cp1252" else scores[p])
    # On a lone Western name such as Bøe, another code page can lead by 30 times.
    rival = "cp1252" in scores and prose.decode("cp1252") != prose.decode(best)
    return Encoding(best, rival and scores[best] < 50 * scores["cp1252"] + 0.03)


def _scores(sample: bytes, names: tuple[str, ...]) -> dict[str | None, float]:
    """Best first. The name is None for bytes that are not text."""
    import chardet

    found = chardet.detect_all(
        sample,
        ignore_threshold=True,
        compat_names=False,
        include_encodings=names,
        no_match_encoding=names[0],
    )
    return {guess["encoding"]: guess["confidence"] for guess in found}
