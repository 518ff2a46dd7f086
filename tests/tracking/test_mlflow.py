import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sqlalchemy import Engine, event

import drtstudy
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.tracking.uris import SEARCH_VIEW, sqlite_uri
from tests.studies import (
    ROOT,
    assert_mirrored,
    load_pyfunc,
    mlflow_runs,
    only,
    run_tracked,
    tiny,
    write,
)

pytestmark = pytest.mark.system

X = load_digits().data[:5]


def model_of(client, child):
    return client.get_logged_model(child.data.tags["model_uri"].removeprefix("models:/"))


def replicate(children, method="drt"):
    return next(r for r in children if r.info.run_name == f"{method} replicate 0")


def test_every_trial_is_a_child_of_its_cell_with_params_curves_measures_and_provenance(tracked):
    client, parents, children = mlflow_runs(tracked.folder)
    ledger, cells = Ledger.open(tracked.folder), {r.info.run_id: r for r in parents}
    assert sorted(r.info.run_name for r in parents) == sorted(tracked.summary().cell)
    assert sorted(r.data.tags["drtstudy.trial"] for r in children) == sorted(ledger.records)
    for child in children:
        tags, record = child.data.tags, ledger.records[child.data.tags["drtstudy.trial"]]
        assert cells[tags["mlflow.parentRunId"]].info.run_name == tags["cell"]
        assert record.measures.items() <= child.data.metrics.items()
        assert tags["seed"] == str(record.spec.seed)
        assert tags["data_fingerprint"] == ledger.header.data["digits"].fingerprint
        assert {
            f"version.{name}" for name in ("drtstudy", "torch", "ray", "optuna", "mlflow")
        } < set(tags)
        assert ("model_uri" in tags) == (record.spec.phase == "replicate")
        if record.spec.objective == "drt":
            assert float(child.data.params["lambda"]) == record.spec.settings["lambda"]
            curve = client.get_metric_history(child.info.run_id, "training/loss_isometry")
            assert {m.step: m.value for m in curve} == dict(enumerate(record.losses["isometry"]))
    summary = tracked.summary().set_index("cell")
    for parent in parents:
        for name in ("test_knn_accuracy", "test_knn_accuracy_ci_low"):
            assert parent.data.metrics[name] == summary.loc[parent.info.run_name, name]


def test_a_large_search_is_one_table_for_each_cell(tmp_path):
    from mlflow.artifacts import download_artifacts

    for trials in (3, 5):
        study = only("lda", search={"trials": trials}, tracking={"search_runs": 2})
        results = run_tracked(study, tmp_path / "out")
        client, (cell,), children = mlflow_runs(results.folder)
        assert {child.data.tags["phase"] for child in children} == {"replicate"}
        table = pd.read_csv(download_artifacts(f"{cell.info.artifact_uri}/search.csv"))
        search = results.trials.query("phase == 'search'")
        assert list(table.number) == list(range(trials))
        assert list(table.val_accuracy) == pytest.approx(list(search.val_accuracy), abs=1e-4)
        assert list(table.shrinkage) == list(search.param_shrinkage)
        views = client.get_experiment_by_name("tiny").tags
        assert not [key for key in views if SEARCH_VIEW in key]  # they would be empty


def test_the_copy_has_a_process_of_its_own_whose_warnings_and_refusals_are_shown(tmp_path, forks):
    study = write(only("raw"), tmp_path)
    flags = ["run", study, "--out", tmp_path / "out", "--in-process"]
    refused = forks.command(*flags, "--tracking-uri", "databricks", mlflow=True)
    assert refused.returncode == 2
    assert "/Users/YOUR_LOGIN/tiny" in refused.stderr
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{unused.getsockname()[1]}"
        retries = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
        done = forks.command(*flags, "--tracking-uri", uri, mlflow=True, env=retries)
    assert done.returncode == 0
    assert done.stderr.count("Cannot write to MLflow") == done.stderr.count("is behind") == 1


def test_a_cell_that_chooses_anew_has_the_new_settings_as_params_and_keeps_its_trials(tmp_path):
    def study(trials):
        drt = {"training": {"steps": {"choices": [1, 40]}, "lr": 0.01}}
        return only(methods={"drt": drt}, search={"trials": trials}, replicates=1)

    chosen = []
    for trials in (1, 6):
        chosen.append(run_tracked(study(trials), tmp_path).summary().param_t_pos_scale.item())
        _, (cell,), children = mlflow_runs(tmp_path)
        assert float(cell.data.params["Chosen.t_pos_scale"]) == pytest.approx(chosen[-1])
        assert {child.data.tags["mlflow.parentRunId"] for child in children} == {cell.info.run_id}
    assert chosen[0] != chosen[1]
    assert_mirrored(tmp_path)


@pytest.mark.parametrize("method", ["drt", "raw"])
def test_a_logged_model_has_a_signature_and_gives_the_saved_models_embedding(tracked, method):
    client, _, children = mlflow_runs(tracked.folder)
    logged = load_pyfunc(model_of(client, replicate(children, method)).artifact_location)
    expected = drtstudy.load_model(tracked.model_folder(method)).transform(X)
    assert logged.metadata.signature.outputs.inputs[0].shape == (-1, expected.shape[1])
    for rows in (X, X.astype(np.float32), pd.DataFrame(X), X.reshape(-1, 8, 8)):
        np.testing.assert_array_equal(logged.predict(rows), expected)
    np.testing.assert_allclose(logged.predict(X[:1]), expected[:1], atol=1e-4)
    assert not [p for p in tracked.folder.rglob("*") if p.suffix in (".pkl", ".pt", ".pth", ".pt2")]


def test_a_logged_model_of_a_clone_carries_the_package_for_pip_to_install(tracked, tmp_path):
    client, _, children = mlflow_runs(tracked.folder)
    location = model_of(client, replicate(children)).artifact_location
    folder = Path(url2pathname(urlsplit(location).path))
    assert sum(path.is_file() for path in folder.rglob("*")) == 8
    *libraries, own = (folder / "requirements.txt").read_text().split()
    assert not any("file:" in line or "drtstudy" in line for line in libraries)
    assert (folder / own).stat().st_nlink > 2  # the folder's models share it
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-compile", "--target"]
    subprocess.run([*pip, tmp_path, own], cwd=folder, check=True, capture_output=True)
    source = "drtstudy/serving.py"
    assert (tmp_path / source).read_bytes() == (ROOT / source).read_bytes()


def test_an_interrupted_copy_is_completed_without_duplicates(tracked, tmp_path):
    folder = shutil.copytree(tracked.folder, tmp_path / "copy")
    run_tracked(tiny(), folder)
    client, _, children = mlflow_runs(folder)
    for method in ("drt", "dml"):
        client.update_run(replicate(children, method).info.run_id, status="RUNNING")
    client.delete_tag(replicate(children).info.run_id, "model_uri")
    run_tracked(tiny(), folder)
    client, parents, children = mlflow_runs(folder)
    assert (len(parents), len(children)) == (7, 34)
    assert {r.info.status for r in parents + children} == {"FINISHED"}
    assert len(client.search_logged_models([parents[0].info.experiment_id])) == 10
    assert len(client.get_metric_history(replicate(children).info.run_id, "training/loss")) == 12


def test_a_rerun_reads_the_runs_only_if_mlflow_is_behind(tmp_path):
    def statements(**changes):
        seen = []

        def note(connection, cursor, statement, *_):
            seen.append(statement)

        event.listen(Engine, "before_cursor_execute", note)
        run_tracked(only("lda", "raw", **changes), tmp_path)
        event.remove(Engine, "before_cursor_execute", note)
        return len(seen)

    statements()
    assert 0 < 3 * statements() < statements(replicates=1)
    assert sum("superseded" in r.data.tags for r in mlflow_runs(tmp_path)[2]) == 2


def test_a_removed_method_is_neither_the_pick_nor_among_the_cells_until_it_returns(tmp_path):
    def cells(*methods):
        study = only(*methods, data="wine", dim=1, search={"trials": 0}, replicates=1)
        run_tracked(study, tmp_path)
        tags = {run.info.run_name: run.data.tags for run in mlflow_runs(tmp_path)[1]}
        return (
            {name for name in tags if tags[name]["picked"] == "true"},
            {name for name in tags if tags[name]["drtstudy.view"] == "cells"},
            {name for name in tags if "superseded" in tags[name]},
        )

    both = cells("pca", "raw")
    assert both == ({"raw"}, {"pca", "raw"}, set())
    assert cells("pca") == ({"pca"}, {"pca"}, {"raw"})
    assert cells("pca", "raw") == both


def test_a_folder_that_the_copy_cannot_read_is_named(tmp_path, capfd, monkeypatch):
    def stale(follower):
        raise OSError("Stale file handle")

    monkeypatch.setattr("drtstudy.ledger.following.Follower.look", stale)
    assert run_tracked(only("raw"), tmp_path).complete
    assert "cannot read the study: Stale file handle" in capfd.readouterr().err


def test_a_trial_that_cannot_be_logged_keeps_no_cell_from_its_summary(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("drtstudy.tracking.mirror.log_model", lambda *_: 1 / 0)
    run_tracked(only("raw"), tmp_path)
    assert "MLflow is behind" in capfd.readouterr().err
    (cell,) = mlflow_runs(tmp_path)[1]
    assert (cell.info.status, "test_knn_accuracy" in cell.data.metrics) == ("FINISHED", True)


def test_a_cell_of_several_splits_is_one_run_and_a_skipped_cell_is_none(tmp_path):
    study = {"data": "wine", "methods": ["lda", "raw"], "dim": {"grid": [1, 3]}, "splits": 2}
    results = run_tracked(study | {"replicates": 1, "search": {"trials": 1}}, tmp_path)
    assert list(results.summary().state) == ["done", "skipped", "done"]
    assert len(mlflow_runs(tmp_path, "wine")[1]) == 2


def test_a_deleted_database_is_rebuilt_from_the_ledger(tracked, tmp_path):
    ignore = shutil.ignore_patterns("mlflow*")
    run_tracked(tiny(), shutil.copytree(tracked.folder, tmp_path / "copy", ignore=ignore))
    assert len(mlflow_runs(tmp_path / "copy")[2]) == 34


@pytest.mark.parametrize("kept", [0, 0.0001, 0.5])
def test_a_truncated_database_is_named_with_its_remedy(tracked, tmp_path, kept):
    folder = shutil.copytree(tracked.folder, tmp_path / "copy")
    database = folder / "mlflow.db"
    os.truncate(database, int(kept * database.stat().st_size))
    with pytest.raises(InputError, match=r"copy/mlflow\.db is damaged\. Delete it"):
        run_tracked(tiny(), folder)


def test_a_databricks_experiment_must_be_a_path(tmp_path):
    with pytest.raises(InputError, match=r"tracking\.experiment=/Users/YOUR_LOGIN/tiny"):
        run_tracked(only("raw"), tmp_path, tracking_uri="databricks")


def test_a_folder_with_an_odd_name_works_and_can_be_moved(tmp_path):
    first, second = tmp_path / "a b?c%20λ#", tmp_path / "moved λ"
    run_tracked(only("raw"), first)
    assert [path.name for path in tmp_path.iterdir()] == [first.name]
    first.rename(second)
    run_tracked(only("raw", replicates=3), second)
    client, _, children = mlflow_runs(second)
    assert len(children) == 3
    for child in children:
        model = load_pyfunc(model_of(client, child).artifact_location)
        assert model.predict(X).shape == (5, 64)
    assert not first.exists()


def test_two_folders_share_a_tracking_database_and_survive_a_deleted_experiment(tmp_path):
    uri = sqlite_uri(tmp_path / "shared" / "runs.db")
    for name in ("a", "b", "a"):
        run_tracked(only("raw"), tmp_path / name, tracking_uri=uri)
    client, parents, children = mlflow_runs(None, uri=uri)
    assert (len(parents), len(children)) == (2, 4)
    assert not (tmp_path / "a" / "mlflow.db").exists()

    client.delete_experiment(parents[0].info.experiment_id)
    with pytest.raises(InputError, match=r"was deleted.*tracking\.experiment=NEW_NAME"):
        run_tracked(only("raw"), tmp_path / "a", tracking_uri=uri)
    run_tracked(
        only("raw"), tmp_path / "a", tracking_uri=uri, overrides=["tracking.experiment=new"]
    )
    assert len(mlflow_runs(None, "new", uri)[2]) == 2


def test_a_dead_server_stops_nothing_and_its_password_is_kept_secret(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        uri = f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}"
        assert run_tracked(only("raw", tracking={"uri": uri}), tmp_path).complete
    errors = capfd.readouterr().err
    assert "Cannot write to MLflow" in errors
    assert "hunter2" not in errors
    assert not any(b"hunter2" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
