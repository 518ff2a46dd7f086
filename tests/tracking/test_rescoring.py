"""However often a study is scored again or interrupted, MLflow holds each point once."""

import sqlite3
from contextlib import closing

import pytest

from tests.studies import mlflow_runs, only, run_tracked

pytestmark = pytest.mark.system

STUDY = only("raw", splits=1, replicates=2, search={"trials": 0, "repeats": 1}, stress={})


def repeated_points(folder):
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        of_runs = "SELECT key FROM metrics GROUP BY run_uuid, key, step, value, is_nan"
        of_models = "SELECT metric_name FROM logged_model_metrics GROUP BY model_id, metric_name"
        queries = (f"{query} HAVING count(*) > 1" for query in (of_runs, of_models))
        return [row for query in queries for row in database.execute(query)]


def test_rescoring_logs_each_point_once(tmp_path):
    run_tracked(STUDY, tmp_path)
    noise = STUDY | {"stress": {"noise": 1}}
    run_tracked(noise, tmp_path)
    # As a kill leaves it that comes after the runs' points, but before their models' and tags.
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:
        database.execute("DELETE FROM logged_model_metrics WHERE metric_name = 'test_noise_1'")
        database.execute("DELETE FROM tags WHERE key = 'drtstudy.revision'")
        database.execute("UPDATE runs SET status = 'RUNNING' WHERE name = 'raw'")
    both = STUDY | {"stress": {"noise": 1, "occlusion": 0.5}}
    run_tracked(both, tmp_path)
    assert not repeated_points(tmp_path)
    client, _, children = mlflow_runs(tmp_path)
    for child in children:
        assert {"test_noise_1", "test_occlusion_0.5"} < child.data.metrics.keys()
        model = client.get_logged_model(child.data.tags["model_uri"].removeprefix("models:/"))
        assert "test_noise_1" in {metric.key for metric in model.metrics}

    # A measure that a cell has lost is overwritten by NaN, but only once.
    for replicates in (2, 3):
        run_tracked(noise | {"replicates": replicates}, tmp_path)
    assert not repeated_points(tmp_path)
