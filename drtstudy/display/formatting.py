"""How measures, numbers and lists are put in tables, plots and sentences."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.intervals import Interval
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.measures.base import Measure
from drtstudy.measures.stresses.base import Stress
from drtstudy.messages import did_you_mean
from drtstudy.settings.forms import Value, Values, show
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import Cell

NAMES_SHOWN = 6
_LENGTHS = {"l2": "ℓ2 length", "linf": "ℓ∞ length"}


def title(measure: Measure) -> str:
    return measure.title or measure.name


def headed(measure: Measure) -> str:
    """Its title with its unit."""
    return title(measure) + " (%)" * measure.share


def number(measure: Measure, value: float | None, signed: bool = False) -> str:
    """A share in per cent. Empty where there is no value."""
    if value is None or math.isnan(value):
        return ""
    sign = "+" if signed else ""
    if measure.share:
        return f"{round(100 * value, 1) + 0:{sign}.1f}"
    return f"{round(value, 6) + 0:{sign}.3g}"


def points(measure: Measure, value: float | None) -> str:
    return number(measure, value) + " points" * measure.share


def span(measure: Measure, interval: Interval, signed: bool = False) -> str:
    ends = [number(measure, end, signed) for end in (interval.low, interval.high)]
    return " to ".join(ends) if all(ends) else ""


def with_interval(measure: Measure, score: Interval, named: str = "", signed: bool = False) -> str:
    """Such as `93.1% (90.2 to 95.0)`. A `signed` one is a difference, and so in points."""
    unit = " points" if signed else "%"
    ends = span(measure, score, signed)
    return (
        number(measure, score.mean, signed) + unit * measure.share + (ends and f" ({named}{ends})")
    )


def gap(comparison: Comparison) -> str:
    return with_interval(comparison.measure, comparison.difference, signed=True)


def excludes_zero(interval: Interval) -> bool:
    return bool(interval.low > 0 or interval.high < 0)


def pool_name(view: StudyView) -> str:
    return "test" if view.tested else "validation"


def cell_name(cell: Cell, point: Values | None = None, link: str = " ") -> str:
    """Its method and its point on the grids, but for the size, which a sentence gives once."""
    axes = {name: value for name, value in (point or cell.axes).items() if name != SIZE}
    shown = " ".join(f"{short}={show(axes[name])}" for name, short in short_names(axes).items())
    return cell.method.label + (shown and link + shown)


def length_name(stress: Stress) -> str:
    """What its size is."""
    return _LENGTHS[stress.length[0]] if stress.length else stress.size_label


class NeighbourUnit(NamedTuple):
    length: float
    name: str  # of that length's own unit


def neighbour_unit(view: StudyView, dataset: str, stress: Stress) -> NeighbourUnit | None:
    """For a stress whose size is in `neighbour` units."""
    if not stress.length or stress.length[1] != "neighbour":
        return None
    facts = view.header.data[dataset]
    space = "features" if InputSchema.from_json(facts.intake).backbone else "standardised columns"
    space = "pixel values" if facts.shape[1:] else space
    return NeighbourUnit(facts.neighbour[stress.length[0]], f"{length_name(stress)} in {space}")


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


def check_choice(name: str, value: str | None, valid: Collection[str]) -> None:
    if value is not None and value not in valid:
        raise InputError(f"{name} cannot be {value}. {did_you_mean(value, valid)}")


def ordered(values: Sequence[Value]) -> list[Value]:
    """Each once: the numbers by size, then the rest as they came."""
    distinct = list({show(value): value for value in values}.values())
    return sorted(distinct, key=lambda value: value if is_number(value) else np.inf)  # type: ignore[arg-type, return-value]


def is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
