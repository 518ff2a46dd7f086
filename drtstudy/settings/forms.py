"""The four forms of a setting: fixed, a grid axis, a searched range and searched choices."""

from dataclasses import dataclass
from typing import Any, TypeAlias

Value: TypeAlias = bool | int | float | str | list[Any] | None
Values: TypeAlias = dict[str, Value]
"""One value for each setting, by its dotted name."""


@dataclass(frozen=True)
class Fixed:
    value: Value

    def __str__(self) -> str:
        return show(self.value)


@dataclass(frozen=True)
class Grid:
    grid: list[Value]

    def __str__(self) -> str:
        return f"{{grid: {show(self.grid)}}}"


@dataclass(frozen=True)
class Range:
    """An interval over which a numeric setting is searched, for the `search` of `setting`.

    Parameters
    ----------
    low, high : int or float
        The bounds, both included. An `int` setting is searched over the whole numbers among them.
    log : bool, default=False
        Whether to search on a logarithmic scale, for which `low` must be above 0.
    start : int or float, optional
        The value that the first trial takes. Leave it out: a study sets it to the setting's
        default, or to the bound nearest to that.

    Examples
    --------
    It prints as a study file would write it:

    >>> from drtstudy.plugins import Range
    >>> print(Range(0.05, 2.0, log=True))
    {low: 0.05, high: 2, log: true}
    """

    low: float
    high: float
    log: bool = False
    start: Value = None  # what the first trial takes

    def __str__(self) -> str:
        log = ", log: true" if self.log else ""
        return f"{{low: {show(self.low)}, high: {show(self.high)}{log}}}"

    def starting_near(self, default: Value) -> "Range":
        wanted = default if isinstance(default, int | float) else self.high
        return Range(self.low, self.high, self.log, min(max(wanted, self.low), self.high))


@dataclass(frozen=True)
class Choices:
    """A list of values among which a setting is searched, for the `search` of `setting`.

    Parameters
    ----------
    choices : list
        The values, each of the setting's type. The search assumes no order among them.
    start : object, optional
        The value that the first trial takes. Leave it out: a study sets it to the setting's
        default if that is among the choices, and otherwise to the first of them.

    Examples
    --------
    It prints as a study file would write it:

    >>> from drtstudy.plugins import Choices
    >>> print(Choices(["hard", "soft"]))
    {choices: [hard, soft]}
    """

    choices: list[Value]
    start: Value = None  # what the first trial takes

    def __str__(self) -> str:
        return f"{{choices: {show(self.choices)}}}"

    def starting_near(self, default: Value) -> "Choices":
        return Choices(self.choices, default if default in self.choices else self.choices[0])


Searched: TypeAlias = Range | Choices
Form: TypeAlias = Fixed | Grid | Searched
Space: TypeAlias = dict[str, Form]


def listed_values(form: Form) -> list[Value]:
    """Every value that a form names: for a range, its two ends."""
    match form:
        case Fixed(value):
            return [value]
        case Grid(values) | Choices(values):
            return values
    return [form.low, form.high]


def space_from_json(stored: dict[str, Any]) -> Space:
    kinds: dict[str, Any] = {"value": Fixed, "grid": Grid, "low": Range, "choices": Choices}
    return {
        name: next(kinds[key] for key in kinds if key in form)(**form)
        for name, form in stored.items()
    }


def show(value: object, digits: int = 12) -> str:
    """A value as it would be typed in a study file."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    if isinstance(value, list):
        return f"[{', '.join(show(item, digits) for item in value)}]"
    return str(value)
