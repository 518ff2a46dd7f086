"""What an archive may hold. A workbook and an `.npz` file are archives too."""

import zipfile
from pathlib import Path

from drtstudy.errors import InputError

MAX_MEMBERS = 1_000_000
MAX_PACKING = 500  # how many times smaller than its content a large compressed file may be
_ANY_PACKING_BELOW = 2**28


def check_unpacked(
    path: Path, size: int, most_gib: float, members: int = 0, dense: bool = True
) -> None:
    """Content that is not `dense` may well be mostly zeros, and so pack into almost nothing."""
    if members > MAX_MEMBERS:
        raise InputError(f"{path} holds more than {MAX_MEMBERS:,} files.")
    if size > most_gib * 2**30:
        raise InputError(f"{path} unpacks to more than {most_gib} GiB.")
    if dense and size > _ANY_PACKING_BELOW and size > MAX_PACKING * path.stat().st_size:
        raise InputError(f"{path} unpacks to more than {MAX_PACKING} times its size.")


def check_zip(path: Path, archive: zipfile.ZipFile, most_gib: float, dense: bool = True) -> None:
    """By its directory alone: zipfile never yields more of a member than that announces."""
    members = archive.infolist()
    check_unpacked(path, sum(member.file_size for member in members), most_gib, len(members), dense)
