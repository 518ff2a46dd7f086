"""Reads a study from MLflow, by way of the copy of its results that `attachments` logs."""

import re
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import Run

from drtstudy.environment import variables
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.messages import did_you_mean, without_credentials
from drtstudy.tracking.attachments import BUNDLE_FILE, STAMP_TAG
from drtstudy.tracking.backoff import Backoff
from drtstudy.tracking.experiment import database_of, paged, reachable
from drtstudy.tracking.refusals import cause_of, remedy_for

MOST_BYTES = 2**35
EXPERIMENTS_AT_ONCE = 100  # managed servers refuse a search of more
_MEMBER = re.compile(r"study\.json|(pools|trials)/[\w-]+\.(json|safetensors)")


class FetchedLedger(Ledger):
    """In a temporary folder that lasts as long as it does. A model is fetched when asked for."""

    uri: str
    experiment_id: str

    def model_folder(self, key: str) -> Path:
        if not re.fullmatch(r"[\w-]+", key):
            raise InputError(f"{key!r} is not the key of a trial.")
        if not (folder := super().model_folder(key)).exists():
            with _explained(self.uri), tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                client, record = Backoff().client(self.uri), self.records[key].id
                runs = client.search_runs(
                    [self.experiment_id], f"tags.`drtstudy.record` = '{record}'"
                )
                models = [
                    run.data.tags["model_uri"] for run in runs if "model_uri" in run.data.tags
                ]
                if not models:
                    raise InputError(
                        f"MLflow has no model of the trial {key} yet. It gets a fine-tuned one "
                        "only with tracking.backbone_weights."
                    )
                logged = client.get_logged_model(models[0].removeprefix("models:/"))
                found = _download(self.uri, f"{logged.artifact_location}/data/{key}", scratch)
                folder.parent.mkdir(exist_ok=True)
                shutil.move(found, folder)
        return folder


def fetch_ledger(uri: str, experiment: str | None, folder_id: str | None) -> Ledger:
    uri, _, page = uri.partition("/#/")  # as copied from the browser
    number = re.match(r"experiments/(\d+)", page)
    folder = Path(tempfile.mkdtemp(prefix="drtstudy-"))
    try:
        with _explained(uri):
            if (database := database_of(folder, uri)) and not database.is_file():
                raise FileNotFoundError("there is no such file")  # which MLflow would create
            client = Backoff().client(uri := reachable(uri))
            experiment = experiment or (number and client.get_experiment(number[1]).name)
            run = _study_run(client, without_credentials(uri), experiment, folder_id)
            _unpack(_download(uri, f"{run.info.artifact_uri}/{BUNDLE_FILE}", str(folder)), folder)
        stored = Ledger.open(folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    ledger = FetchedLedger(folder, stored.header, stored.records)
    ledger.uri, ledger.experiment_id = uri, run.info.experiment_id
    weakref.finalize(ledger, shutil.rmtree, folder, ignore_errors=True)
    return ledger


def _study_run(client: MlflowClient, shown: str, name: str | None, folder_id: str | None) -> Run:
    named = client.get_experiment_by_name(name) if name else None
    active = named and named.lifecycle_stage == "active"
    experiments = [named] if named and active else paged(client.search_experiments)
    names = {each.experiment_id: each.name for each in experiments}
    if name and not active:
        raise InputError(f"{shown} has no experiment {name}. {did_you_mean(name, names.values())}")
    ids = list(names)
    searches = (
        partial(client.search_runs, ids[at : at + EXPERIMENTS_AT_ONCE], "tags.phase = 'study'")
        for at in range(0, len(ids), EXPERIMENTS_AT_ONCE)
    )
    runs = [
        run
        for search in searches
        for run in paged(search)
        if STAMP_TAG in run.data.tags
        and run.data.tags["drtstudy.folder"].startswith(folder_id or "")
    ]
    if len(runs) == 1:
        return runs[0]
    if not runs:
        raise InputError(
            f"{shown} holds the results of no such study. They are attached every few minutes and "
            "at the end of a run; for an older study, repeat its `drtstudy run`."
        )
    choices = [
        f"experiment={names[run.info.experiment_id]!r}, "
        f"folder_id={run.data.tags['drtstudy.folder'][:8]!r}"
        for run in sorted(runs, key=lambda run: -run.info.start_time)[:10]
    ]
    raise InputError(
        f"{shown} holds {len(runs)} such studies. Say which, newest first: {'; '.join(choices)}."
    )


def _download(uri: str, artifact: str, folder: str) -> Path:
    with variables({"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}):
        fetch = partial(download_artifacts, artifact, dst_path=folder, tracking_uri=uri)
        return Path(Backoff().call(fetch))


def _unpack(bundle: Path, folder: Path) -> None:
    with zipfile.ZipFile(bundle) as archive:
        members = [member for member in archive.infolist() if _MEMBER.fullmatch(member.filename)]
        if sum(member.file_size for member in members) > MOST_BYTES:
            raise ValueError(f"its {BUNDLE_FILE} unpacks to more than {MOST_BYTES >> 30} GiB")
        archive.extractall(folder, members)
    bundle.unlink()


@contextmanager
def _explained(uri: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # of HTTP, SQL or an artifact store. Its text may hold a password
        shown, cause = without_credentials(uri), cause_of(error, uri)
        raise InputError(
            f"Cannot read {shown}: {cause}. {remedy_for(error) or ''}".strip()
        ) from None
