"""IDX files, in which MNIST and its kin are published: one for images and one for labels."""

import re
from pathlib import Path

import numpy as np

from drtstudy.errors import InputError
from drtstudy.inputs.arrays.files import MAX_UNPACKED_GIB, Arrays
from drtstudy.inputs.packed import beginning, content
from drtstudy.messages import listed

_NAME = re.compile(r"(?!\.)(.*?)(images|labels)[-._]idx\d.*", re.IGNORECASE)
_MAGIC = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]")


def idx_arrays(path: Path) -> Arrays | None:
    """Of a folder of such files, or of one file of images and the labels beside it."""
    if path.is_dir():
        files = _named_files(path) or _named_files(path / "raw")  # where torchvision keeps them
    elif not _MAGIC.match(beginning(path, 4)):
        return None
    elif own := _NAME.fullmatch(path.name):
        files = {key: file for key, file in _named_files(path.parent).items() if key[0] == own[1]}
        files[own[1], own[2].lower()] = path
    else:
        files = {("", "images"): path}
    named: dict[str, Path] = {}
    for (prefix, kind), file in files.items():
        tested = path.is_dir() and re.search("t10k|test", prefix, re.IGNORECASE)
        name = ("X" if kind == "images" else "y") + ("_test" if tested else "")
        if named.setdefault(name, file) != file:
            raise InputError(
                f"{path} holds several data sets, such as {listed([named[name].name, file.name])}. "
                "Name one file of images as data.source, and another as data.test."
            )
    if not named:
        return None
    return Arrays(str(path), list(named), lambda name: _read(named[name]), untyped=True)


def _named_files(folder: Path) -> dict[tuple[str, str], Path]:
    """By their prefix and kind. An unpacked file wins over its packed copy."""
    paths = sorted(folder.glob("*[iI][dD][xX]*"), reverse=True)
    found = ((_NAME.fullmatch(path.name), path) for path in paths if path.is_file())
    return {(name[1], name[2].lower()): path for name, path in found if name}


def _read(path: Path) -> np.ndarray:
    import idx2numpy

    try:
        array = idx2numpy.convert_from_file(content(path, MAX_UNPACKED_GIB))
    except (idx2numpy.FormatError, OverflowError) as error:
        raise InputError(f"{path} is not a whole IDX file: {str(error).rstrip('.')}.") from None
    return array.astype(array.dtype.newbyteorder("="))
