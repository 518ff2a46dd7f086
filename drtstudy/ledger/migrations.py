"""Brings the `study.json` of an earlier release up to date as it is read."""

import copy
from typing import Any

from drtstudy.measures.retired import PERTURBED

# Up to format 5, a key that was left out had one default, whatever the data.
_FORMER_DEFAULTS = {
    "data": {"duplicates": "independent"},
    "folds": 5,
    "methods": {name: {} for name in ("drt", "dml", "softmax", "mcml", "raw")},
    "search": {"trials": 20, "repeats": 1, "startup": 8, "batch": 4},
}


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] >= 6:
        return stored
    stored = copy.deepcopy(stored)
    study = stored["study"]
    study["search"].setdefault("repeats", 1)
    study["measures"].pop("noise", None)
    for plan in (*study["datasets"], *stored["known"]):
        plan["data"]["duplicates"] = "independent"
        plan["retired"] = [PERTURBED]
    for facts in stored["data"].values():
        facts["defaults"] = _FORMER_DEFAULTS
    return stored
