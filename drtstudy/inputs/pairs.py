"""A file of verification pairs with folds, in LFW's format."""

from pathlib import Path

import numpy as np

from drtstudy.data.dataset import Dataset, members_of
from drtstudy.errors import InputError
from drtstudy.text import read_text

MAX_FILE_MIB = 64


def read_pairs(path: Path, data: Dataset) -> list[np.ndarray]:
    """The (pairs, 2) row numbers of each fold.

    The first line is `FOLDS N`, or `N` for one fold. Each fold has 2·N lines, `name i j` or
    `name i other j`, where i counts the rows of that class from 1.
    """
    text = read_text(path, "pairs file", MAX_FILE_MIB * 1024)
    lines = [(f"{path}:{n}", _fields(line)) for n, line in enumerate(text.split("\n"), 1)]
    lines = [(place, fields) for place, fields in lines if fields and fields[0][0] != "#"]
    place, header = lines[0] if lines else (f"{path}:1", [])
    if not 1 <= len(header) <= 2 or not all(_number(field) > 0 for field in header):
        raise InputError(f"{place}: a pairs file starts with `FOLDS N`, as in `10 300`.")
    folds, size = (1, *map(_number, header))[-2:]
    if len(lines) - 1 != folds * 2 * size:
        raise InputError(
            f"{place}: announces {folds * 2 * size:,} pairs ({folds} × 2 × {size}), "
            f"but {len(lines) - 1:,} follow."
        )
    rows = dict(zip(data.classes, members_of(data.labels), strict=True))
    pairs = np.array([_pair(place, fields, rows, data) for place, fields in lines[1:]])

    fold_of_class: dict[int, int] = {}
    for line, labels in enumerate(data.labels[pairs]):
        for label in labels:
            if fold_of_class.setdefault(label, line // (2 * size)) != line // (2 * size):
                raise InputError(
                    f'{lines[line + 1][0]}: "{data.classes[label]}" is also in fold '
                    f"{fold_of_class[label] + 1}. Folds must share no class."
                )
    return np.split(pairs, folds)


def _fields(line: str) -> list[str]:
    separator = next((mark for mark in "\t;," if mark in line.strip()), None)
    return [field for part in line.split(separator) if (field := part.strip().strip('"'))]


def _number(field: str) -> int:
    return int(field) if field.isdecimal() and len(field) < 10 else 0


def _pair(place: str, fields: list[str], rows: dict[str, np.ndarray], data: Dataset) -> list[int]:
    if len(fields) not in (3, 4):
        raise InputError(f"{place}: a pair is `name i j` or `name i other j`.")
    pair = []
    for name, index in (fields[:2], (fields[0 if len(fields) == 3 else 2], fields[-1])):
        if name not in rows:
            raise InputError(f'{place}: the data has no class "{name}".')
        if not 1 <= _number(index) <= len(rows[name]):
            raise InputError(f'{place}: "{name}" has rows 1 to {len(rows[name])}, not {index}.')
        pair.append(int(rows[name][_number(index) - 1]))
    if data.groups[pair[0]] == data.groups[pair[1]]:
        raise InputError(f"{place}: this pairs a row with itself, or with a row of its group.")
    return pair
