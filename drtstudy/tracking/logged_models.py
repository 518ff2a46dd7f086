"""Logs a replicate's model to MLflow, without pickle."""

import functools
import json
import re
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow.pyfunc
import yaml
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature

from drtstudy.ledger.files import write_atomically
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.model_files import read_model_files
from drtstudy.ledger.records import Record
from drtstudy.models.description import DESCRIPTION_FILE
from drtstudy.models.mlflow_format import requirements_of, save_pyfunc, signature_of
from drtstudy.models.writing import without_examples
from drtstudy.tracking import own_package
from drtstudy.tracking.experiment import Experiment
from drtstudy.tracking.uris import ARTIFACT_FOLDER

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
    """Returns the logged model's id."""
    client = experiment.client
    allowed = re.sub(r"""[/:.%"']""", "_", name)[-240:]  # MLflow refuses these in a model's name
    files = read_model_files(ledger.model_folder(record.spec.key))
    if not experiment.gets_examples(ledger.header.study):
        files = without_examples(files, WITHHELD)
    logged = client.create_logged_model(experiment.id, allowed, run_id, params=params)
    description = json.loads(files[DESCRIPTION_FILE])
    requirements = [*requirements_of(description, record.environment), own_package.requirement()]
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
        if own_package.CARRIED in requirements:
            _add_wheel(experiment, logged.artifact_location, ledger, Path(scratch))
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


def _add_wheel(experiment: Experiment, location: str, ledger: Ledger, scratch: Path) -> None:
    """The models in a study folder share one file, where the file system has hard links."""
    wheel = own_package.wheel()
    if experiment.in_study_folder:
        shared = ledger.home / ARTIFACT_FOLDER / f"package-{zlib.crc32(wheel):08x}.whl"
        own = Path(url2pathname(urlsplit(location).path), own_package.CARRIED)
        with suppress(OSError):
            if not shared.exists():
                write_atomically(shared, wheel)
            own.parent.mkdir(exist_ok=True)
            return own.hardlink_to(shared)
    (scratch / own_package.WHEEL_FILE).write_bytes(wheel)
    return experiment.upload(location, scratch / own_package.WHEEL_FILE, own_package.WHEEL_FOLDER)
