"""The settings that a study chose, as study files that repeat its replicates without a search."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import yaml

from drtstudy.analysis.view import StudyView
from drtstudy.ledger.status import CellStatus
from drtstudy.methods.network import TRAINED_DISTANCE
from drtstudy.settings.declare import Groups, settings_of_groups, values_of_groups
from drtstudy.settings.forms import Values
from drtstudy.settings.shared import SHARED
from drtstudy.study.catalogue import OVERRIDABLE_SECTIONS
from drtstudy.study.keys import MAX_LABEL
from drtstudy.study.plan import DATASET_GROUPS, STUDY_GROUPS, DatasetPlan

# Their defaults depend on the data and on the release.
_PROTOCOL = ("splits", "partition", "validation", "data.validation_fraction", "data.test_fraction")


@dataclass(frozen=True)
class ChosenFile:
    cells: list[str]
    text: str


def chosen_files(view: StudyView, dataset: str) -> list[ChosenFile]:
    """Cells share a file where they agree on the settings that no method can have for itself."""
    groups: dict[str, list[CellStatus]] = defaultdict(list)
    cells = [c for c in view.cells_of(dataset) if c.splits and c.splits[0].chosen]
    for cell in sorted(cells, key=lambda cell: "dim" not in _choice(cell)):
        own = _study_wide(cell).items()
        fitting = (key for key, group in groups.items() if own <= _study_wide(group[0]).items())
        groups[next(fitting, cell.cell.id)].append(cell)
    plan = view.plan(dataset)
    files = []
    for number, group in enumerate(groups.values(), 1):
        # A name of its own, and so an output folder.
        name = view.study.options.name[:50]
        name += f"-{dataset[:30]}" if view.several_datasets else ""
        name += f"-chosen-{number}" if len(groups) > 1 else "-chosen"
        members = sorted(group, key=cells.index)
        files.append(_file(view, plan, name, _study_wide(group[0]) | _agreed(group), members))
    return files


def _choice(cell: CellStatus) -> Values:
    chosen = (cell.splits[0].chosen or {}).items()
    return {name: v for name, v in chosen if v is not None and name != TRAINED_DISTANCE}


def _study_wide(cell: CellStatus) -> Values:
    choice = _choice(cell).items()
    return {n: v for n, v in choice if n in SHARED and not n.startswith(OVERRIDABLE_SECTIONS)}


def _agreed(cells: list[CellStatus]) -> Values:
    """The shared settings that have one value among these cells, and so need no override."""
    choices = [cell.cell.implied | _choice(cell) for cell in cells]
    found = {n: v for own in choices for n, v in own.items() if n.startswith(OVERRIDABLE_SECTIONS)}
    return {n: v for n, v in found.items() if all(own.get(n, v) == v for own in choices)}


def _file(
    view: StudyView, plan: DatasetPlan, name: str, wide: Values, cells: list[CellStatus]
) -> ChosenFile:
    study = view.study
    remarks = ["Copy this file beside the study's own, so that its paths hold."]
    options = _set(STUDY_GROUPS, study, study.given)
    options = {n: v for n, v in options.items() if n.startswith(("measures.", "search.metric"))}
    options |= {"search.metric": list(study.search.metric)}
    options |= {"search.trials": 0, "replicates": study.options.replicates or 10}
    if any(stress.balanced for stress in plan.stresses):
        options["compare.metric"] = "balanced_accuracy"
    data = _set(DATASET_GROUPS, plan, [*plan.given, *_PROTOCOL])
    if any(s.chosen != cell.splits[0].chosen for cell in cells for s in cell.splits):
        data["splits"] = 1
        remarks.append("These are the first split's choices. Its search saw the others' test rows.")
    if any(own != s.chosen for cell in cells for s in cell.splits[:1] for own in s.choices):
        remarks.append("These are the choices of the first of the repeated searches.")
    uses = Counter(cell.cell.method.label for cell in cells)
    methods = {}
    for number, cell in enumerate(cells, 1):
        method = cell.cell.method
        label = method.label
        if uses[label] > 1:
            label = f"{label[: MAX_LABEL - 8]} ({number})"
        own = {key: value for key, value in _choice(cell).items() if key not in wide}
        methods[label] = _nested({"objective": method.objective} | own)
    named: Values = {"name": name, "seed": study.options.seed}
    if study.identifies:
        named["goal"] = study.options.goal
    content = _nested(named | data | wide | options)
    content["methods"] = methods
    content["stress"] = {
        stress.name: {"kind": stress.kind}
        | {key: value for key, value in stress.settings.items() if value not in (None, [])}
        for stress in plan.stresses
    }
    for own_measure in plan.own_measures:
        content.setdefault("measures", {})[own_measure.name] = own_measure.kind
    text = yaml.dump(
        content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    return ChosenFile([c.cell.name for c in cells], "".join(f"# {r}\n" for r in remarks) + text)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _set(groups: Groups, owner: object, given: list[str]) -> Values:
    """What the file gave, and what it left to a default that has changed since."""
    declared = settings_of_groups(groups)
    return {
        name: value
        for name, value in values_of_groups(groups, owner).items()
        if value is not None and (name in given or value != declared[name].default)
    }


def _nested(values: Values) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in values.items():
        section, _, key = name.rpartition(".")
        (found.setdefault(section, {}) if section else found)[key] = value
    return found
