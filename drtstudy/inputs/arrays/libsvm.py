"""LIBSVM's lines, such as `0 1:3.1 2:-0.1`, which leave out every zero."""

import io
import re
from pathlib import Path

from drtstudy.errors import InputError
from drtstudy.inputs.arrays.files import MAX_UNPACKED_GIB, Arrays
from drtstudy.inputs.labels import ONE_LABEL
from drtstudy.inputs.packed import first_lines, text_of

MAX_TEXT_GIB = 8
_LINE = re.compile(r"([-+\d.,eE]+\s+)?(qid:\d+\s+)?\d+:[-+\d.eE]+(\s+\d+:.*|\s*#.*|\s+\d*)?")


def is_libsvm(path: Path) -> bool:
    """A row of nothing but zeros is its label alone."""
    lines = [line for line in first_lines(path)[:50] if not line.startswith(("#", "```"))]
    lines = [line for line in lines if not re.fullmatch(r"[-+\d.]+", line)]
    return sum(bool(_LINE.fullmatch(line)) for line in lines) > len(lines) / 2


def open_libsvm(
    path: Path, first: int | None = None, width: int | None = None
) -> tuple[Arrays, int, list[str]]:
    """The arrays, the index of the first feature, and notes.

    No file says whether it counts from 0 or from 1, or how many features there are. So a second
    file takes `first` and `width` from the study's own.
    """
    from sklearn.datasets import load_svmlight_file

    text = text_of(path, MAX_TEXT_GIB)[0].encode()

    def load(lines: bytes) -> tuple:
        return load_svmlight_file(io.BytesIO(lines), zero_based=True, query_id=True)

    try:
        x, y, queries = load(text)
    except (ValueError, OverflowError):
        for number, line in enumerate(text.splitlines(), 1):
            try:
                load(line)
            except (ValueError, OverflowError):
                if re.match(rb"\s*\d+(,\d+)+\s", line):
                    raise InputError(f"{path}: line {number} lists labels. {ONE_LABEL}") from None
                raise InputError(
                    f"{path}: line {number} is not in LIBSVM's form LABEL INDEX:VALUE, with one "
                    "number as its label and rising indices. If the label is unknown, write 0."
                ) from None
        raise
    if first is None:
        first = int(0 not in x.indices)
    elif first and 0 in x.indices:
        raise InputError(
            f"{path} has a feature of index 0, but the study's data counts its features from 1. "
            "Write it the same way, as with zero_based=False in scikit-learn."
        )
    width = width or x.shape[1] - first
    if 8 * len(y) * width > MAX_UNPACKED_GIB * 2**30:
        raise InputError(
            f"{path} has {len(y):,} rows of {width:,} features, which take more than "
            f"{MAX_UNPACKED_GIB} GiB once their zeros are filled in."
        )
    unknown = int((x.indices >= first + width).sum())
    note = (
        f"Values left out, since the study's features have the indices {first} to "
        f"{first + width - 1}: {unknown:,} of {x.nnz:,}."
    )
    x.resize((len(y), first + width))
    found = {"X": x[:, first:].toarray(), "y": y} | ({"qid": queries} if len(queries) else {})
    arrays = Arrays(str(path), list(found), found.__getitem__, untyped=True)
    return arrays, first, [note] if unknown else []
