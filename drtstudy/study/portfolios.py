"""The first trials of each method, as `benchmarks/replay.py` has learned them on other data."""

import functools
import json
from dataclasses import replace
from importlib import resources

from drtstudy.settings.forms import Choices, Fixed, Form, Range, Value, Values
from drtstudy.study.plan import MethodPlan

_LEARNED_WITH = (Fixed("mlp"), Fixed("residual"), None)


def with_portfolio(method: MethodPlan, kind: str) -> MethodPlan:
    """Of each entry it takes the settings that it searches, where their ranges allow it."""
    space = method.space
    robust = space.get("isometry") == Fixed("worst_case")
    entries = _portfolios().get(kind, {}).get("robust-" * robust + method.objective, [])
    networks = [*_LEARNED_WITH, Fixed("lenet")] if robust else _LEARNED_WITH
    if space.get("network.kind") not in networks:
        return method
    allowed = [searched_part(method, entry) for entry in entries]
    return replace(method, portfolio=list({repr(own): own for own in allowed if own}.values()))


def searched_part(method: MethodPlan, settings: Values) -> Values:
    """Those that it searches, where their ranges allow the value."""
    return {name: v for name, v in settings.items() if _allows(method.space.get(name), v)}


def _allows(form: Form | None, value: Value) -> bool:
    if isinstance(form, Range):
        return isinstance(value, int | float) and form.low <= value <= form.high
    return isinstance(form, Choices) and value in form.choices


@functools.cache
def _portfolios() -> dict[str, dict[str, list[Values]]]:
    return json.loads(resources.files(__package__).joinpath("portfolios.json").read_bytes())
