"""Labels and groups, which may be any text or number, but not measurements or sets of labels."""

import re
from collections import Counter

import numpy as np

from drtstudy.errors import InputError
from drtstudy.messages import listed

MAX_FRACTIONAL_CLASSES = 20
ONE_LABEL = (
    "drtstudy takes one class for each row, not several labels. Keep one of them, or give each "
    "combination a name of its own."
)
_NUMBER = re.compile(r"-?[\d.,]*\d([eE][+-]?\d+)?")
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\((.*)\)", re.DOTALL)
_QUOTED = re.compile(r"""(?:'[^']*'|"[^"]*")""")


def is_fraction(text: str) -> bool:
    """By its value: 3.000 and 3e+00 are whole numbers, and 3e-02 is none."""
    if re.fullmatch(r"-?\d{1,3}(,\d{3})+\.\d+|-?\d{1,3}(\.\d{3})+,\d+", text):
        text = re.sub(r"[.,](?=.*[.,])", "", text)
    if not re.fullmatch(r"-?\d*[.,]?\d+([eE][+-]?\d\d?)?", text):
        return False
    return not float(text.replace(",", ".")).is_integer()


def several_labels(labels: np.ndarray) -> int | None:
    """The first row whose text is a list of labels, like `['a', 'b']` or `a|b`.

    "Smith, John" and "[0, 10]" are classes. So without quotation marks or a third value, the parts
    must also be classes on their own, or come in another order.
    """
    texts = [str(label) for label in labels.tolist()]
    parts = {text: _parts(text) for text in dict.fromkeys(texts)}
    lists = set(parts.values())
    orders = Counter(tuple(sorted(own)) for own in lists)
    for text, own in parts.items():
        if len(own) < 2:
            continue
        evident = _BRACKETED.fullmatch(text) and (len(own) > 2 or _QUOTED.match(text, 1))
        alone = all((part,) in lists for part in own)
        if evident or alone or orders[tuple(sorted(own))] > 1:
            return texts.index(text)
    return None


def _parts(text: str) -> tuple[str, ...]:
    if re.fullmatch(r"-?\d+,\d+", text):  # a decimal comma
        return (text,)
    if not _BRACKETED.fullmatch(text):
        parts = re.split(r"[,;|]", text)
    elif _QUOTED.match(text, 1):
        parts = [part[1:-1] for part in _QUOTED.findall(text)]
    else:  # numpy prints numbers without commas
        parts = re.split(r"[,;|]|(?<=[\d.])\s+(?=-?\d)", text[1:-1])
    return tuple(filter(None, map(str.strip, parts)))


def check_classes(origin: str, what: str, labels: np.ndarray, remedy: str = "") -> None:
    """Refuses a label that is a continuous quantity. Doses such as 0.5 and 1.5 are classes."""
    values = [str(value) for value in dict.fromkeys(labels.tolist())]
    numbers = [value for value in values if _NUMBER.fullmatch(value)]
    fractions = [value for value in numbers if is_fraction(value)]
    many = len(values) > min(MAX_FRACTIONAL_CLASSES, len(labels) / 2)
    if fractions and many and len(numbers) > 0.9 * len(values):
        raise InputError(
            f"{origin}: {what} holds continuous numbers, not classes: {len(values):,} different "
            f"values in {len(labels):,} rows, such as {listed(fractions[:3], quote=False)}. "
            f"Choose another label, or bin the values{remedy}."
        )
