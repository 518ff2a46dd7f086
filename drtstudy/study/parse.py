"""Checks a study file and resolves its defaults."""

import dataclasses
import math
import os
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from drtstudy.study import document
from drtstudy.study.cells import applicable, cells_of
from drtstudy.study.declare import Setting, build, settings_of
from drtstudy.study.document import Node, advice, nearest
from drtstudy.study.forms import Choices, Fixed, Grid, Range, Space, Values, listed_values, show
from drtstudy.study.objectives import OBJECTIVES, OVERRIDABLE_SECTIONS, SHARED, settings_for
from drtstudy.study.overrides import apply_override, expand_shorthands
from drtstudy.study.plan import (
    BUILT_IN_SOURCES,
    OPTION_SECTIONS,
    DataOptions,
    Method,
    Study,
    StudyOptions,
    Sweep,
)
from drtstudy.study.values import read_form, read_value

MAX_CELLS = 10_000
MAX_LABEL = 100

StudySource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Given: TypeAlias = dict[str, Node]  # entries of a file, by the dotted name of their setting

OPTIONS = settings_of(StudyOptions) | {
    name: setting
    for section, group in OPTION_SECTIONS.items()
    for name, setting in settings_of(group, section).items()
}


def read_study(source: StudySource, overrides: Iterable[str] = ()) -> Study:
    """Read a study from a file or a dict, apply each `a.b=value`, and check it. Touches no data."""
    if isinstance(source, Mapping):
        root, default_name = document.from_python(source), "study"
    else:
        root, default_name = document.read_file(Path(source)), Path(source).stem
    expand_shorthands(root)
    for assignment in overrides:
        apply_override(root, assignment)
        expand_shorthands(root)

    given = _gather(root, [*OPTIONS, *SHARED], besides=("methods", "sweeps"))
    options = _read_options(root, given, default_name)
    shared = {name: node for name, node in given.items() if name in SHARED}
    for name, node in shared.items():  # checked even when no method uses them
        read_form(node, SHARED[name])
    uses = _Uses()
    methods = {
        label: _read_method(label, node, shared, uses)
        for label, node in root.section("methods").entries().items()
    }
    if not methods:
        raise root.section("methods").error("is empty. Name a method, or leave the key out.")
    sweeps = [
        _read_sweep(label, node, methods, uses)
        for label, node in root.section("sweeps").entries().items()
    ]
    uses.refuse_unused()
    study = Study(
        options=build(StudyOptions, options),
        methods=list(methods.values()),
        sweeps=sweeps,
        given=[name for name in given if name in OPTIONS],
        **{section: build(group, options, section) for section, group in OPTION_SECTIONS.items()},
    )
    _check_cells(root, study)
    return study


def _gather(node: Node, names: list[str], besides: tuple[str, ...] = (), prefix: str = "") -> Given:
    """Find the entries under `node` that the dotted `names` allow, and refuse any other."""
    within = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
    keys = list(dict.fromkeys([*(name.partition(".")[0] for name in within), *besides]))
    given = {}
    for key, entry in node.entries().items():
        if key not in keys:
            raise entry.error(f"is not a setting. {_where_it_belongs(key, keys, names)}")
        if key in within:
            if entry.value is not None:
                given[prefix + key] = entry
        elif key not in besides:
            given |= _gather(entry, names, prefix=f"{prefix}{key}.")
    return given


def _where_it_belongs(key: str, keys: list[str], names: list[str]) -> str:
    if ":" in key:
        return "Put a space after the colon."
    if key in names and "." in key:
        return "Write it as {}: {{{}: ...}}.".format(*key.split("."))
    if exact := [name for name in names if name.rpartition(".")[2] == key]:
        return f"Did you mean {exact[0]}?"
    owners = [name for name, group in OBJECTIVES.items() if key in settings_of(group)]
    if owners:
        hint = (
            f" Did you mean {close}?"
            if key.startswith("init_") and (close := nearest(key, keys))
            else ""
        )
        return f"It belongs under a method whose objective is {' or '.join(owners)}.{hint}"
    if key in SHARED or key == "evaluate":
        return "It belongs at the top level, where it holds for every method."
    return advice(key, keys)


def _read_options(root: Node, given: Given, default_name: str) -> Values:
    options: Values = {"name": default_name}
    options |= {
        name: read_value(node, OPTIONS[name]) for name, node in given.items() if name in OPTIONS
    }
    if "name" in given:
        _check_label(str(options["name"]), given["name"])
    if "data.source" not in given:
        raise root.section("data").error("needs a source, as in `data: {source: digits}`.")
    data = build(DataOptions, options, "data")
    if data.source not in BUILT_IN_SOURCES and not data.source.lower().endswith(".npz"):
        raise given["data.source"].error(
            f"is {given['data.source'].describe()}, which is neither a built-in data set nor an "
            f".npz file. {advice(data.source, BUILT_IN_SOURCES)}"
        )
    if data.validation_fraction + data.test_fraction >= 1:
        raise root.section("data").error(
            f"leaves nothing to train on: validation_fraction is {data.validation_fraction} "
            f"and test_fraction {data.test_fraction}."
        )
    return options


def _check_label(label: str, node: Node) -> None:
    controls = any(unicodedata.category(character) in ("Cc", "Cs") for character in label)
    if controls or not 0 < len(label.strip()) <= len(label) <= MAX_LABEL:
        shown = dataclasses.replace(node, path=ascii(node.path[:40]).strip("'"))
        raise shown.error(f"needs a name of 1 to {MAX_LABEL} printable characters.")


class _Uses:
    """Finds settings that a file gives but no trial would read, such as `hidden` in a LeNet."""

    def __init__(self) -> None:
        self.unused: dict[int, tuple[Node, Setting]] = {}
        self.used: set[int] = set()
        self.by_method: dict[str, Given] = {}

    def note(self, objective: str, space: Space, given: Given) -> None:
        declared, applies = settings_for(objective), applicable(objective, space)
        for name, node in given.items():
            if name in applies:
                self.used.add(id(node))
            else:
                self.unused[id(node)] = node, declared[name]

    def refuse_unused(self) -> None:
        for key, (node, setting) in self.unused.items():
            if key not in self.used and setting.when:
                other, value = setting.when
                raise node.error(f"would have no effect: it applies only when {other} is {value}.")


def _read_method(label: str, node: Node, shared: Given, uses: _Uses) -> Method:
    _check_label(label, node)
    named = node.section("objective")
    objective = label if named.value is None else named.value
    if not isinstance(objective, str) or objective not in OBJECTIVES:
        if named.value is not None:
            raise named.error(f"is {named.describe()}. {advice(str(objective), OBJECTIVES)}")
        raise node.error(
            f"is not an objective. {advice(label, OBJECTIVES)} "
            "A label of your own needs `objective:` under it."
        )
    declared = settings_for(objective)
    allowed = [n for n in declared if n not in SHARED or n.startswith(OVERRIDABLE_SECTIONS)]
    own = _gather(node, allowed, besides=("objective",))
    given = {name: entry for name, entry in shared.items() if name in declared} | own
    space = {
        name: read_form(given[name], setting) if name in given else setting.default_form()
        for name, setting in declared.items()
    }
    _check_thresholds(node, applicable(objective, space))
    uses.by_method[label] = given
    uses.note(objective, space, given)
    return Method(label, objective, space, list(given), [name for name in own if name in SHARED])


def _read_sweep(label: str, node: Node, methods: dict[str, Method], uses: _Uses) -> Sweep:
    _check_label(label, node)
    if label in methods:
        raise node.error("has the name of a method. Give the sweep another.")
    origin = node.section("from")
    if not isinstance(origin.value, str) or origin.value not in methods:
        raise origin.error(
            f"is {origin.describe()}, but must name a method of this study. "
            + advice(str(origin.value), methods)
        )
    method = methods[origin.value]
    declared = settings_for(method.objective)
    given = _gather(node, list(declared), besides=("from",))
    space = {name: read_form(entry, declared[name]) for name, entry in given.items()}
    for name, form in space.items():
        if isinstance(form, Range | Choices):
            raise given[name].error("cannot be searched in a sweep. Give a value or {grid: [...]}.")
    if not space:
        raise node.error("varies nothing. Add, say, `lambda: {grid: [0.5, 1.0]}`.")
    for name in space:
        when = declared[name].when
        if when and isinstance((method.space | space)[when[0]], Choices):
            raise given[name].error(
                f"applies only when {when[0]} is {when[1]}, which the search may not choose. "
                f"Set {when[0]} in the sweep too."
            )
    _check_thresholds(node, applicable(method.objective, method.space | space))
    uses.note(method.objective, method.space | space, uses.by_method[method.label] | given)
    return Sweep(label, method.label, space)


def _check_thresholds(node: Node, space: Space) -> None:
    if "t_pos" not in space:
        return
    if Fixed(None) in (space["t_pos"], space["t_neg"]):
        raise node.error("has t_init fixed, which needs both t_pos and t_neg.")
    ends: dict[str, list[Any]] = {name: listed_values(form) for name, form in space.items()}
    lowest = min(ends["t_pos"]) * min(ends["t_pos_scale"])
    highest = max(ends["t_neg"]) * max(ends["t_neg_scale"])
    if min(ends["t_pos"]) >= max(ends["t_neg"]) or lowest >= highest:
        raise node.error(
            f"has t_pos {show(min(ends['t_pos']))} and t_neg {show(max(ends['t_neg']))}, "
            "but t_pos must stay below t_neg, also after their multipliers."
        )


def _check_cells(root: Node, study: Study) -> None:
    def points(space: Space) -> int:
        return math.prod(len(form.grid) for form in space.values() if isinstance(form, Grid))

    sizes = {method.label: points(method.space) for method in study.methods}
    count = sum(sizes.values()) + sum(sizes[s.method] * points(s.space) for s in study.sweeps)
    if count > MAX_CELLS:
        raise root.error(f"has grids that make {count:,} cells; the limit is {MAX_CELLS:,}.")
    names = set()
    for cell in cells_of(study):
        if cell.name in names:
            raise root.error(f'has two cells called "{cell.name}". Rename a method or a sweep.')
        names.add(cell.name)
