"""All that is known of earlier formats of the study folder. Its files are upgraded on reading.

A run rewrites the header and the pools, but not the trials. So a folder may mix formats, and each
file is upgraded by what it lacks.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.ledger.header import DataFacts
from drtstudy.ledger.records import Record
from drtstudy.measures.retired import PERTURBED
from drtstudy.methods import is_plugin
from drtstudy.seeds import digest
from drtstudy.settings.forms import Choices, Fixed, Range, listed_values
from drtstudy.study.cells import Cell, cells_in
from drtstudy.study.plan import DatasetPlan

# Up to format 5, a key that was left out had one default, whatever the data.
_FORMER_DEFAULTS = {
    "data": {"duplicates": "independent"},
    "folds": 5,
    "methods": {name: {} for name in ("drt", "dml", "softmax", "mcml", "raw")},
    "search": {"trials": 20, "repeats": 1, "startup": 8, "batch": 4},
}
# Up to format 5, a cell left these out of its id and its trials where it had them at these values.
_FORMERLY_OPTIONAL = {
    "training.label_noise": 0.0,
    "training.extra_classes": "none",
    "training.adversarial": 0.0,
    "training.adversarial_steps": 3,
    "evaluate.rule": "knn",
}
_FORMER_CLASS_NAMES = {Fixed: "Fixed", Range: "Range", Choices: "Choices"}
_FAR_FROM_ZERO = 1e5  # up to here, every release has preprocessed a column alike


def upgraded_header(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] >= 6:
        return stored
    study = stored["study"]
    study.setdefault("compare", {})
    study["search"].setdefault("repeats", 1)
    study["measures"].pop("noise", None)
    cells: dict[str, dict[str, Any]] = {}  # by data set. The known plans lack the sweeps
    for plan in stored["known"] + study["datasets"]:
        _upgrade_plan(plan)
        plan["cells"] = cells.setdefault(plan["name"], {})
        for cell in cells_in(DatasetPlan.from_json(plan)):
            plan["cells"][cell.key] = {"id": _former_id(cell), "definition": cell.definition}
    for facts in stored["data"].values():
        _upgrade_facts(facts)
    return stored


def _upgrade_plan(plan: dict[str, Any]) -> None:
    plan.setdefault("stresses", [])
    plan.setdefault("own_measures", [])
    plan["data"]["duplicates"] = "independent"
    plan["retired"] = [PERTURBED]
    for method in plan["methods"]:
        method["implied"] = dict(_FORMERLY_OPTIONAL)
        if not is_plugin(method["objective"]):
            method["implied"]["isometry"] = "neighbours" if method["objective"] == "drt" else "none"


def _former_id(cell: Cell) -> str:
    """Up to format 5 an id was not stored, but computed in exactly this way."""
    forms = {
        name: [_FORMER_CLASS_NAMES[type(form)], listed_values(form), getattr(form, "log", False)]
        for name, form in cell.space.items()
        if name not in cell.implied
    }
    origin = _former_id(cell.source) if cell.source else cell.dataset
    return digest(origin, cell.label, cell.method.objective, forms, cell.code)


def _upgrade_facts(facts: dict[str, Any]) -> None:
    intake = facts.get("intake", {})
    facts["format"] = 5 if "label_type" in intake else 4  # or one before it
    if not facts.get("bases"):
        facts["format"] = 1
        facts["bases"] = [str(Path.cwd())]
    facts.setdefault("channels_last", False)
    facts.setdefault("neighbour", {})
    facts["intake"] = InputSchema().to_json() | intake
    facts["defaults"] = _FORMER_DEFAULTS
    facts["units"] = sum(facts["pools"][0].values())
    facts["without_unlabelled"] = True
    facts["unlabelled"] = [0] * len(facts["pools"])


def upgraded_pools(pools: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    pools.setdefault("unlabelled_rows", np.empty(0, np.int32))
    return pools


def upgraded_record(stored: dict[str, Any]) -> dict[str, Any]:
    spec = stored["spec"]
    if "cutoffs" in spec:
        return stored
    spec["cutoffs"] = spec.pop("bars", [])
    measures = stored["measures"]
    for pool in ("val", "test"):
        if f"{pool}_knn_accuracy" in measures:  # up to format 3, every method decided by a vote
            measures.setdefault(f"{pool}_accuracy", measures[f"{pool}_knn_accuracy"])
    return stored


def upgraded_rows(rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if "knn_predicted" in rows:
        rows.setdefault("predicted", rows["knn_predicted"])
    return rows


def misreading_hint(facts: DataFacts) -> str:
    """To end a message which says that the data has changed."""
    if facts.format >= 5:
        return ""
    return " If the file is unchanged, the release that began the study misread it."


def check_same_centring(
    folder: Path, facts: DataFacts, data: Dataset, records: Iterable[Record]
) -> None:
    """Unless each column was scaled by itself, format 1 did not centre one that was far from 0."""
    if facts.format > 1:
        return
    if float(np.nanmax(data.x, initial=0)) - float(np.nanmin(data.x, initial=0)) <= _FAR_FROM_ZERO:
        return
    centring = ["columns"] if data.one_unit else ["columns", "auto"]
    stale = {
        record.spec.method
        for record in records
        if record.state == "complete" and record.spec.settings["preprocess.scale"] not in centring
    }
    if stale:
        flags = " ".join(f"--redo {label}" for label in sorted(stale))
        raise InputError(
            f"{folder} holds trials of an earlier release, in which single precision may have lost "
            "a column that is far from 0. Such a column is now centred, so new trials would not "
            f"match them. Pass {flags}, or choose a new folder with --out."
        )
