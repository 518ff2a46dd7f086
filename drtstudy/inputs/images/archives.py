"""A zip or tar archive of images or texts, unpacked once into the cache."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO

from drtstudy.data.cache import derived_folder, files_digest
from drtstudy.errors import InputError
from drtstudy.inputs.images.decoding import SUFFIXES
from drtstudy.inputs.images.folders import TEXTS, is_hidden
from drtstudy.inputs.limits import check_unpacked, check_zip
from drtstudy.messages import quoted

MAX_UNPACKED_GIB = 64
ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def unpacked(path: Path) -> Path:
    """Only images and texts get their content. Any other file is left empty, and a link out."""
    try:
        target = derived_folder() / f"archive-{files_digest([path])[:16]}"
        if target.is_dir():
            return target
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as aside:
            whole = Path(aside, "images")
            whole.mkdir()
            for name, content in _members(path):
                _write(path, whole, name, content)
            if not target.is_dir():  # another process may have been quicker
                whole.rename(target)
    except _DAMAGE as error:
        raise InputError(f"{path} cannot be unpacked: {error}.") from None
    return target


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            check_zip(path, archive, MAX_UNPACKED_GIB)
            for entry in archive.infolist():
                if not entry.is_dir():
                    with archive.open(entry) as content:
                        yield entry.filename, content
        return
    with tarfile.open(path) as tar:
        size = 0
        for count, member in enumerate(tar, 1):
            size += member.size
            check_unpacked(path, size, MAX_UNPACKED_GIB, count)
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, file
        # To tarfile, a cut between two members looks like the end.
        if tar.fileobj and tar.fileobj.tell() < tar.offset + tarfile.BLOCKSIZE:
            raise EOFError("it is cut short")
        # A compressed stream's checksum comes last.
        while tar.fileobj and (rest := tar.fileobj.read(2**20)):
            size += len(rest)
            check_unpacked(path, size, MAX_UNPACKED_GIB)


def _write(archive: Path, folder: Path, name: str, content: IO[bytes]) -> None:
    inner = PurePosixPath(name.replace("\\", "/"))
    if inner.is_absolute() or ".." in inner.parts:
        raise InputError(f"{archive} holds {quoted(name)}, which would lie outside its folder.")
    if any(map(is_hidden, inner.parts)):
        return
    (folder / inner).parent.mkdir(parents=True, exist_ok=True)
    with (folder / inner).open("xb") as file:
        if inner.suffix.lower() in SUFFIXES | TEXTS.suffixes:
            shutil.copyfileobj(content, file)
