"""How a setting is declared: its type, default, search range and description in one place."""

import dataclasses
import functools
import typing
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from drtstudy.settings.forms import Fixed, Form, Range, Searched, Value, Values

Group = TypeVar("Group")
Condition: TypeAlias = tuple[Any, ...]
"""The name of another setting, then the values of it under which this one applies."""


class Reference(str):
    """In a setting's type: `module:Class`, naming a plug-in."""


class Argument(str):
    """As a setting's type: whatever an estimator takes. `None` and objects are held as text."""


def is_reference(text: str) -> bool:
    module, colon, name = text.partition(":")
    return bool(colon) and all(part.isidentifier() for part in (*module.split("."), name))


@dataclass(frozen=True)
class NoSettings:
    """Those of a plug-in that declares none."""


@dataclass(frozen=True)
class Setting:
    """What a study file may say for one key."""

    default: Value
    doc: str
    search: Searched | None = None
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    when: Condition | None = None
    key: str | None = None  # its name in a study file, where Python does not allow that name
    attribute: str = ""
    type: Any = None

    def default_form(self) -> Form:
        search = self.search
        if isinstance(search, Range) and self.type is float:  # Range(0, 1) must not mean {0, 1}
            search = Range(float(search.low), float(search.high), search.log)
        return search.starting_near(self.default) if search else Fixed(self.default)


def setting(default: Value, *, doc: str = "", **details: Any) -> Any:
    """Declare a field of a settings dataclass, with its default, its limits and its search.

    The field's annotation gives its type: `int`, `float`, `bool`, `str`, a `Literal` of words, or
    a list of one of these. The limits are checked when a study is read, and not when the dataclass
    is built by hand.

    Parameters
    ----------
    default : bool, int, float, str or list
        The value where the study gives none. If the setting is searched, the first trial takes it.
    doc : str, optional
        What the setting means, in a sentence.
    **details
        Any of these keywords:

        - `search`, a `Range` or `Choices` that is searched unless the study says otherwise;
        - `at_least`, `above` and `at_most`, which are limits on a number;
        - `when`, a tuple of another setting's name and the values of it under which this applies;
        - `key`, the name in a study file, where Python does not allow it as the field's name.

    Returns
    -------
    dataclasses.Field
        The field, to assign in the body of the dataclass.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from typing import Literal
    >>> from drtstudy.plugins import Choices, Range, setting
    >>> @dataclass(frozen=True)
    ... class Settings:
    ...     form: Literal["hard", "soft"] = setting("hard", search=Choices(["hard", "soft"]))
    ...     margin: float = setting(0.3, search=Range(0.05, 2.0), above=0, when=("form", "hard"))
    >>> Settings()
    Settings(form='hard', margin=0.3)
    """
    metadata = {"setting": Setting(default, doc, **details)}
    if isinstance(default, list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def not_a_setting() -> Any:
    """A field for the values of settings that no dataclass declares."""
    return dataclasses.field(default_factory=dict, metadata={"setting": None})


def settings_of(group: type, section: str = "") -> dict[str, Setting]:
    """The settings that a dataclass declares, by dotted name within `section`."""
    return _settings_of(group, section)


@functools.cache  # which would hide the signature from type checkers
def _settings_of(group: type, section: str) -> dict[str, Setting]:
    prefix = f"{section}." if section else ""
    types = typing.get_type_hints(group)
    found = {}
    for field in dataclasses.fields(group):
        if field.metadata.get("setting", True) is None:
            continue
        if "setting" not in field.metadata and field.default is dataclasses.MISSING:
            raise ValueError(f"its setting {field.name} needs a default")
        declared = field.metadata.get("setting") or Setting(typing.cast(Value, field.default), "")
        when = declared.when and (prefix + declared.when[0], *declared.when[1:])
        found[prefix + (declared.key or field.name)] = dataclasses.replace(
            declared, attribute=field.name, type=types[field.name], when=when
        )
    return found


def build(group: type[Group], values: Values, section: str = "") -> Group:
    """Fill a settings dataclass from dotted names. What `values` lacks keeps its default."""
    declared = settings_of(group, section)
    return group(**{s.attribute: values[name] for name, s in declared.items() if name in values})


Groups: TypeAlias = dict[str, tuple[str, type]]
"""Several settings dataclasses with their sections, by the attribute that holds each."""


def settings_of_groups(groups: Groups) -> dict[str, Setting]:
    return {n: s for section, g in groups.values() for n, s in settings_of(g, section).items()}


def build_groups(groups: Groups, values: Values) -> dict[str, Any]:
    return {key: build(group, values, section) for key, (section, group) in groups.items()}


def values_of_groups(groups: Groups, owner: object) -> Values:
    return {
        name: getattr(getattr(owner, key), declared.attribute)
        for key, (section, group) in groups.items()
        for name, declared in settings_of(group, section).items()
    }
