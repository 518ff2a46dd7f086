"""MLflow's web interface on a study folder's database."""

import os
import socket
import sqlite3
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from importlib.metadata import entry_points
from pathlib import Path
from typing import NoReturn

from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.versions import home_of
from drtstudy.tracking import uris

HOST = "127.0.0.1"
APP = "drtstudy"  # the entry point of app.py


def check_ui(folder: Path, port: int) -> None:
    uri = Ledger.open(folder).header.study.tracking.uri
    if uri:
        how = (
            "Open that address"
            if uri.startswith("http")
            else f"Run `mlflow ui --backend-store-uri {uri}`"
        )
        raise InputError(
            f"{folder} was last logged to {uri}, not to a database of its own. "
            f"{how}, or run the study again without a tracking URI."
        )
    folder = home_of(folder)
    database = folder / uris.DATABASE_FILE
    if not database.is_file():
        raise InputError(
            f"{folder} has no {uris.DATABASE_FILE}. Run the study again to rebuild it."
        )
    try:
        uris.follow_moved_folder(folder)
    except sqlite3.Error as error:
        raise InputError(
            f"{database} cannot be used: {error}. If it is damaged, "
            "delete it and run the study again to rebuild it."
        ) from None
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise InputError(f"Cannot use port {port}: {why}. Choose another with --port.") from None


def first_page(folder: Path, port: int) -> str:
    """The study's runs. MLflow's own first page is for tracing language models."""
    with closing(sqlite3.connect(folder / uris.DATABASE_FILE)) as database:
        (newest,) = database.execute("SELECT max(experiment_id) FROM experiments").fetchone()
        saved = "SELECT 1 FROM experiment_tags WHERE experiment_id = ? AND key = ?"
        has_view = database.execute(saved, (newest, uris.VIEW_TAG + uris.CELLS_VIEW)).fetchone()
    view = f"&viewStateShareKey={uris.CELLS_VIEW}" if has_view else ""
    return f"http://{HOST}:{port}/#/experiments/{newest}/runs?workflowType=machine_learning{view}"


def _announce(text: str, port: int) -> None:
    """From a process that waits until the server answers, or until this one has ended."""
    server = os.getpid()
    if os.fork():
        return
    with suppress(KeyboardInterrupt, BrokenPipeError):
        while os.getppid() == server:
            if _answers(port):
                print(text, flush=True)
                break
            time.sleep(0.2)
    os._exit(0)


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, 2)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def serve_ui(folder: Path, port: int) -> NoReturn:
    """Become the server, so that signals reach it directly. It is announced once it answers."""
    folder = home_of(folder)
    _announce(f"It is ready. Open {first_page(folder, port)}", port)
    database = uris.sqlite_uri(folder / uris.DATABASE_FILE)
    arguments = [
        *(sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts"),
        *("--backend-store-uri", database, "--registry-store-uri", database),
        *("--default-artifact-root", uris.artifact_uri(folder)),
        *("--host", HOST, "--port", str(port)),
        *("--workers", "1", "--uvicorn-opts", "--log-level critical"),
    ]
    if APP in entry_points(group="mlflow.app").names:  # not in a clone that was never installed
        arguments += ["--app-name", APP]
    # Without job runners the server takes a sixth of the memory.
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_LOGGING_LEVEL": "ERROR"}
    os.execve(sys.executable, arguments, os.environ | lean | {"PYTHONWARNINGS": "ignore"})
