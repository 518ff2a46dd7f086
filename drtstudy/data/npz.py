"""A user's `.npz` file: arrays X and y, and optionally X_test and y_test."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.errors import InputError

MAX_UNPACKED_GIB = 32


def read_npz(path: Path, group: str | None = None) -> Dataset:
    """`group` names an array of groups; that name with `_test` holds those of the test rows."""
    arrays = _arrays(path, (group, f"{group}_test") if group else ())
    x, y = _rows(path, arrays, "X", "y")
    test_rows = 0
    if "X_test" in arrays or "y_test" in arrays:
        test_x, test_y = _rows(path, arrays, "X_test", "y_test")
        if test_x.shape[1:] != x.shape[1:]:
            raise InputError(
                f"{path}: a row of X has shape {x.shape[1:]}, but one of X_test {test_x.shape[1:]}."
            )
        x, y, test_rows = np.concatenate([x, test_x]), np.concatenate([y, test_y]), len(test_y)
    if group is None:
        return from_arrays(x, y, test_rows)
    sizes = {group: len(y) - test_rows} | ({f"{group}_test": test_rows} if test_rows else {})
    groups = np.concatenate([_labels(path, arrays, name, rows) for name, rows in sizes.items()])
    return from_arrays(x, y, test_rows, groups)


def _arrays(path: Path, extra: tuple[str, ...]) -> dict[str, np.ndarray]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
            if sum(member.file_size for member in members.values()) > MAX_UNPACKED_GIB * 2**30:
                raise InputError(f"{path} unpacks to more than {MAX_UNPACKED_GIB} GiB.")
            for stored, member in members.items():
                usual = stored.lower().replace("x", "X").removesuffix("_train")
                name = stored if stored in extra else usual
                if name in arrays:
                    raise InputError(f"{path}: two arrays could be {name}. Keep one of them.")
                if name in ("X", "y", "X_test", "y_test", *extra):
                    with archive.open(member) as file:
                        arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"data.source: there is no file {path.resolve()}.") from None
    except (OSError, EOFError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path}: {stored} holds Python objects, which are never loaded. "
                f"Save it as numbers or text, as in {stored}.astype(str)."
            ) from None
        raise InputError(f"{path} is not a readable .npz file: {error}.") from None
    if "X" not in arrays or "y" not in arrays:
        raise InputError(
            f"{path} holds {', '.join(list(members)[:10]) or 'nothing'}, but needs X and y. "
            "Save it with numpy.savez(path, X=rows, y=labels)."
        )
    return arrays


def _rows(
    path: Path, arrays: dict[str, np.ndarray], x_name: str, y_name: str
) -> tuple[np.ndarray, np.ndarray]:
    if x_name not in arrays or y_name not in arrays:
        raise InputError(f"{path} needs both {x_name} and {y_name}, or neither.")
    x = arrays[x_name]
    if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 4 or x.size == 0:
        raise InputError(
            f"{path}: {x_name} is {x.dtype} of shape {x.shape}. "
            "It must be numbers, as (rows, features) or a stack of images."
        )
    if not (finite := np.isfinite(x)).all():
        place = ", ".join(str(i) for i in np.unravel_index(finite.argmin(), x.shape))
        raise InputError(f"{path}: {x_name}[{place}] is {x.flat[finite.argmin()]}. Correct it.")
    return x, _labels(path, arrays, y_name, len(x))


def _labels(path: Path, arrays: dict[str, np.ndarray], name: str, rows: int) -> np.ndarray:
    if name not in arrays:
        raise InputError(f"{path} has no array {name}, which data.group asks for.")
    y = arrays[name]
    if y.shape not in ((rows,), (rows, 1)) or y.dtype.kind not in "biufSU":
        raise InputError(
            f"{path}: {name} is {y.dtype} of shape {y.shape}. "
            f"It must be one number or text for each of the {rows} rows."
        )
    y = y.ravel()
    if y.dtype.kind == "S":
        return np.char.decode(y, "utf-8", "backslashreplace")
    if y.dtype.kind != "f":
        return y
    if not (whole := np.isfinite(y) & (y == y.round())).all():
        row = whole.argmin()
        raise InputError(
            f"{path}: {name}[{row}] is {y[row]}. Labels and groups are whole numbers or text."
        )
    return y.astype(np.int64)
