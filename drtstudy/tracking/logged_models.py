"""A saved model as an MLflow pyfunc with a signature, without pickle."""

import functools
import json
import math
import os
import re
import tempfile
from collections.abc import Mapping
from importlib.metadata import distributions, version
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
from drtstudy.messages import without_credentials
from drtstudy.models.description import PARAMETERS, read_description
from drtstudy.tracking.experiment import Experiment


def log_model(
    experiment: Experiment,
    run_id: str,
    name: str,
    folder: Path,
    record: Record,
    params: dict[str, str],
) -> str:
    """Returns the logged model's id. It names this package as a requirement, and holds no copy."""
    client = experiment.client
    allowed = re.sub(r"""[/:.%"']""", "_", name)[-240:]  # MLflow refuses these in a model's name
    logged = client.create_logged_model(experiment.id, allowed, run_id, params=params)
    place = Model(artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id)
    with tempfile.TemporaryDirectory(prefix="drtstudy-model-") as scratch:
        saved, needs = Path(scratch, "model"), _this_package()
        _save(saved, folder, place, record.environment, needs, data_path=str(folder))
        for inside, _, files in os.walk(saved):
            where = "/".join(Path(inside).relative_to(saved).parts)
            for file in files:
                experiment.upload(logged.artifact_location, Path(inside, file), where)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged.model_id


def save_pyfunc(target: Path, folder: Path) -> None:
    """MLflow's files for the model in `folder`. That model's own files then belong beside them.

    They include this package, so that an export serves where it is not installed.
    """
    _save(target, folder, Model(), {}, [], code_paths=[str(Path(drtstudy.__file__).parent)])


@functools.cache
def _this_package() -> list[str]:
    """From where it was installed. By its name alone, pip might fetch a stranger's package."""
    for installed in distributions(name="drtstudy"):
        if origin := json.loads(installed.read_text("direct_url.json") or "{}"):
            vcs, url = origin.get("vcs_info"), without_credentials(origin["url"])
            return [
                f"drtstudy @ {vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else f"drtstudy @ {url}"
            ]
        return [f"drtstudy=={installed.version}"]
    return []


def _save(
    target: Path,
    folder: Path,
    model: Model,
    versions: Mapping[str, str],
    needs: list[str],
    **files: Any,
) -> None:
    description = read_description(folder)
    model.signature = _signature(description)
    mlflow.pyfunc.save_model(
        target,
        loader_module="drtstudy.models.pyfunc",
        pip_requirements=_requirements(description, versions) + needs,  # inferring takes seconds
        mlflow_model=model,
        **files,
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
    types = {str: "string", int: "long", float: "double"}
    parameters = [ParamSpec(name, types[type(value)], value) for name, value in PARAMETERS.items()]
    return ModelSignature(inputs, outputs, ParamSchema(parameters))


def _requirements(description: dict[str, Any], versions: Mapping[str, str]) -> list[str]:
    intake = InputSchema.from_json(description.get("intake", {}))
    names = ["torch", "numpy", "safetensors"]
    descriptor = DESCRIPTORS.get(description["features"])
    names += [descriptor.library] if descriptor else []
    names += input_type(intake.kind).requirements(intake)
    return [f"{name}=={(versions.get(name) or version(name)).partition('+')[0]}" for name in names]
