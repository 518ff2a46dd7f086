"""Writes a trial's run straight into the study's own MLflow database, in one transaction.

MLflow's client takes twenty times as long, which for a small trial is longer than its training.
A test holds these rows to the client's.
"""

import sqlite3
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import Metric

# A database whose tables have other columns is left to the client.
_COLUMNS = {
    "runs": "run_uuid name source_type source_name entry_point_name user_id status start_time "
    "end_time source_version lifecycle_stage artifact_uri experiment_id deleted_time",
    "params": "key value run_uuid",
    "tags": "key value run_uuid",
    "metrics": "key value timestamp step is_nan run_uuid",
    "latest_metrics": "key value timestamp step is_nan run_uuid",
}
BUSY_SECONDS = 30  # for which it waits for a reader, such as MLflow's interface


@dataclass(frozen=True)
class WholeRun:
    name: str
    start: int
    end: int | None  # None while it is to stay open
    status: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: Sequence[Metric]  # finite, and each key's by rising step


class LocalRuns:
    def __init__(self, database: Path, experiment: str, artifacts: str) -> None:
        self.database = database
        self.experiment = experiment
        self.artifacts = artifacts

    @property
    def has_known_tables(self) -> bool:
        with closing(sqlite3.connect(self.database)) as database:
            return all(
                {row[1] for row in database.execute(f"PRAGMA table_info({table})")}
                == set(columns.split())
                for table, columns in _COLUMNS.items()
            )

    def create(self, run: WholeRun) -> str:
        """Returns its id."""
        own = uuid.uuid4().hex
        metrics = [
            *dict.fromkeys((m.key, m.value, m.timestamp, m.step, 0, own) for m in run.metrics)
        ]
        about = own, run.name, "UNKNOWN", "", "", "unknown", run.status, run.start, run.end, ""
        place = "active", f"{self.artifacts}/{own}/artifacts", int(self.experiment), None
        rows: dict[str, Sequence[tuple[object, ...]]] = {
            "runs": [(*about, *place)],
            "params": [(*item, own) for item in run.params.items()],
            "tags": [(*item, own) for item in (run.tags | {"mlflow.runName": run.name}).items()],
            "metrics": metrics,
            "latest_metrics": [*{row[0]: row for row in metrics}.values()],
        }
        with closing(sqlite3.connect(self.database, BUSY_SECONDS)) as database, database:
            for table, values in rows.items():
                names = _COLUMNS[table].split()
                marks = ", ".join("?" * len(names))
                statement = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({marks})"
                database.executemany(statement, values)
        return own
