"""A saved model as an MLflow pyfunc with a signature, without pickle."""

import functools
import json
import math
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import yaml
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

import drtstudy
from drtstudy.data.features import DESCRIPTORS
from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs import input_type
from drtstudy.inputs.backbones.files import timm_libraries
from drtstudy.ledger.records import Record
from drtstudy.messages import without_credentials
from drtstudy.models.description import PARAMETERS, read_description
from drtstudy.tracking.experiment import Experiment

MLMODEL = "MLmodel"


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
    description, files = read_description(folder), sorted(folder.glob("[!.]*"))
    requirements = _requirements(description, record.environment) + _this_package()
    about, others = _wrapping(json.dumps(_signature(description).to_dict()), tuple(requirements))
    place = Model(artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id)
    own = {key: value for key, value in place.to_dict().items() if value}
    data, flavour = f"data/{folder.name}", mlflow.pyfunc.FLAVOR_NAME
    own["flavors"] = {flavour: about["flavors"][flavour] | {"data": data}}
    own["model_size_bytes"] = sum(file.stat().st_size for file in files)
    text = yaml.dump(about | own, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))
    with tempfile.TemporaryDirectory(prefix="drtstudy-model-") as scratch:
        for file_name, content in (others | {MLMODEL: text.encode()}).items():
            (path := Path(scratch, file_name)).write_bytes(content)
            experiment.upload(logged.artifact_location, path)
    for file in files:
        experiment.upload(logged.artifact_location, file, data)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged.model_id


def save_pyfunc(target: Path, folder: Path) -> None:
    """MLflow's files for the model in `folder`. That model's own files then belong beside them.

    They include this package, so that an export serves where it is not installed.
    """
    description, package = read_description(folder), str(Path(drtstudy.__file__).parent)
    _save(target, _signature(description), _requirements(description, {}), code_paths=[package])


@functools.lru_cache(maxsize=64)  # MLflow takes longer to write these than a small model to train
def _wrapping(
    signature: str, requirements: tuple[str, ...]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """MLflow's description of any such model, and its other files."""
    with tempfile.TemporaryDirectory(prefix="drtstudy-model-") as scratch:
        saved, empty = Path(scratch, "saved"), Path(scratch, "data")
        empty.mkdir()
        _save(
            saved,
            ModelSignature.from_dict(json.loads(signature)),
            [*requirements],
            data_path=str(empty),
        )
        files = {path.name: path.read_bytes() for path in saved.iterdir() if path.is_file()}
    return yaml.safe_load(files.pop(MLMODEL)), files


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


def _save(target: Path, signature: ModelSignature, requirements: list[str], **files: Any) -> None:
    mlflow.pyfunc.save_model(
        target,
        loader_module="drtstudy.models.pyfunc",
        pip_requirements=requirements,  # inferring them takes seconds
        mlflow_model=Model(signature=signature),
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
    with suppress(InputError):  # the backbone of a moved study may be gone
        names += timm_libraries(intake.backbone) if intake.backbone else []
    return [f"{name}=={(versions.get(name) or version(name)).partition('+')[0]}" for name in names]
