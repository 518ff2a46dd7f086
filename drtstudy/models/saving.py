"""Writes a model as a folder that stands alone."""

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from drtstudy.aside import written_aside
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.files import files_of
from drtstudy.models.description import BACKBONE_FOLDER, DESCRIPTION_FILE
from drtstudy.models.mlflow_format import requirements_of, save_pyfunc, signature_of
from drtstudy.models.writing import to_files
from drtstudy.signals import raise_if_interrupted

if TYPE_CHECKING:
    from drtstudy.models.fitted import Model

PACKAGE = Path(__file__).parent.parent


def check_free(to: Path) -> None:
    try:
        taken = to.exists() and (not to.is_dir() or any(to.iterdir()))
    except OSError as error:
        raise InputError(f"Cannot write {to}: {error.strerror}.") from None
    if taken:
        raise InputError(f"{to} already exists. Choose a new or empty folder with --to.")


def save_model(model: "Model", to: Path, onnx: bool = False) -> None:
    """Beside its place and then moved there, so that `to` is whole or absent."""
    check_free(to)
    with written_aside(to) as aside:
        whole = aside / "whole"
        files = to_files(model)
        stored = json.loads(files[DESCRIPTION_FILE])
        # With a copy of this package, it serves where that is not installed.
        save_pyfunc(whole, signature_of(stored), requirements_of(stored, {}), code_paths=[PACKAGE])
        for name, content in files.items():
            (whole / name).write_bytes(content)
        if onnx:
            from drtstudy.models.onnx.export import write_onnx

            write_onnx(model, whole)
        backbone = model.description.intake.backbone
        for name, path in files_of(backbone).items() if backbone else ():
            (copy := whole / BACKBONE_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        raise_if_interrupted()  # which a library may have swallowed
        whole.replace(to.resolve())
