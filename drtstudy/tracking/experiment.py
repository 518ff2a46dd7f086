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

from drtstudy.errors import InputError
from drtstudy.tracking import uris


@dataclass(frozen=True)
class Experiment:
    client: MlflowClient
    id: str


def open_experiment(folder: Path, uri: str | None, name: str) -> Experiment:
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    database = folder / uris.DATABASE_FILE
    if uri is None:
        _create_if_missing(database)
        uris.follow_moved_folder(folder)
        client = MlflowClient(uris.sqlite_uri(database))
        return Experiment(client, _experiment_id(client, name, uris.artifact_uri(folder)))
    artifacts = None
    if uri.startswith("sqlite:"):
        database = Path(sqlalchemy.make_url(uri).database or "")
        _create_if_missing(database)
        artifacts = uris.artifact_uri(database.parent)  # MLflow would use the working folder
    elif not uri.startswith(("http", "databricks")):
        artifacts = uris.artifact_uri(folder)  # likewise: a bare database stores no files
    client = MlflowClient(uri)
    return Experiment(client, _experiment_id(client, name, artifacts))


def paged(search: Callable[..., Any]) -> Iterator[Any]:
    """Every result of one of the client's searches, which stop at a page."""
    page = None
    while True:
        yield from (found := search(page_token=page))
        if not (page := found.token):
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
                Path(aside, "closed.db").write_bytes(_empty_database(Path(aside, "new.db")))
                Path(aside, "closed.db").replace(database)


@cachetools.cached({}, key=lambda scratch: None)  # its migrations take seconds
def _empty_database(scratch: Path) -> bytes:
    MlflowClient(uris.sqlite_uri(scratch)).search_experiments()
    return scratch.read_bytes()


def _experiment_id(client: MlflowClient, name: str, artifacts: str | None) -> str:
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            return client.create_experiment(name, artifacts)
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise  # otherwise another study created it in between
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f'The MLflow experiment "{name}" was deleted, and MLflow keeps its name blocked. '
            "Nothing is lost: add --set tracking.experiment=NEW_NAME to log every trial there, "
            f"or run `mlflow experiments restore --experiment-id {experiment.experiment_id}`."
        )
    return experiment.experiment_id
