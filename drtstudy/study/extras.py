"""The stresses and measures that a study adds to the built-in measures, as it stores them."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from drtstudy.measures.base import Measure
from drtstudy.measures.plugin import PluginMeasure
from drtstudy.measures.stresses import OF_PIXELS, STRESSES
from drtstudy.measures.stresses.base import Level, Stress
from drtstudy.measures.stresses.measure import AdmittedMeasure, StressMeasure
from drtstudy.measures.stresses.plugin import PluginStress
from drtstudy.seeds import digest
from drtstudy.settings.declare import build, is_reference
from drtstudy.settings.forms import show
from drtstudy.user_code import Sources


@dataclass(frozen=True)
class StressPlan:
    name: str
    kind: str
    settings: dict[str, Any]
    balanced: bool = False
    code: Sources = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)  # of its files, once they are read
    admits: bool = False  # the study's goal asks how many members are still admitted

    @cached_property
    def stress(self) -> Stress:
        if is_reference(self.kind):
            return PluginStress(self.settings["size"], self.kind, self.settings)
        kinds = OF_PIXELS if self.settings.get("of") == "pixels" else STRESSES
        return build(kinds[self.kind], self.settings)

    @cached_property
    def signature(self) -> str:
        """Changes with whatever its scores depend on. A file counts by its content."""
        return digest(self.kind, self.settings | self.fingerprints, self.balanced, self.code)

    @property
    def search_signature(self) -> str:
        """The same for the validation score at any one size, as a search trial computes it."""
        settings: dict[str, Any] = self.settings | {"size": None}
        if self.kind == "attack":
            fewer = min(settings["rows"], settings["search_rows"])
            settings |= {"rows": fewer, "search_rows": fewer}
        return dataclasses.replace(self, settings=settings).signature

    def measures(self, only: Collection[str] | None = None) -> dict[str, Measure]:
        """With `only`, the stress is met at no other size than those of the measures named."""
        stress = self.stress
        if only is not None and stress.size:
            levels = {name.removesuffix("/certified").removesuffix("/admitted") for name in only}
            sizes = [size for size in stress.size if f"{self.name}/{show(size)}" in levels]
            stress = dataclasses.replace(stress, size=sizes)
        admits = self.admits and stress.gives_queries
        found = []
        for size in stress.size if self.stress.size else [None]:
            level = Level(self.name, size, balanced=self.balanced, admits=admits)
            found.append(StressMeasure(stress, level, self.signature))
            if stress.certifies:
                proven = dataclasses.replace(level, certified=True)
                found.append(StressMeasure(stress, proven, self.signature))
            if admits:
                found.append(AdmittedMeasure(stress, level, self.signature))
        return {each.name: each for each in found if only is None or each.name in only}


@dataclass(frozen=True)
class MeasurePlan:
    name: str
    kind: str
    declared: dict[str, Any]  # the class's title, higher_is_better and share
    code: Sources

    @cached_property
    def signature(self) -> str:
        return digest(self.kind, self.code)

    @property
    def search_signature(self) -> str:
        return self.signature

    def measures(self, only: Collection[str] | None = None) -> dict[str, Measure]:
        if only is not None and self.name not in only:
            return {}
        return {self.name: PluginMeasure(self.name, self.kind, self.declared, self.signature)}


Extra = StressPlan | MeasurePlan


def extra_of(column: str) -> str:
    """`attack`, for a measure or fact such as `attack/0.25`."""
    return column.partition("/")[0]


def spelled(measure: str) -> str:
    """`noise/1`, for `noise/1.0`."""
    name, *parts = measure.split("/")
    try:
        return "/".join([name, *(show(float(size)) for size in parts[:1]), *parts[1:]])
    except ValueError:
        return measure
