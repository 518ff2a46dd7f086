"""Where a study's MLflow runs go: a database in its folder, or a URI of the user's."""

import re
import sqlite3
from contextlib import closing
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from drtstudy.errors import InputError
from drtstudy.messages import without_credentials

# As an address names them.
CELLS_VIEW = "drtstudy-cells"
REPORT_VIEW = "drtstudy-report"
SEARCH_VIEW = "drtstudy-search"
VIEW_TAG = "mlflow.sharedViewState."
DATABASE_FILE = "mlflow.db"
ARTIFACT_FOLDER = "mlflow-artifacts"
# The modules that can reach each kind of database, by SQLAlchemy's names for them.
DRIVERS = {
    "postgresql": {"psycopg": "psycopg", "psycopg2": "psycopg2", "pg8000": "pg8000"},
    "mysql": {"mysqldb": "MySQLdb", "pymysql": "pymysql"},
    "mssql": {"pyodbc": "pyodbc", "pymssql": "pymssql"},
}
_PACKAGES = {
    "postgresql": "psycopg2-binary",
    "mysql": "pymysql",
    "mssql": "pyodbc",
    "arn": "sagemaker-mlflow",
    "azureml": "azureml-mlflow",
}


def scheme_of(uri: str) -> str:
    return re.split("[:+]", uri)[0]


def usable(uri: str) -> str:
    """A tracking URI that MLflow can open with the packages that are installed."""
    scheme = scheme_of(uri)
    shown = without_credentials(uri)
    plugged = entry_points(group="mlflow.tracking_store").names
    if scheme in ("http", "https", "sqlite", "databricks", *plugged):
        return uri
    if scheme in DRIVERS and uri.startswith(f"{scheme}+"):
        return uri
    # SQLAlchemy would insist on one driver, and which one depends on its version.
    for driver, module in DRIVERS.get(scheme, {}).items():
        if find_spec(module):
            return uri.replace(scheme, f"{scheme}+{driver}", 1)
    if scheme in _PACKAGES:
        raise InputError(
            f"The tracking URI {shown} needs another package: pip install {_PACKAGES[scheme]}."
        )
    raise InputError(
        f"The tracking URI {shown} is not a server or database. "
        "Write http://HOST:PORT or sqlite:///FILE, or leave it out."
    )


def may_refuse(folder: Path, uri: str | None) -> bool:
    """A new database of the study's own refuses nothing, so no trial need wait for it."""
    return uri is not None or (folder / DATABASE_FILE).exists()


def sqlite_uri(path: Path) -> str:
    # Unquoted, a ? or % in the path would silently name another file.
    return f"sqlite:///{quote(str(path.absolute()))}"


def artifact_uri(folder: Path) -> str:
    return (folder.resolve() / ARTIFACT_FOLDER).as_uri()


def follow_moved_folder(folder: Path) -> None:
    """MLflow stores absolute artifact paths. Point them at where the folder is now."""
    here = artifact_uri(folder)
    columns = {
        "experiments": "artifact_location",
        "runs": "artifact_uri",
        "logged_models": "artifact_location",
    }
    with closing(sqlite3.connect(folder / DATABASE_FILE)) as database, database:
        roots = {root for (root,) in database.execute("SELECT artifact_location FROM experiments")}
        for before in roots - {here}:
            if not before.endswith(f"/{ARTIFACT_FOLDER}"):
                continue
            for table, column in columns.items():
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1) "
                    f"WHERE instr({column}, :before) = 1",
                    {"here": here, "before": before},
                )
