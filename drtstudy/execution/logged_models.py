"""Logs a saved model to MLflow as a pyfunc with a signature, without pickle."""

import math
import re
import tempfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import numpy as np
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec

import drtstudy
from drtstudy.execution.experiment import Experiment
from drtstudy.ledger.records import Record
from drtstudy.models.description import read_description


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
    with tempfile.TemporaryDirectory(prefix="drtstudy-model-") as scratch:
        mlflow.pyfunc.save_model(
            Path(scratch, "model"),
            loader_module="drtstudy.models.pyfunc",
            data_path=str(folder),
            code_paths=[str(Path(drtstudy.__file__).parent)],
            pip_requirements=_requirements(record),  # inferring them takes seconds per model
            mlflow_model=Model(
                artifact_path=logged.artifact_location,
                run_id=run_id,
                model_id=logged.model_id,
                signature=_signature(folder),
            ),
        )
        client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged.model_id


def _signature(folder: Path) -> ModelSignature:
    description = read_description(folder)
    # Columns rather than a tensor, whose signature would accept only one exact dtype.
    inputs = Schema([ColSpec("double")] * math.prod(description["shape"]))
    return ModelSignature(
        inputs, Schema([TensorSpec(np.dtype("float32"), (-1, description["dim"]))])
    )


def _requirements(record: Record) -> list[str]:
    versions = {name: record.environment[name] for name in ("torch", "numpy")}
    lbp = ["scikit-image"] if record.spec.settings["preprocess.features"] == "lbp" else []
    versions |= {name: version(name) for name in ("safetensors", *lbp)}
    return [f"{name}=={number.partition('+')[0]}" for name, number in versions.items()]
