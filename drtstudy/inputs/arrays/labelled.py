"""Arrays of rows and labels, from a file or from Python, as a study's rows."""

import dataclasses

import numpy as np

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.arrays.files import Arrays
from drtstudy.inputs.labels import ONE_LABEL, check_classes, several_labels
from drtstudy.inputs.rows import Rows, Unlabelled, with_test
from drtstudy.messages import listed, quoted
from drtstudy.settings.data import DataOptions

_NAMES = {
    "X": ("x", "fea", "data", "features", "embeddings", "images", "arr_0"),
    "y": ("y", "gnd", "labels", "label", "target", "targets", "arr_1"),
}


def array_rows(arrays: Arrays, options: DataOptions) -> Rows:
    """Names that end in `_test` are the file's own test set."""
    held = listed(arrays.names, 10, quote=False) or "nothing"
    for role, key, name in (("X", "array", options.array), ("y", "label", options.label)):
        if name and not find_array(arrays, role, name):
            raise InputError(
                f"{arrays.origin} has no array {quoted(name)}, for data.{key}. It holds {held}."
            )
    rows = _part(arrays, options, "")
    if rows is None:
        raise InputError(
            f"{arrays.origin} holds {held}, but needs X and y. "
            "Name its arrays as data.array and data.label."
        )
    notes = []
    unused = _other_test_names(arrays, options)
    if unused:
        notes.append(
            f"Arrays left out: {listed(unused)}. Beside X and y, only X_test and y_test are a "
            "test set."
        )
        arrays = dataclasses.replace(arrays, names=[n for n in arrays.names if n not in unused])
    rows = dataclasses.replace(rows, notes=notes, likely_groups=_likely_groups(arrays, options))
    test = _part(arrays, options, "_test")
    if test is None:
        return rows
    if test.x.shape[1:] != rows.x.shape[1:]:
        raise InputError(
            f"{arrays.origin}: a row of X has shape {rows.x.shape[1:]}, "
            f"but one of X_test {test.x.shape[1:]}."
        )
    return with_test(rows, test)


def find_array(arrays: Arrays, role: str, given: str | None, end: str = "") -> str | None:
    """The array for X or y, by the user's name for it or else by the usual ones."""
    if not end and given in arrays.names:
        return given
    for wanted in [given] if given else _NAMES[role]:
        for spellings in _spellings(wanted, end):
            found = [name for name in arrays.names if name.lower() in spellings]
            if len(found) > 1:
                raise InputError(
                    f"{arrays.origin}: two arrays could be {role}{end}. Keep one of them."
                )
            if found:
                return found[0]
    return None


def _spellings(name: str, end: str) -> tuple[set[str], set[str]]:
    """The regular ones, and those that count only in their absence."""
    stem = name.lower().removesuffix("_train")
    part = end.lstrip("_") or "train"
    return {stem + end, f"{stem}_{part}"}, {f"{part}_{stem}", stem + part}


def _likely_groups(arrays: Arrays, options: DataOptions) -> list[str]:
    from drtstudy.inputs.tables.roles import names_a_subject  # which needs pyarrow

    names = (name for name in arrays.names if name not in (options.label, options.array))
    return [name for name in names if name in ("group", "groups") or names_a_subject(name)]


def _other_test_names(arrays: Arrays, options: DataOptions) -> list[str]:
    """A file of X and y may hold anything besides. Stored studies depend on its being ignored."""
    for role, given in (("X", options.array), ("y", options.label)):
        if (find_array(arrays, role, given) or "").lower() not in _spellings(role, "")[0]:
            return []
    stems = (stem for names in _NAMES.values() for stem in names)
    tests = {name for stem in stems for names in _spellings(stem, "_test") for name in names}
    used = {"x_test", "y_test", f"{options.group}_test".lower()}
    return [name for name in arrays.names if name.lower() in tests - used]


def _part(arrays: Arrays, options: DataOptions, end: str) -> Rows | None:
    x_name = find_array(arrays, "X", options.array, end)
    y_name = find_array(arrays, "y", options.label, end)
    if not (x_name and y_name):
        if end and (x_name or y_name):
            raise InputError(f"{arrays.origin} needs both X_test and y_test, or neither.")
        return None
    x = checked_rows(arrays.origin, x_name, arrays.read(x_name))
    y = arrays.read(y_name)
    if y.ndim == 2 and len(y) == len(x) and y.shape[1] > 1:
        raise InputError(f"{arrays.origin}: {y_name} is {y.dtype} of shape {y.shape}. {ONE_LABEL}")
    known = np.ones(len(x), bool) if end else has_label(y, len(x))
    if not known.any():
        raise InputError(f"{arrays.origin}: {y_name} is empty in every row.")
    labels = _names(arrays.origin, y_name, y if known.all() else y.ravel()[known], known.sum())
    if y.dtype.kind in "SU" and (row := several_labels(labels)) is not None:
        place = f"{y_name}[{np.flatnonzero(known)[row]}]"
        raise InputError(f"{arrays.origin}: {place} is {quoted(labels[row])}. {ONE_LABEL}")
    if y.dtype.kind == "f":  # text is a name, even if it reads "1.1"
        check_classes(arrays.origin, y_name, labels)
    groups = groups_of(arrays, options.group + end, len(x)) if options.group else None
    declared = None if arrays.untyped else "str" if y.dtype.kind in "SU" else y.dtype.name
    if declared and y.dtype.kind == "f" and not known.all() and not (y.ravel()[known] % 1).any():
        declared = "int64"  # which became floats only to have gaps
    intake = InputSchema(label_type=declared)
    rows = Rows(arrays.origin, x, labels, groups, intake=intake, positions=np.flatnonzero(known))
    if known.all():
        return rows
    return dataclasses.replace(
        rows,
        x=x[known],
        groups=None if groups is None else groups[known],
        unlabelled=Unlabelled(x[~known], groups=None if groups is None else groups[~known]),
    )


def groups_of(arrays: Arrays, name: str, rows: int) -> np.ndarray:
    if name not in arrays.names:
        raise InputError(f"{arrays.origin} has no array {name}, which data.group asks for.")
    return _names(arrays.origin, name, arrays.read(name), rows)


def has_label(y: np.ndarray, rows: int) -> np.ndarray:
    """An empty label is NaN or an empty text."""
    if y.size != rows or y.dtype.kind not in "fSU":
        return np.ones(rows, bool)
    return ~np.isnan(y.ravel()) if y.dtype.kind == "f" else np.char.str_len(y.ravel()) > 0


def checked_rows(origin: str, name: str, x: np.ndarray) -> np.ndarray:
    """NaN is a missing value in rows of features, but not in images."""
    if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 4 or x.size == 0:
        raise InputError(
            f"{origin}: {name} is {x.dtype} of shape {x.shape}. "
            "It must be numbers, as (rows, features) or a stack of images."
        )
    bad = np.isinf(x) if x.ndim == 2 else ~np.isfinite(x)
    if bad.any():
        place = ", ".join(str(i) for i in np.unravel_index(bad.argmax(), x.shape))
        raise InputError(f"{origin}: {name}[{place}] is {x.flat[bad.argmax()]}. Correct it.")
    return x


def _names(origin: str, name: str, y: np.ndarray, rows: int) -> np.ndarray:
    if y.shape not in ((rows,), (rows, 1), (1, rows)) or y.dtype.kind not in "biufSU":
        raise InputError(
            f"{origin}: {name} is {y.dtype} of shape {y.shape}. "
            f"It must be one number or text for each of the {rows} rows."
        )
    y = y.ravel()
    if y.dtype.kind == "S":
        return np.char.decode(y, "utf-8", "backslashreplace")
    if y.dtype.kind != "f":
        return y
    finite = np.isfinite(y)
    if not finite.all():
        row = finite.argmin()
        raise InputError(f"{origin}: {name}[{row}] is {y[row]}. Every row needs a value.")
    if (y == y.round()).all():
        return y.astype(np.int64)
    return np.array([str(value).removesuffix(".0") for value in y])
