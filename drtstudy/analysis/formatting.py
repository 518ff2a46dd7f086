"""How measures, numbers and lists are put in tables, plots and sentences."""

import math
from collections.abc import Sequence

from drtstudy.measures import MEASURES

NAMES_SHOWN = 6


def title(measure: str) -> str:
    return MEASURES[measure].title or measure


def number(measure: str, value: float | None, signed: bool = False) -> str:
    """A share in per cent. Empty where there is no value."""
    if value is None or math.isnan(value):
        return ""
    sign = "+" if signed else ""
    if MEASURES[measure].share:
        return f"{round(100 * value, 1) + 0:{sign}.1f}"
    return f"{round(value, 6) + 0:{sign}.3g}"


def span(measure: str, low: float, high: float, signed: bool = False) -> str:
    ends = [number(measure, end, signed) for end in (low, high)]
    return " to ".join(ends) if all(ends) else ""


def p_value(p: float) -> str:
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def enumerated(words: Sequence[str], last: str = "and") -> str:
    if len(words) > NAMES_SHOWN:
        words = [*words[: NAMES_SHOWN - 1], f"{len(words) - NAMES_SHOWN + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
