"""Labels and groups, which may be any text or number, but not measurements."""

import re

import numpy as np

from drtstudy.errors import InputError
from drtstudy.messages import listed

MAX_FRACTIONAL_CLASSES = 20


def check_classes(origin: str, what: str, labels: np.ndarray, remedy: str = "") -> None:
    """Refuses a label that is a continuous quantity. Doses such as 0.5 and 1.5 are classes."""
    values = [str(value) for value in dict.fromkeys(labels.tolist())]
    numbers = [value for value in values if re.fullmatch(r"-?[\d.,]*\d([eE][+-]?\d+)?", value)]
    fractions = [value for value in numbers if re.search("[.,]", value)]
    many = len(values) > min(MAX_FRACTIONAL_CLASSES, len(labels) / 2)
    if fractions and many and len(numbers) > 0.9 * len(values):
        raise InputError(
            f"{origin}: {what} holds continuous numbers, not classes: {len(values):,} different "
            f"values in {len(labels):,} rows, such as {listed(fractions[:3], quote=False)}. "
            f"Choose another label, or bin the values{remedy}."
        )
