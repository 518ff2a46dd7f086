"""Reads the `stress` section of a study file, and the plug-ins under `measures`."""

import dataclasses
import re
from typing import Any

from drtstudy.measures import MEASURES
from drtstudy.measures.stresses import OF_PIXELS, STRESSES
from drtstudy.measures.stresses.plugin import PluginStress
from drtstudy.messages import did_you_mean
from drtstudy.settings.declare import Setting, is_reference, settings_of
from drtstudy.settings.forms import show
from drtstudy.study.catalogue import Catalogue
from drtstudy.study.document import Node
from drtstudy.study.extras import MeasurePlan, StressPlan
from drtstudy.study.keys import gather
from drtstudy.study.values import read_value

MAX_STRESSES = 100
MAX_SIZES = 50


def stress_settings(kind: str) -> dict[str, Setting]:
    """Those of a built-in kind."""
    return {name: setting for name, setting in settings_of(STRESSES[kind]).items() if setting.doc}


def read_stresses(section: Node, catalogue: Catalogue, balanced: bool) -> list[StressPlan]:
    entries = section.entries()
    if len(entries) > MAX_STRESSES:
        raise section.error(f"has {len(entries):,} entries; the limit is {MAX_STRESSES}.")
    return [_stress(name, node, catalogue, balanced) for name, node in entries.items()]


def take_own_measures(section: Node, catalogue: Catalogue) -> list[MeasurePlan]:
    """Removes them from the section, in which only its settings are then left."""
    entries = section.entries()
    plans = []
    for name, node in list(entries.items()):
        reference = node.value
        if isinstance(reference, str) and is_reference(reference):
            _check_name(name, entries.pop(name))
            own = catalogue.load(reference, node, "score")
            declared = {"title": " ".join(str(own.title).split())[:60]}
            flags = {key: bool(getattr(own, key)) for key in ("higher_is_better", "share")}
            plans.append(MeasurePlan(name, reference, declared | flags, catalogue.code[reference]))
    return plans


def _stress(name: str, node: Node, catalogue: Catalogue, balanced: bool) -> StressPlan:
    _check_name(name, node)
    if not isinstance(node.value, dict | None):  # `noise: [0.5, 1]`
        node.value = {"size": dataclasses.replace(node, path=node.child_path("size"))}
    kind = _kind(name, node)
    if is_reference(kind):
        own = catalogue.load(kind, node.section("kind"), "apply")
        declared = {"size": settings_of(PluginStress)["size"]}
        declared |= settings_of(own.Settings) if hasattr(own, "Settings") else {}
    else:
        declared = stress_settings(kind)
    given = gather(node, list(declared), besides=("kind",))
    settings = {
        key: read_value(given[key], setting) if key in given else setting.default
        for key, setting in declared.items()
    }
    sizes = settings.get("size")
    if isinstance(sizes, list):
        if not sizes and not is_reference(kind):
            raise node.error(f"needs a size or a list of sizes. {declared['size'].doc}")
        if len(sizes) > MAX_SIZES:
            raise given["size"].error(f"lists {len(sizes)} sizes; the limit is {MAX_SIZES}.")
        if len({*map(show, sizes)}) < len(sizes):
            raise given["size"].error("lists a size twice.")
        settings["size"] = sorted(sizes)
    elif not settings["data"]:
        raise node.error("needs `data:`, the path of a test file.")
    if kind in OF_PIXELS:
        _settle_what_moves(settings, given)
    return StressPlan(name, kind, settings, balanced, catalogue.code.get(kind, {}))


def _settle_what_moves(settings: dict[str, Any], given: dict[str, Node]) -> None:
    if settings["of"] == "features":
        del settings["of"]  # which the signatures in stored studies do not hold
    elif "unit" in given and settings["unit"] == "neighbour":
        raise given["unit"].error("is neighbour, but `of: pixels` has only the unit input.")
    else:
        settings["unit"] = "input"


def _kind(name: str, node: Node) -> str:
    named = node.section("kind")
    kind = named.value
    if kind is None:
        if "data" in node.entries():
            return "data"
        if name in STRESSES:
            return name
        if name == "label_noise":
            raise node.error("changes the training sample, so it belongs under `training`.")
        raise node.error(
            f"is not a kind of stress. {did_you_mean(name, STRESSES)} "
            "A name of your own needs `kind:` or `data:` under it."
        )
    if isinstance(kind, str) and (kind in STRESSES or is_reference(kind)):
        return kind
    hint = f"{did_you_mean(str(kind), STRESSES)} Your own is written module:Class."
    raise named.error(f"is {named.describe()}. {hint}")


def _check_name(name: str, node: Node) -> None:
    """It becomes the name of a column, and of a metric in MLflow."""
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise node.error("needs a name of 1 to 40 letters, digits, hyphens and underscores.")
    if name in MEASURES or name.endswith(("_ci_low", "_ci_high")):
        raise node.error("has the name of a built-in measure or of an interval. Give it another.")
