"""From an entry of a study file to a typed value, or to one of the four forms."""

import ast
import dataclasses
import math
import re
import types
import typing
from contextlib import suppress
from typing import Any, Literal

from drtstudy.messages import did_you_mean, nearest
from drtstudy.methods.estimator_text import expression_in
from drtstudy.settings.declare import Argument, Reference, Setting, is_reference
from drtstudy.settings.forms import Choices, Fixed, Form, Grid, Range, Value, show
from drtstudy.study.document import Node

MAX_LIST = 1000
MAX_ARGUMENT = 6000  # characters, which is the most that MLflow keeps of a parameter
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_FORM_KEYS = ("grid", "choices", "low", "high", "log")


def read_form(node: Node, setting: Setting) -> Form:
    if not isinstance(node.value, dict):
        if isinstance(node.value, list) and not _item(setting) and setting.type is not Argument:
            raise node.error(
                "is a list. Write {grid: [...]} to run each value, or {choices: [...]} to search."
            )
        return Fixed(read_value(node, setting))
    entries = node.value
    for key, entry in entries.items():
        if key not in _FORM_KEYS:
            raise entry.error(
                f"is not part of a grid, range or choice. {did_you_mean(key, _FORM_KEYS)}"
            )
    if entries.keys() == {"grid"}:
        return Grid(_read_list(entries["grid"], setting))
    if entries.keys() == {"choices"}:
        choices = _read_list(entries["choices"], setting)
        if len(choices) == 1:
            return Fixed(choices[0])
        return Choices(choices).starting_near(setting.default)
    if entries.keys() - {"log"} == {"low", "high"}:
        return _read_range(node, setting)
    raise node.error(
        f"has {' and '.join(entries) or 'nothing in its braces'}. "
        "Write a value, {grid: [...]}, {low: ..., high: ...} or {choices: [...]}."
    )


def read_value(node: Node, setting: Setting) -> Value:
    if setting.type is Argument:
        return _read_argument(node)
    kinds = _kinds(setting)
    text = node.value
    if item := _item(setting):
        entries = node.value if isinstance(node.value, list) else [node]
        if len(entries) > MAX_LIST or (not entries and setting.default != []):
            raise node.error(f"must list from 1 to {MAX_LIST} values.")
        return [read_value(entry, item) for entry in entries]
    if isinstance(text, str):
        if str in kinds or text in kinds or (Reference in kinds and is_reference(text)):
            return text
        if bool in kinds and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
    if int in kinds or float in kinds:
        return _read_number(node, setting, whole=int in kinds)
    raise _wrong_type(node, setting)


def describe_type(setting: Setting) -> str:
    """In words, the values that a setting takes."""
    if item := _item(setting):
        return f"one or a list of: {describe_type(item)}"
    bounds = {"from": setting.at_least, "above": setting.above, "up to": setting.at_most}
    limits = "".join(f" {word} {show(own)}" for word, own in bounds.items() if own is not None)
    names = {
        int: f"a whole number{limits}",
        float: f"a number{limits}",
        str: "text",
        bool: "true or false",
        Reference: "module:Class",
        Argument: "a class, or Python text that builds it",
    }
    words = [kind if isinstance(kind, str) else names[kind] for kind in _kinds(setting)]
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _item(setting: Setting) -> Setting | None:
    """For a list, what each of its entries takes."""
    if typing.get_origin(setting.type) is not list:
        return None
    return dataclasses.replace(setting, type=typing.get_args(setting.type)[0])


def _kinds(setting: Setting) -> list[Any]:
    """The types, and the literal words, that a setting's annotation allows."""
    union = typing.get_origin(setting.type) in (typing.Union, types.UnionType)
    kinds: list[Any] = []
    for member in typing.get_args(setting.type) if union else [setting.type]:
        kinds += typing.get_args(member) if typing.get_origin(member) is Literal else [member]
    return [kind for kind in kinds if kind is not types.NoneType]


def _read_number(node: Node, setting: Setting, whole: bool) -> float:
    text = node.value if isinstance(node.value, str) else ""
    try:
        number = float(text)
    except ValueError:
        raise _wrong_type(node, setting) from None
    if (
        not math.isfinite(number)
        or (whole and not number.is_integer())
        or (setting.at_least is not None and number < setting.at_least)
        or (setting.above is not None and number <= setting.above)
        or (setting.at_most is not None and number > setting.at_most)
    ):
        raise _wrong_type(node, setting)
    if whole and number > 2**53:  # a float would round it
        raise node.error(f"is {node.describe()}, which is too large.")
    return int(number) if whole else number + 0.0  # the sum turns −0 into 0


def _read_argument(node: Node) -> Value:
    """It has the type in which it is written, since to an estimator 1 and 1.0 may differ."""
    if isinstance(node.value, list):
        return [_read_argument(item) for item in node.value]
    if isinstance(node.value, dict):
        raise node.error('is a mapping. Write it as Python in quotes, as in "{0: 1, 1: 5}".')
    text = node.value
    if text is None or text.lower() == "none":
        return "None"
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if len(text) > MAX_ARGUMENT:
        raise node.error(f"takes over {MAX_ARGUMENT:,} characters. Make it a class in a module.")
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    expression = expression_in(text)
    return ast.unparse(expression) if expression else text


def _wrong_type(node: Node, setting: Setting) -> Exception:
    hint = ""
    text = node.value if isinstance(node.value, str) else ""
    if close := nearest(text, [kind for kind in _kinds(setting) if isinstance(kind, str)]):
        hint = f" Did you mean {close}?"
    elif re.fullmatch(r"[\d.]+,[\d,.e-]+", text):
        hint = " Write a decimal point, and no thousands separator."
    return node.error(f"is {node.describe()}, but must be {describe_type(setting)}.{hint}")


def _read_list(node: Node, setting: Setting) -> list[Value]:
    if not isinstance(node.value, list) or not 0 < len(node.value) <= MAX_LIST:
        raise node.error(f"must be a list of 1 to {MAX_LIST} values, as in [a, b].")
    values: list[Value] = []
    for item in node.value:
        value = read_value(item, setting)
        if value in values:
            raise item.error(f"lists {show(value)} twice.")
        values.append(value)
    return values


def _read_range(node: Node, setting: Setting) -> Form:
    entries = node.entries()
    if setting.type is Argument:  # whole numbers if both ends are, unless its default says not
        ends = {type(_read_argument(entries[end])) for end in ("low", "high")}
        whole = ends == {int} and not isinstance(setting.default, float)
        setting = dataclasses.replace(setting, type=int if whole else float)
    kinds = _kinds(setting)
    if int not in kinds and float not in kinds:
        raise node.error("is not a number, so it has no range. Write {choices: [...]}.")
    low = _read_number(entries["low"], setting, int in kinds)
    high = _read_number(entries["high"], setting, int in kinds)
    log = _BOOLEANS.get(str(entries["log"].value).lower()) if "log" in entries else False
    if log is None:
        raise entries["log"].error(f"is {entries['log'].describe()}, but must be true or false.")
    if low > high:
        raise node.error(f"has low {show(low)} above high {show(high)}.")
    if log and low <= 0:
        raise node.error(f"has log: true, so low must be above 0, not {show(low)}.")
    return Range(low, high, log).starting_near(setting.default) if low < high else Fixed(low)
