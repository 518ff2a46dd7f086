"""Writes a model as a folder that stands alone."""

import shutil
from pathlib import Path

from drtstudy.aside import written_aside
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.files import files_of
from drtstudy.models.description import BACKBONE_FOLDER
from drtstudy.models.model import Model
from drtstudy.signals import raise_if_interrupted
from drtstudy.tracking.logged_models import save_pyfunc


def check_free(to: Path) -> None:
    try:
        taken = to.exists() and (not to.is_dir() or any(to.iterdir()))
    except OSError as error:
        raise InputError(f"Cannot write {to}: {error.strerror}.") from None
    if taken:
        raise InputError(f"{to} already exists. Choose a new or empty folder with --to.")


def save_model(model: Model, to: Path, onnx: bool = False) -> None:
    """Beside its place and then moved there, so that `to` is whole or absent."""
    check_free(to)
    with written_aside(to) as aside:
        own, whole = aside / "own", aside / "whole"
        own.mkdir()
        for name, content in model.to_files().items():
            (own / name).write_bytes(content)
        if onnx:
            from drtstudy.models.onnx.export import write_onnx

            write_onnx(model, own)
        save_pyfunc(whole, own)
        for path in list(own.iterdir()):
            path.rename(whole / path.name)
        backbone = model.description.intake.backbone
        for name, path in files_of(backbone).items() if backbone else ():
            (copy := whole / BACKBONE_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        raise_if_interrupted()  # which a library may have swallowed
        whole.replace(to.resolve())
