"""Reads a model's folder, in a study folder or by itself, as files of the present format."""

import zipfile
from pathlib import Path
from typing import Any

import safetensors

from drtstudy.errors import InputError
from drtstudy.models.description import DESCRIPTION_FILE, EXAMPLES_FILE, FORMAT, WEIGHTS_FILE
from drtstudy.versioned import read_versioned

DAMAGE = (
    OSError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    safetensors.SafetensorError,
    zipfile.BadZipFile,
)


def read_model_files(folder: Path) -> dict[str, bytes]:
    if not (folder / DESCRIPTION_FILE).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {DESCRIPTION_FILE}.")
    stored = read_versioned(folder / DESCRIPTION_FILE, FORMAT)
    try:
        names = [DESCRIPTION_FILE, *array_files(stored)]
        files = {name: (folder / name).read_bytes() for name in names}
        if stored["format"] == FORMAT:
            return files
        from drtstudy.ledger.migrations.models import upgraded  # which loads torch

        return upgraded(files)
    except DAMAGE as error:
        raise damaged(folder, error) from error


def array_files(stored: dict[str, Any]) -> list[str]:
    return [WEIGHTS_FILE, EXAMPLES_FILE] if stored["format"] == FORMAT else [WEIGHTS_FILE]


def damaged(folder: Path, error: Exception) -> InputError:
    return InputError(f"{folder}: the model is damaged ({error}).")
