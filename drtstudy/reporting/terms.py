"""The report's glossary: the words that it uses, and the study's methods, stresses and settings."""

import re
from collections import defaultdict
from functools import cache
from importlib import resources
from typing import Any

import yaml

from drtstudy.analysis.view import StudyView
from drtstudy.display.formatting import enumerated
from drtstudy.methods import is_plugin, method_class
from drtstudy.settings.declare import settings_of
from drtstudy.settings.forms import Fixed
from drtstudy.settings.shared import SELF_TRAINING, SELF_TRAINING_SETTINGS, SHARED
from drtstudy.study.catalogue import short_name
from drtstudy.study.extras import StressPlan
from drtstudy.study.plan import MethodPlan

Terms = dict[str, str]  # each with its meaning


def glossary(view: StudyView, text: str) -> dict[str, Terms]:
    """By their headings. `text` is all that the rest of the report says, in its figures too."""
    plans = view.study.datasets
    named = {
        "Methods": {method.label: _method(method) for plan in plans for method in plan.methods},
        "Stresses": {stress.name: _stress(stress) for plan in plans for stress in plan.stresses},
        "Settings": _settings(view),
    }
    meanings = [meaning for terms in named.values() for meaning in terms.values()]
    used = _used(" ".join([text, *meanings]))
    for name, measure in view.declared.items():
        if "_" in name and measure.title and re.search(rf"\b{re.escape(name)}\b", text):
            used["measures"][name] = f"The name of the {measure.title} in tables and study files."
    for plan in plans:
        used["measures"] |= {own.name: f"The plug-in {own.kind}." for own in plan.own_measures}
    groups = {"Words": used["words"], "Measures": used["measures"], **named}
    return {heading: terms for heading, terms in groups.items() if terms}


@cache
def _written() -> dict[str, Any]:
    file = resources.files("drtstudy.reporting") / "templates" / "terms.yaml"
    return dict(yaml.safe_load(file.read_text(encoding="utf-8")))


def _used(text: str) -> dict[str, Terms]:
    """With those that only the meaning of another needs."""
    entries = _written()["words"] | _written()["measures"]
    found: Terms = {}
    while text:
        new = {
            term: entry["is"]
            for term, entry in entries.items()
            if term not in found
            and re.search(rf"(?i)(?<!\w)({entry.get('when', term)})(?!\w)", text)
        }
        found |= new
        text = " ".join(new.values())
    return {
        group: {term: found[term] for term in _written()[group] if term in found}
        for group in ("words", "measures")
    }


def _method(method: MethodPlan) -> str:
    origin = "a plug-in" if is_plugin(method.objective) else "a loss of pytorch-metric-learning"
    meaning = _written()["objectives"].get(
        method.objective, f"A network that is trained with {method.objective}, {origin}."
    )
    if method.space.get("isometry") == Fixed("worst_case"):
        meaning += " It is also trained against the small step that it stretches most."
    trains_itself = method.space.get(SELF_TRAINING, Fixed(0)) != Fixed(0)
    if trains_itself and method.objective != "spread":
        meaning += " It also trains on unlabelled rows, with the labels that it is surest of."
    return str(meaning)


def _stress(plan: StressPlan) -> str:
    if plan.kind not in _written()["stresses"]:
        return f"The plug-in {plan.kind}."
    meaning = str(_written()["stresses"][plan.kind])
    size = settings_of(type(plan.stress))["size"].doc
    return f"{meaning} Its size: {size[0].lower()}{size[1:]}" if size else meaning


def _settings(view: StudyView) -> Terms:
    """Those that vary in the study, and so appear in its tables and figures."""
    users: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for found in view.cells:
        cell = found.cell
        for name in (*cell.searched, *cell.axes):
            users[short_name(name)][_setting(cell.method, name)].append(cell.method.label)
    terms = {}
    for name in sorted(users, key=str.lower):
        meanings = users[name]
        terms[name] = " ".join(
            f"For {enumerated(list(dict.fromkeys(labels)))}: " * (len(meanings) > 1) + meaning
            for meaning, labels in meanings.items()
        )
    return terms


def _setting(method: MethodPlan, name: str) -> str:
    kind = method_class(method.objective)
    declared = SHARED | SELF_TRAINING_SETTINGS | kind.shared_settings() | kind.own_settings()
    doc = declared[name].doc if name in declared else ""
    return doc or "A setting that the method's own code or library defines."
