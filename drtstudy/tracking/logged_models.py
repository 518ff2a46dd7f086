"""Logs a replicate's model to MLflow, without pickle."""

import functools
import json
import re
import tempfile
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import yaml
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.model_files import read_model_files
from drtstudy.ledger.records import Record
from drtstudy.messages import without_credentials
from drtstudy.models.description import DESCRIPTION_FILE
from drtstudy.models.mlflow_format import requirements_of, save_pyfunc, signature_of
from drtstudy.models.writing import without_examples
from drtstudy.tracking.experiment import Experiment

WITHHELD = (
    "This copy of the model lacks its training rows, which that needs. A tracking server gets them "
    "only with tracking.examples: true. Take the model from the study folder, or export it."
)
MLMODEL = "MLmodel"


def log_model(
    experiment: Experiment,
    run_id: str,
    name: str,
    ledger: Ledger,
    record: Record,
    params: dict[str, str],
) -> str:
    """Returns the logged model's id. It names this package as a requirement, and holds no copy."""
    client = experiment.client
    allowed = re.sub(r"""[/:.%"']""", "_", name)[-240:]  # MLflow refuses these in a model's name
    files = read_model_files(ledger.model_folder(record.spec.key))
    if not experiment.gets_examples(ledger.header.study):
        files = without_examples(files, WITHHELD)
    logged = client.create_logged_model(experiment.id, allowed, run_id, params=params)
    description = json.loads(files[DESCRIPTION_FILE])
    requirements = requirements_of(description, record.environment) + _this_package()
    about, others = _wrapping(json.dumps(signature_of(description).to_dict()), tuple(requirements))
    place = Model(artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id)
    own = {key: value for key, value in place.to_dict().items() if value}
    data = f"data/{record.spec.key}"
    flavour = mlflow.pyfunc.FLAVOR_NAME
    own["flavors"] = {flavour: about["flavors"][flavour] | {"data": data}}
    own["model_size_bytes"] = sum(map(len, files.values()))
    text = yaml.dump(about | own, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))
    with tempfile.TemporaryDirectory(prefix="drtstudy-model-") as scratch:
        for file_name, content in (others | {MLMODEL: text.encode()} | files).items():
            path = Path(scratch, file_name)
            path.write_bytes(content)
            experiment.upload(logged.artifact_location, path, data if file_name in files else "")
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged.model_id


@functools.lru_cache(maxsize=64)  # MLflow takes longer to write these than a small model to train
def _wrapping(
    signature: str, requirements: tuple[str, ...]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """MLflow's description of any such model, and its other files."""
    with tempfile.TemporaryDirectory(prefix="drtstudy-model-") as scratch:
        saved, empty = Path(scratch, "saved"), Path(scratch, "data")
        empty.mkdir()
        save_pyfunc(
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
