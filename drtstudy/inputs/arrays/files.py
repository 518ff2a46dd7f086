"""Named arrays from NumPy, MATLAB, HDF5 and safetensors files. Nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import safetensors
import safetensors.numpy

from drtstudy.errors import InputError
from drtstudy.inputs.limits import check_unpacked, check_zip

MAX_UNPACKED_GIB = 32
HDF5 = (".h5", ".hdf5")
SUFFIXES = (".npz", ".npy", ".mat", ".safetensors", *HDF5)
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    MemoryError,
    OverflowError,
    RuntimeError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Arrays:
    """Each is read only when it is asked for, so that the file may hold anything besides."""

    origin: str
    names: list[str]
    read: Callable[[str], np.ndarray]
    untyped: bool = False  # the format, and not the user, chose the type of the labels


def holds_arrays(path: Path) -> bool:
    return (path.suffix.lower() in SUFFIXES and not path.is_dir()) or _is_npz(path)


def _is_npz(path: Path) -> bool:
    """By its members, whatever its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except _DAMAGE:
        return False
    return bool(names) and all(name.endswith(".npy") for name in names)


def open_arrays(path: Path) -> Arrays:
    suffix = ".npz" if _is_npz(path) else path.suffix.lower()
    if suffix == ".mat":
        return _open_mat(path)
    if suffix in HDF5:
        return _open_hdf5(path)
    if suffix == ".safetensors":
        with _reading(path, safetensors.SafetensorError, TypeError, AttributeError):
            tensors = safetensors.numpy.load_file(path)
        return Arrays(str(path), list(tensors), tensors.__getitem__)
    if suffix == ".npy":
        with _reading(path), path.open("rb") as file:
            array = _read_npy(path, "it", file)
        return Arrays(str(path), ["X"], lambda _: array)
    with _reading(path), zipfile.ZipFile(path) as archive:
        check_zip(path, archive, MAX_UNPACKED_GIB, dense=False)
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}

    def read(name: str) -> np.ndarray:
        with _reading(path), zipfile.ZipFile(path) as archive, archive.open(members[name]) as file:
            return _read_npy(path, name, file)

    return Arrays(str(path), list(members), read)


@contextmanager
def _reading(path: Path, *more: type[Exception]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE + more as error:
        cause = str(error).rstrip(".")
        raise InputError(f"{path} is not a readable {path.suffix} file: {cause}.") from None


def _read_npy(path: Path, name: str, file: IO[bytes]) -> np.ndarray:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        if "Object arrays" not in str(error):
            raise
        raise InputError(
            f"{path}: {name} holds Python objects, which are never loaded. "
            "Save it as numbers or text, with .astype(float) or .astype(str)."
        ) from None


def _open_mat(path: Path) -> Arrays:
    from scipy import io, sparse

    faults = (io.matlab.MatReadError, TypeError, IndexError)
    with _reading(path, *faults):
        if io.matlab.matfile_version(path)[0] > 1:
            raise InputError(f"{path} is in MATLAB's format 7.3. Save it again with -v7.")
        shapes = {name: shape for name, shape, _ in io.whosmat(path)}

    def read(name: str) -> np.ndarray:
        check_unpacked(path, 8 * math.prod(shapes[name]), MAX_UNPACKED_GIB, dense=False)
        with _reading(path, *faults):
            array = io.loadmat(path, variable_names=[name])[name]
        if sparse.issparse(array):
            return array.toarray()
        if array.dtype.kind == "O" and all(np.size(cell) == 1 for cell in array.flat):
            return np.array([np.ravel(cell)[0] for cell in array.flat])  # a cell array of names
        return np.char.rstrip(array) if array.dtype.kind == "U" else array

    return Arrays(str(path), list(shapes), read, untyped=True)


def _open_hdf5(path: Path) -> Arrays:
    """`train/data` goes by the name `train_data`. No link to another file is followed."""
    if not find_spec("h5py"):
        raise InputError(f"{path} is an HDF5 file, which needs h5py: pip install 'drtstudy[hdf5]'.")
    import h5py

    places: dict[str, str] = {}

    def note(place: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual):
            places[place.replace("/", "_")] = place

    with _reading(path), h5py.File(path) as file:
        file.visititems(note)

    def read(name: str) -> np.ndarray:
        with _reading(path), h5py.File(path) as file:
            item = file[places[name]]
            check_unpacked(path, item.nbytes, MAX_UNPACKED_GIB, dense=False)
            return item[...].astype(bytes) if h5py.check_string_dtype(item.dtype) else item[...]

    return Arrays(str(path), list(places), read)
