"""MLflow's own files for a saved model, which make it a pyfunc with a signature."""

import math
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs import input_type
from drtstudy.inputs.backbones.files import timm_libraries
from drtstudy.models.description import PARAMETERS
from drtstudy.user_code import distributions_of


def save_pyfunc(
    target: Path, signature: ModelSignature, requirements: list[str], **files: Any
) -> None:
    mlflow.pyfunc.save_model(
        target,
        loader_module="drtstudy.serving",
        pip_requirements=requirements,  # inferring them takes seconds
        mlflow_model=Model(signature=signature),
        **files,
    )


def signature_of(description: dict[str, Any]) -> ModelSignature:
    intake = InputSchema.from_json(description["intake"])
    # Columns rather than a tensor, whose signature would accept only one exact dtype.
    inputs: Schema | None = Schema([ColSpec("double")] * math.prod(description["shape"]))
    if not input_type(intake.kind).fixed_width or description["shape"][1:]:
        # The model checks these itself. MLflow would refuse whole numbers in a column of doubles,
        # an array in place of named columns, and an image that is not flat or has another size.
        inputs = None
    outputs = Schema([TensorSpec(np.dtype("float32"), (-1, description["dim"]))])
    types = {str: "string", int: "long", float: "double"}
    parameters = [ParamSpec(name, types[type(value)], value) for name, value in PARAMETERS.items()]
    return ModelSignature(inputs, outputs, ParamSchema(parameters))


def requirements_of(description: dict[str, Any], versions: Mapping[str, str]) -> list[str]:
    """At the `versions` that trained it, or else at those that are installed."""
    intake = InputSchema.from_json(description["intake"])
    names = ["torch", "numpy", "safetensors", "platformdirs"]
    names += [name for stage in description["stages"] for name in stage["libraries"]]
    names += distributions_of(description["code"])
    names += input_type(intake.kind).requirements(intake)
    with suppress(InputError):  # the backbone of a moved study may be gone
        names += timm_libraries(intake.backbone) if intake.backbone else []
    found = {name: versions.get(name) or version(name) for name in names}
    return [f"{name}=={own.partition('+')[0]}" for name, own in found.items()]
