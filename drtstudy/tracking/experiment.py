"""Opens the MLflow experiment of a study, creating the database and experiment if need be."""

import glob
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cachetools
import filelock
import sqlalchemy
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

import drtstudy
from drtstudy.errors import InputError
from drtstudy.study.plan import Study
from drtstudy.tracking import uris
from drtstudy.tracking.backoff import Backoff

SLOW_UPLOAD = 50_000  # bytes per second


@dataclass(frozen=True)
class Experiment:
    client: MlflowClient
    id: str
    backoff: Backoff
    in_study_folder: bool = False

    def gets_examples(self, study: Study) -> bool:
        return self.in_study_folder or study.tracking.examples

    def upload(self, location: str, path: Path, folder: str = "") -> None:
        # Not the client's own store, which remembers where files were before their folder moved.
        store = get_artifact_repository(location, self.client.tracking_uri)
        seconds = path.stat().st_size / SLOW_UPLOAD
        self.backoff.call(lambda: store.log_artifact(str(path), folder or None), seconds)


def open_experiment(
    folder: Path, uri: str | None, name: str, backoff: Backoff | None = None
) -> Experiment:
    """It also writes to the experiment, so that a lack of that right shows at once."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    backoff = backoff or Backoff()
    artifacts = None
    if database := database_of(folder, uri):
        _create_if_missing(database)
        artifacts = uris.artifact_uri(database.parent)  # MLflow would use the working folder
    if uri is None:
        uris.follow_moved_folder(folder)
    address = reachable(uri or uris.sqlite_uri(folder / uris.DATABASE_FILE))
    if uris.scheme_of(address) in uris.DRIVERS:
        artifacts = uris.artifact_uri(folder)  # likewise: a bare database stores no files
    if uris.scheme_of(address) == "databricks" and not name.startswith("/"):
        raise InputError(
            f'On Databricks, an experiment\'s name is a path in the workspace, and "{name}" is '
            f"none. Add --set tracking.experiment=/Users/YOUR_LOGIN/{name}."
        )
    client = backoff.client(address)
    number = _experiment_id(client, name, artifacts)
    set_tag(client, number, "drtstudy.version", drtstudy.__version__)
    return Experiment(client, number, backoff, in_study_folder=uri is None)


def set_tag(client: MlflowClient, experiment_id: str, key: str, value: str) -> None:
    """MLflow looks a tag up and then inserts it, which fails if another study came between."""
    try:
        client.set_experiment_tag(experiment_id, key, value)
    except MlflowException:
        if key not in client.get_experiment(experiment_id).tags:
            raise
        client.set_experiment_tag(experiment_id, key, value)


def database_of(folder: Path, uri: str | None) -> Path | None:
    """The file that holds the runs, if they are kept in one."""
    if uri is None:
        return folder / uris.DATABASE_FILE
    return Path(sqlalchemy.make_url(uri).database or "") if uri.startswith("sqlite:") else None


def reachable(uri: str) -> str:
    """MLflow would try a database for over a minute before it said why it cannot connect."""
    uri = uris.usable(uri)
    if uris.scheme_of(uri) in ("sqlite", *uris.DRIVERS):
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
        sqlalchemy.inspect(engine).get_table_names()
    return uri


def paged(search: Callable[..., Any]) -> Iterator[Any]:
    """Every result of one of the client's searches, which stop at a page."""
    page = None
    while True:
        found = search(page_token=page)
        yield from found
        page = found.token
        if not page:
            return


def _create_if_missing(database: Path) -> None:
    """MLflow's set-up survives neither a second process nor an interruption, so do it aside."""
    if database.exists():
        return
    database.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(database.with_name(f".{database.name}.lock")):
        if not database.exists():
            prefix = f".{database.name}-"
            for killed in database.parent.glob(f"{glob.escape(prefix)}*"):
                shutil.rmtree(killed, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=prefix, dir=database.parent) as aside:
                closed = Path(aside, "closed.db")
                closed.write_bytes(_empty_database(Path(aside, "new.db")))
                closed.replace(database)


@cachetools.cached({}, key=lambda scratch: None)  # its migrations take seconds
def _empty_database(scratch: Path) -> bytes:
    MlflowClient(uris.sqlite_uri(scratch)).search_experiments()
    return scratch.read_bytes()


def _experiment_id(client: MlflowClient, name: str, artifacts: str | None) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        try:
            return client.create_experiment(name, artifacts)
        except MlflowException:
            experiment = client.get_experiment_by_name(name)
            if experiment is None:
                raise  # otherwise another study created it in between
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f'The MLflow experiment "{name}" was deleted, and MLflow keeps its name blocked. '
            "Nothing is lost: add --set tracking.experiment=NEW_NAME to log every trial there, "
            f"or run `mlflow experiments restore --experiment-id {experiment.experiment_id}`."
        )
    return experiment.experiment_id
