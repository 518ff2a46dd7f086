"""Texts that are kept one to a file, or one to a line."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.packed import decoded, reading
from drtstudy.inputs.tables.table import tidy
from drtstudy.messages import listed

MAX_FILE_MIB = 1
MAX_LINES_MIB = 256


def read_texts(paths: Sequence[Path], encoding: str) -> tuple[np.ndarray, list[str]]:
    found = [_decoded(path, encoding, MAX_FILE_MIB) for path in paths]
    return np.array([tidy(text) for text, _ in found], dtype=object), _guesses(found)


def readable_texts(paths: Sequence[Path], encoding: str) -> tuple[np.ndarray, list[str]]:
    """For files that a study can do without. One that is no text becomes an empty one."""
    texts = np.full(len(paths), "", dtype=object)
    errors = []
    for place, path in enumerate(paths):
        try:
            texts[place] = tidy(_decoded(path, encoding, MAX_FILE_MIB)[0])
        except InputError as error:
            errors.append(error)
    return texts, [
        f"Unlabelled files left out as unreadable: {len(errors):,}. {e}" for e in errors[:1]
    ]


def read_lines(path: Path, encoding: str) -> tuple[np.ndarray, list[str]]:
    found = _decoded(path, encoding, MAX_LINES_MIB)
    if not found[0].strip():
        raise InputError(f"{path} is empty.")
    lines = [tidy(line) for line in found[0].rstrip().split("\n")]
    return np.array(lines, dtype=object), _guesses([found])


def _decoded(path: Path, encoding: str, most_mib: int) -> tuple[str, str | None]:
    """The text, and its code page if that was a guess."""
    with reading(path):
        if path.stat().st_size > most_mib * 2**20:
            raise InputError(f"{path} holds more than {most_mib} MiB of text. Shorten or split it.")
        text, name = decoded(path, path.read_bytes(), encoding)
    if "\0" in text.rstrip("\0"):
        raise InputError(f"{path} is not a text file. Replace or remove it.")
    return text, None if encoding != "auto" or name.startswith("utf") else name


def _guesses(found: list[tuple[str, str | None]]) -> list[str]:
    counts = Counter(name for _, name in found if name)
    if not counts:
        return []
    guessed = listed((f"{count:,} as {name}" for name, count in counts.items()), quote=False)
    return [
        f"Files that are not UTF-8 were read by a guess: {guessed}. data.encoding overrides that."
    ]
