"""Where a study's MLflow runs go: a database in its folder, or a URI of the user's."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from drtstudy.messages import without_credentials

DATABASE_FILE = "mlflow.db"
ARTIFACT_FOLDER = "mlflow-artifacts"
SCHEMES = ("http", "https", "sqlite", "postgresql", "mysql", "mssql", "databricks")


def sqlite_uri(path: Path) -> str:
    # Unquoted, a ? or % in the path would silently name another file.
    return f"sqlite:///{quote(str(path.absolute()))}"


def artifact_uri(folder: Path) -> str:
    return (folder.resolve() / ARTIFACT_FOLDER).as_uri()


def cause_of(error: Exception, uri: str | None) -> str:
    """One short line of an error from the store at `uri`, fit to be shown."""
    return without_credentials(str(error), uri).partition("\n")[0][:300]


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
        for before in (root for root in roots - {here} if root.endswith(f"/{ARTIFACT_FOLDER}")):
            for table, column in columns.items():
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1) "
                    f"WHERE instr({column}, :before) = 1",
                    {"here": here, "before": before},
                )
