"""How a setting is declared: its type, default, search range and description in one place."""

import dataclasses
import functools
import typing
from dataclasses import dataclass
from typing import Any, TypeVar

from drtstudy.study.forms import Fixed, Form, Searched, Value, Values

Group = TypeVar("Group")


@dataclass(frozen=True)
class Setting:
    """What a study file may say for one key."""

    default: Value
    doc: str
    search: Searched | None = None
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    when: tuple[str, str] | None = None  # applies only while this other setting has this value
    key: str | None = None  # its name in a study file, where Python does not allow that name
    attribute: str = ""
    type: Any = None

    def default_form(self) -> Form:
        return self.search.starting_near(self.default) if self.search else Fixed(self.default)


def setting(default: Value, *, doc: str, **details: Any) -> Any:
    """Declare a field of a settings dataclass. `details` are the fields of `Setting`."""
    metadata = {"setting": Setting(default, doc, **details)}
    if isinstance(default, list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def settings_of(group: type, section: str = "") -> dict[str, Setting]:
    """The settings that a dataclass declares, by dotted name within `section`."""
    return _settings_of(group, section)


@functools.cache  # which would hide the signature from type checkers
def _settings_of(group: type, section: str) -> dict[str, Setting]:
    prefix = f"{section}." if section else ""
    types = typing.get_type_hints(group)
    found = {}
    for field in dataclasses.fields(group):
        if declared := field.metadata.get("setting"):
            when = declared.when and (prefix + declared.when[0], declared.when[1])
            found[prefix + (declared.key or field.name)] = dataclasses.replace(
                declared, attribute=field.name, type=types[field.name], when=when
            )
    return found


def build(group: type[Group], values: Values, section: str = "") -> Group:
    """Fill a settings dataclass from dotted names. What `values` lacks keeps its default."""
    declared = settings_of(group, section)
    return group(**{s.attribute: values[name] for name, s in declared.items() if name in values})
