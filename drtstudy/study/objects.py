"""Data that a study's dict holds as objects, such as a DataFrame, rather than names by path."""

from collections.abc import Mapping
from typing import Any

from drtstudy.settings.data import IN_MEMORY, NO_OBJECTS, Objects
from drtstudy.study.parse import StudySource


def set_aside(study: StudySource) -> tuple[StudySource, Objects]:
    """The study with a text in place of each object, and the objects. The caller's is unchanged."""
    if not isinstance(study, Mapping):
        return study, NO_OBJECTS
    objects: dict[str, object] = {}
    replaced = _replaced(study, "data", objects)
    listed: Any = study.get("datasets")
    if listed_by_name := isinstance(listed, Mapping):
        replaced["datasets"] = {
            name: _replaced(own, name, objects) if isinstance(own, Mapping) else own
            for name, own in listed.items()
        }
    for name, owner in [("", replaced), *(replaced["datasets"].items() if listed_by_name else [])]:
        if isinstance(owner, dict) and isinstance(stresses := owner.get("stress"), Mapping):
            owner["stress"] = {
                label: _with_names(stress, f"{name}.stress.{label}", objects)
                for label, stress in stresses.items()
            }
    return replaced, objects


def _with_names(stress: object, name: str, objects: dict[str, object]) -> object:
    if not isinstance(stress, Mapping):
        return stress
    found = dict(stress)
    for key in (key for key in ("data", "validation") if is_object(found.get(key))):
        objects[f"{IN_MEMORY}{name}.{key}"], found[key] = found[key], f"{IN_MEMORY}{name}.{key}"
    return found


def is_object(value: object) -> bool:
    pair = isinstance(value, tuple | list) and len(value) in (2, 3)
    whole = hasattr(value, "shape") or hasattr(value, "__arrow_c_stream__")
    return whole or (pair and not isinstance(value[0], str))  # type: ignore[index]


def _replaced(owner: Mapping[str, Any], name: str, objects: dict[str, object]) -> dict[str, Any]:
    data = {"source": owner["data"]} if is_object(owner.get("data")) else owner.get("data")
    if not isinstance(data, Mapping):
        return dict(owner)
    data = dict(data)
    for key, end in (("source", ""), ("test", "_test")):
        if f"X{end}" in data and key not in data:
            data[key] = data.pop(f"X{end}"), data.pop(f"y{end}", None)
        if is_object(data.get(key)):
            objects[f"{IN_MEMORY}{name}{end}"], data[key] = data[key], f"{IN_MEMORY}{name}{end}"
    if is_object(data.get("unlabelled")) or isinstance(data.get("unlabelled"), list | tuple):
        objects[f"{IN_MEMORY}{name}_unlabelled"] = data["unlabelled"]
        data["unlabelled"] = f"{IN_MEMORY}{name}_unlabelled"
    return {**owner, "data": data}
