"""The JSON half of a saved model, which can be read without torch."""

from pathlib import Path
from typing import Any

from drtstudy.errors import InputError
from drtstudy.versioned import read_versioned

# Format 1 takes only arrays, and has neither a gallery nor a threshold. 3 adds texts, rules,
# classifiers, confidence, strangers and further networks. 4 names only the gallery's classes, and
# adds what the thresholds need: which classes are new, and how few set them.
FORMAT = 4
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
BACKBONE_FOLDER = "backbone"
# What a request to a served model can ask for, and its parameters with their defaults.
OUTPUTS = ("embedding", "class", "probabilities", "details", "identity")
PARAMETERS: dict[str, Any] = {"output": "embedding", "top": 1, "far": 0.0}  # 0 is no rate given
USUAL_FAR = 0.05


def read_description(folder: Path) -> dict[str, Any]:
    if not (folder / DESCRIPTION_FILE).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {DESCRIPTION_FILE}.")
    return read_versioned(folder / DESCRIPTION_FILE, FORMAT)
