"""A model keeps its classes as texts, and gives them back in the type of the user's labels."""

import re
from typing import Any

import numpy as np

from drtstudy.errors import InputError


def as_labels(classes: list[str], declared: str | None) -> np.ndarray:
    """Where the data declared no type, they are whole numbers if all the names are."""
    names = np.array(classes, dtype=object)
    if declared is None:
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes)
        declared = "int64" if whole else "str"
    if declared == "bool":
        return names == "True"
    return names if declared == "str" else names.astype(declared)


def label_names(y: Any) -> tuple[list[str], str | None]:
    """As a model keeps them, and numpy's name for their type."""
    values = np.atleast_1d(np.asarray(y))
    if values.ndim != 1:
        raise InputError(f"y has shape {values.shape}, but must have one label for each sample.")
    if values.dtype == object and not any(isinstance(v, str | None) for v in values):
        values = np.array(values.tolist())
    names = [v.decode() if isinstance(v, bytes) else str(v) for v in values]
    for row, (value, name) in enumerate(zip(values, names, strict=True)):
        if value is None or name in ("", "<NA>") or value != value:
            raise InputError(f"Label {row + 1} is missing. Every example needs a class.")
    if values.dtype.kind == "f":
        names = [name.removesuffix(".0") for name in names]
    return names, values.dtype.name if values.dtype.kind in "biuf" else "str"


def can_spell(names: list[str], kind: str | None) -> bool:
    """Whether labels of that type can hold these names."""
    try:
        spelled = [str(label) for label in as_labels(names, kind)]
    except (ValueError, OverflowError):
        return False
    return all(own in (name, f"{name}.0") for own, name in zip(spelled, names, strict=True))
