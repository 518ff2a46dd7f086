"""How measures, numbers and lists are put in tables, plots and sentences."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from drtstudy.ledger.status import CellStatus
from drtstudy.measures.base import Measure
from drtstudy.settings.forms import Values, show
from drtstudy.study.catalogue import short_names

NAMES_SHOWN = 6
SIZE = "train_per_class"


def title(measure: Measure) -> str:
    return measure.title or measure.name


def number(measure: Measure, value: float | None, signed: bool = False) -> str:
    """A share in per cent. Empty where there is no value."""
    if value is None or math.isnan(value):
        return ""
    sign = "+" if signed else ""
    if measure.share:
        return f"{round(100 * value, 1) + 0:{sign}.1f}"
    return f"{round(value, 6) + 0:{sign}.3g}"


def span(measure: Measure, low: float, high: float, signed: bool = False) -> str:
    ends = [number(measure, end, signed) for end in (low, high)]
    return " to ".join(ends) if all(ends) else ""


def cell_name(found: CellStatus) -> str:
    """Without the training size, which a sentence gives once."""
    return at_point(found.cell.method.label, found.cell.axes)


def at_point(label: str, point: Values) -> str:
    axes = {name: value for name, value in point.items() if name != SIZE}
    shown = [f"{short}={show(axes[name])}" for name, short in short_names(axes).items()]
    return " ".join([label, *shown])


def p_value(p: float) -> str:
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def counts(needed: Mapping[Any, int]) -> str:
    """Such as `4,000 test rows and 20 searches`."""
    return enumerated([f"{count:,} {what}" for what, count in needed.items()])


def duration(seconds: float) -> str:
    for limit, length, unit in ((90, 1, "s"), (5400, 60, "min")):
        if seconds < limit:
            return f"{float(f'{seconds / length:.2g}'):g} {unit}"
    return f"{seconds / 3600:,.1f} h"


def enumerated(words: Sequence[str], last: str = "and") -> str:
    if len(words) > NAMES_SHOWN:
        words = [*words[: NAMES_SHOWN - 1], f"{len(words) - NAMES_SHOWN + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
