"""A saved model as an MLflow pyfunc with a signature, without pickle."""

import math
import re
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

import drtstudy
from drtstudy.data.features import DESCRIPTORS
from drtstudy.data.schema import InputSchema
from drtstudy.inputs import input_type
from drtstudy.ledger.records import Record
from drtstudy.models.description import read_description
from drtstudy.tracking.experiment import Experiment


def log_model(
    experiment: Experiment,
    run_id: str,
    name: str,
    folder: Path,
    record: Record,
    params: dict[str, str],
) -> str:
    """Returns the logged model's id. The model carries this package, so it loads without it."""
    client = experiment.client
    allowed = re.sub(r"""[/:.%"']""", "_", name)[-240:]  # MLflow refuses these in a model's name
    logged = client.create_logged_model(experiment.id, allowed, run_id, params=params)
    place = Model(artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id)
    with tempfile.TemporaryDirectory(prefix="drtstudy-model-") as scratch:
        _save(Path(scratch, "model"), folder, place, record.environment, data_path=str(folder))
        client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged.model_id


def save_pyfunc(target: Path, folder: Path) -> None:
    """MLflow's files for the model in `folder`. That model's own files then belong beside them."""
    _save(target, folder, Model(), {}, data_path=None)


def _save(
    target: Path, folder: Path, model: Model, versions: Mapping[str, str], data_path: str | None
) -> None:
    description = read_description(folder)
    model.signature = _signature(description)
    mlflow.pyfunc.save_model(
        target,
        loader_module="drtstudy.models.pyfunc",
        data_path=data_path,
        code_paths=[str(Path(drtstudy.__file__).parent)],
        pip_requirements=_requirements(description, versions),  # inferring them takes seconds
        mlflow_model=model,
    )


def _signature(description: dict[str, Any]) -> ModelSignature:
    intake = InputSchema.from_json(description.get("intake", {}))
    # Columns rather than a tensor, whose signature would accept only one exact dtype.
    inputs: Schema | None = Schema([ColSpec("double")] * math.prod(description["shape"]))
    if not input_type(intake.kind).fixed_width:
        # The model checks these itself. MLflow would refuse whole numbers in a column of doubles,
        # an array in place of named columns, and any image of another size.
        inputs = None
    outputs = Schema([TensorSpec(np.dtype("float32"), (-1, description["dim"]))])
    if not description.get("classes"):
        return ModelSignature(inputs, outputs)
    return ModelSignature(
        inputs, outputs, ParamSchema([ParamSpec("output", "string", "embedding")])
    )


def _requirements(description: dict[str, Any], versions: Mapping[str, str]) -> list[str]:
    intake = InputSchema.from_json(description.get("intake", {}))
    names = ["torch", "numpy", "safetensors"]
    descriptor = DESCRIPTORS.get(description["features"])
    names += [descriptor.library] if descriptor else []
    names += input_type(intake.kind).requirements(intake)
    return [f"{name}=={(versions.get(name) or version(name)).partition('+')[0]}" for name in names]
