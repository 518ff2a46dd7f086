"""A model as files. docs/formats.md describes them."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from drtstudy.models.description import (
    DESCRIPTION_FILE,
    EXAMPLES_FILE,
    FEWEST_IN_A_MEAN,
    FORMAT,
    WEIGHTS_FILE,
    Description,
)

if TYPE_CHECKING:
    from drtstudy.models.fitted import Model
    from drtstudy.models.stages.base import Stage

Files = dict[str, bytes]
Part = tuple[dict[str, Any], dict[str, np.ndarray]]
"""What `model.json` says of a stage or another part, and its arrays."""


def to_files(model: "Model") -> Files:
    about = model.description
    calibration = model.calibration
    owners = {
        "head": None if about.rule == "knn" else model.head,  # which its gallery gives
        "gallery": model.gallery,
        "confidence": calibration.confidence,
        "pairs": calibration.pairs,
        "strangers": calibration.strangers,
    }
    parts = {name: part_of(owner) for name, owner in owners.items() if owner}
    stages = map(stage_part, model.stages)
    return files_of_parts(about, stages, parts, calibration.least_content)


def files_of_parts(
    about: Description, stages: Iterable[Part], parts: dict[str, Part], least_content: float
) -> Files:
    stored: dict[str, Any] = {"format": FORMAT, **about.to_json(), "stages": []}
    stored["least_content"] = least_content
    stored["private"] = ["gallery", "strangers"]
    if about.rule == "mean" and "gallery" in parts:
        counts = np.bincount(parts["gallery"][1]["labels"])
        stored["private"] += ["head"] if counts.min() < FEWEST_IN_A_MEAN else []
    arrays: dict[str, dict[str, np.ndarray]] = {WEIGHTS_FILE: {}, EXAMPLES_FILE: {}}
    for place, (entry, own) in enumerate(stages):
        stored["stages"].append(entry)
        file = EXAMPLES_FILE if entry["holds_rows"] else WEIGHTS_FILE
        arrays[file] |= {f"{place}.{key}": array for key, array in own.items()}
    for name, (entry, own) in parts.items():
        stored[name] = entry
        file = EXAMPLES_FILE if name in stored["private"] else WEIGHTS_FILE
        arrays[file] |= {f"{name}.{key}": np.ascontiguousarray(a) for key, a in own.items()}
    files = {name: safetensors.numpy.save(own) for name, own in arrays.items()}
    return files | {DESCRIPTION_FILE: json.dumps(stored, indent=1).encode()}


def without_examples(files: Files, lacks: str) -> Files:
    """A copy that holds no training row. `lacks` is what it says when asked for one."""
    stored = json.loads(files[DESCRIPTION_FILE])
    stored = {key: value for key, value in stored.items() if key not in stored["private"]}
    stored["lacks"] = stored["lacks"] or lacks
    return {
        DESCRIPTION_FILE: json.dumps(stored, indent=1).encode(),
        WEIGHTS_FILE: files[WEIGHTS_FILE],
        EXAMPLES_FILE: safetensors.numpy.save({}),
    }


def _packed(values: np.ndarray) -> np.ndarray:
    """Texts and numbers as the bytes of a JSON list, which safetensors can hold."""
    return np.frombuffer(json.dumps(values.tolist()).encode(), np.uint8)


def stage_part(stage: "Stage") -> Part:
    entry: dict[str, Any] = {
        "kind": stage.kind,
        "options": stage.options(),
        "scores_classes": stage.scores_classes,
        "holds_rows": stage.holds_rows,
        "libraries": stage.libraries,
    }
    arrays = stage.arrays()
    if stage.inner:
        inner = list(map(stage_part, stage.inner))
        entry["inner"] = [own for own, _ in inner]
        arrays |= {f"{n}.{key}": a for n, (_, own) in enumerate(inner) for key, a in own.items()}
    return entry, arrays


def part_of(owner: Any) -> Part:
    entry = {}
    arrays = {}
    for name in owner.__dataclass_fields__:
        value = getattr(owner, name)
        if not isinstance(value, np.ndarray):
            entry[name] = value
        else:
            arrays[name] = _packed(value) if value.dtype == object else value
    return entry, arrays
