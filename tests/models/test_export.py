import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import drtstudy
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.tracking.uris import sqlite_uri
from tests.own_data import birds, call, face, faces, tiny_backbone
from tests.studies import (
    ROOT,
    command,
    load_pyfunc,
    mlflow_runs,
    only,
    run,
    run_tracked,
    wait_for,
    write,
)

# Every export holds MLflow's files, which MLflow itself writes.
pytestmark = [pytest.mark.system, pytest.mark.xdist_group("export")]

BIRDS, NEW = birds(150), birds(300, seed=1)
QUICK = {"train_per_class": "all", "search": {"trials": 0}, "replicates": 1, "evaluate": {"k": 3}}
NO_MLFLOW = shutil.ignore_patterns("mlflow*")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Its data lies beside its folder. Tests must change neither."""
    home = tmp_path_factory.mktemp("own")
    BIRDS.to_csv(home / "birds.csv", index=False)
    faces(home / "faces", people=12)
    datasets = {
        "birds": {"data": "birds.csv"},
        "folded": {"data": "birds.csv", "validation": "cv", "folds": 3},
        "faces": {"data": {"source": "faces", "split_by": "class"}},
    }
    study = only("drt", "raw", datasets=datasets, data=None, **QUICK)
    return run_tracked(write(study, home), home / "out")


@pytest.fixture(scope="module")
def exported(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    drtstudy.export(results.folder, folder, method="drt", dataset="birds")
    return folder


def test_an_export_gives_the_trials_embeddings_in_a_new_process_without_the_study(
    results, tmp_path
):
    own = drtstudy.load_model(results.model_folder("birds: drt")).transform(NEW)
    home = shutil.copytree(results.folder.parent, tmp_path / "home", ignore=NO_MLFLOW)
    drtstudy.export(home / "out", tmp_path / "model", method="drt", dataset="birds")
    shutil.rmtree(home)
    NEW.drop(columns="species").iloc[:, ::-1].to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    ended = command("embed", "model", "new.csv", "--out", "z.npy", cwd=tmp_path)
    assert ended.returncode == 0, ended.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "z.npy"), own)


@pytest.mark.parametrize("method", ["drt", "raw"])
def test_it_predicts_and_verifies_as_its_trial_did(results, tmp_path, method):
    model = drtstudy.export(results.folder, tmp_path, method=method, dataset="birds")
    trial = results.trials.set_index("cell").loc[f"birds: {method}"]
    pools = Ledger.open(results.folder).pools("birds", 0)
    test = BIRDS.iloc[pools["test_rows"]]
    assert np.mean(model.predict(test) == test.species) == pytest.approx(trial.test_knn_accuracy)
    a, b = (test.iloc[side] for side in pools["test_pairs"].T)
    verdicts, same = model.verify(a, b), a.species.to_numpy() == b.species.to_numpy()
    assert verdicts.threshold == pytest.approx(trial.verification_threshold)
    right = (verdicts.same[same].mean() + 1 - verdicts.same[~same].mean()) / 2
    assert right == pytest.approx(trial.test_verification_accuracy)


@pytest.mark.parametrize(
    ("dataset", "refit", "rows"), [("birds", True, 150), ("folded", False, 120)]
)
def test_a_threshold_from_folds_keeps_its_rate_on_new_rows(results, tmp_path, dataset, refit, rows):
    model = drtstudy.export(results.folder, tmp_path, method="drt", dataset=dataset, refit=refit)
    assert len(model.gallery.z) == rows
    first, second = np.random.default_rng(0).integers(300, size=(2, 6000))
    differ = first % 3 != second % 3
    accepted = model.verify(NEW.iloc[first[differ]], NEW.iloc[second[differ]], far=0.1).same
    assert 0.06 < accepted.mean() < 0.15
    for far, message in ((1e-6, "too few to set a false accept rate"), (2, "between 0 and 1")):
        with pytest.raises(InputError, match=message):
            model.verify(NEW[:1], NEW[1:2], far=far)


def test_new_rows_may_come_in_any_form_and_a_missing_column_is_named(exported):
    model, features = drtstudy.load_model(exported), NEW.drop(columns=["id", "species"])[:9]
    z = model.transform(NEW[:9])
    shouted = features.rename(columns=lambda name: name.upper().replace(" ", "_"))
    for given in (shouted, features.to_numpy(), features.to_dict("records"), NEW[:9].to_numpy()):
        np.testing.assert_array_equal(model.transform(given), z)
    assert np.isfinite(model.transform(features.assign(habitat="moor", wing_mm=None))).all()
    assert model.predict(NEW[:0]).shape == (0,)
    with pytest.raises(InputError, match='lacks the column "mass g"'):
        model.transform(NEW.drop(columns="mass g"))


def test_the_commands_embed_predict_and_verify(exported, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = drtstudy.load_model(exported)
    for name, rows in {"new": NEW, "a": NEW[:1], "b": NEW.assign(wing_mm=99)[:1]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    for out, reader in (("z.csv", pd.read_csv), ("z.parquet", pd.read_parquet)):
        assert call(capsys, "embed", exported, "new.csv", "--out", out)[0] == 0
        np.testing.assert_array_equal(reader(out).astype(np.float32), model.transform(NEW))
    printed = call(capsys, "predict", exported, "new.csv")[1]
    assert printed.split() == ["class", *model.predict(NEW)]
    assert call(capsys, "verify", exported, "a.csv", "a.csv")[1].startswith("same: distance 0,")
    assert call(capsys, "verify", exported, "a.csv", "b.csv", "--far", 0.1)[1].startswith("differ")
    NEW.drop(columns="eggs").to_csv("short.csv")
    for arguments, message in [
        (["embed", exported, "short.csv", "--out", "z.npy"], 'short.csv lacks the column "eggs"'),
        (["embed", exported, "new.csv", "--out", "new.csv"], "is the data itself"),
        (["embed", exported, "new.csv", "--out", "z.txt"], "must end in .npy, .csv or .parquet"),
        (["predict", tmp_path, "new.csv"], "not a saved model"),
    ]:
        status, _, errors = call(capsys, *arguments)
        assert (status, errors.count("\n")) == (2, 1)
        assert message in errors
    assert not Path("z.npy").exists()


def test_export_says_what_it_chose_and_replaces_nothing(results, tmp_path, capsys):
    status, said, _ = call(capsys, "export", results.folder, "--to", tmp_path, "--dataset", "birds")
    best = results.summary().query("dataset == 'birds'").set_index("cell").val_knn_accuracy
    assert status == 0
    assert said.splitlines()[1].split()[-2:] == [f"{100 * best.max():.1f}", "chosen"]
    for arguments, message in [
        (["--to", tmp_path, "--dataset", "birds"], "already exists"),
        (["--to", tmp_path / "m"], "several data sets"),
        (["--to", tmp_path / "m", "--method", "dtr"], "Did you mean drt?"),
    ]:
        status, _, errors = call(capsys, "export", results.folder, *arguments)
        assert status == 2
        assert message in errors


def test_data_that_has_changed_is_never_used(results, tmp_path):
    folder = shutil.copytree(results.folder, tmp_path / "out", ignore=NO_MLFLOW)
    header = json.loads((folder / "study.json").read_text())
    header["data"]["birds"]["bases"] = [".."]
    (folder / "study.json").write_text(json.dumps(header))
    NEW[:150].to_csv(tmp_path / "birds.csv", index=False)
    with pytest.raises(InputError, match="no longer the data that the study ran on"):
        drtstudy.export(folder, tmp_path / "a", dataset="birds", refit=True)
    assert len(drtstudy.export(folder, tmp_path / "a", dataset="birds").predict(NEW))
    refitted = drtstudy.export(folder, tmp_path / "b", dataset="birds", refit=True, data=BIRDS)
    assert len(refitted.gallery) == len(BIRDS)


def test_an_older_folder_without_its_data_exports_a_model_that_only_embeds(tmp_path, caplog):
    folder = shutil.copytree(ROOT / "tests/stored/0.2.0/folder", tmp_path / "folder")
    model = drtstudy.export(folder, tmp_path / "model")
    assert "only embeds" in caplog.text
    assert len(model.transform(NEW)) == len(NEW)
    with pytest.raises(InputError, match="while the study's data is at hand"):
        model.predict(NEW)


def test_a_model_of_images_takes_files_of_any_size_and_mode(results, tmp_path, capsys):
    from mlflow.exceptions import MlflowException

    model = drtstudy.export(
        results.folder, tmp_path / "m", method="raw", dataset="faces", refit=True
    )
    new = tmp_path / "new"
    new.mkdir()
    face(5, 9).resize((64, 80)).convert("RGB").save(new / "=a.jpg")
    face(7, 9).save(new / "b.png")
    assert call(capsys, "predict", tmp_path / "m", new)[1] == "file,class\n'=a.jpg,p5\nb.png,p7\n"
    z = model.transform(new / "b.png")
    for given in (face(7, 9), [new / "b.png"], np.asarray(face(7, 9))[None]):
        np.testing.assert_array_equal(model.transform(given), z)
    assert model.verify(face(40, 0), [face(40, 1), face(41, 0)]).same.tolist() == [True, False]

    served = load_pyfunc(tmp_path / "m")
    encoded = base64.b64encode((new / "b.png").read_bytes()).decode()
    np.testing.assert_array_equal(served.predict(pd.DataFrame({"image": [encoded]})), z)
    with pytest.raises(MlflowException, match="base64"):  # a request must not read our files
        served.predict([str(new / "b.png")])


def test_the_backbone_goes_with_the_model(tmp_path):
    home = tmp_path / "home"
    faces(home / "faces"), tiny_backbone(home / "net")
    study = only("raw", data={"source": "faces", "backbone": "net"}, **QUICK)
    results = run(write(study, home), home / "out")
    own = drtstudy.load_model(results.model_folder("raw")).transform(face(1, 9))
    drtstudy.export(results.folder, tmp_path / "model")
    shutil.rmtree(home)
    np.testing.assert_array_equal(
        drtstudy.load_model(tmp_path / "model").transform(face(1, 9)), own
    )
    other = shutil.copytree(tmp_path / "model", tmp_path / "other")
    tiny_backbone(other / "backbone", seed=1)
    with pytest.raises(InputError, match="has changed since the model was trained"):
        drtstudy.load_model(other).transform(face(1, 9))


def test_a_studys_estimator_takes_the_raw_table(results):
    pipeline = results.estimator("drt", "birds").fit(BIRDS, BIRDS.species)
    assert pipeline.score(NEW.iloc[:, ::-1], NEW.species) > 0.6


def test_a_logged_model_of_a_table_can_be_registered_and_takes_raw_rows(results, tmp_path):
    from mlflow import MlflowClient

    client, _, children = mlflow_runs(results.folder)
    (run_,) = (run for run in children if run.info.run_name == "birds: drt replicate 0")
    location = client.get_logged_model(run_.outputs.model_outputs[0].model_id).artifact_location
    uri = sqlite_uri(shutil.copy(results.folder / "mlflow.db", tmp_path / "registry.db"))
    registry = MlflowClient(uri, uri)
    registry.create_registered_model("birds")
    number = registry.create_model_version("birds", location).version
    model = load_pyfunc(registry.get_model_version_download_uri("birds", number))
    own = drtstudy.load_model(results.model_folder("birds: drt"))
    for rows in (NEW, NEW[:1], NEW.iloc[:7, ::-1]):
        np.testing.assert_array_equal(model.predict(rows), own.transform(rows))


def test_mlflow_serves_an_export_on_loopback(exported, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(rows, **params):
        body = {"dataframe_records": json.loads(rows.to_json(orient="records")), "params": params}
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        with opener.open(request, timeout=120) as answer:
            return json.load(answer)["predictions"]

    def listening():
        with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/ping", timeout=120):
            return True

    serve = ["models", "serve", "-m", exported, "--env-manager=local", "-h", "127.0.0.1"]
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *serve, "-p", str(port)],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        start_new_session=True,
    )
    try:
        wait_for(listening, server)
        model, rows = drtstudy.load_model(exported), NEW.iloc[:6, ::-1]
        np.testing.assert_allclose(ask(rows), model.transform(rows), atol=1e-5)
        assert ask(rows, output="class") == list(model.predict(rows))
        with pytest.raises(urllib.error.HTTPError, match="400") as refused:
            ask(rows.drop(columns="eggs"))
        assert "eggs" in refused.value.read().decode()
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def test_a_format_1_study_exports(tmp_path):
    stored = Path(__file__).parents[1] / "ledger/stored/format-1"
    expected = json.loads((stored / "expected.json").read_text())
    cell, z = next(iter(expected["embeddings"].items()))
    model = drtstudy.export(stored / "folder", tmp_path, method=cell)
    np.testing.assert_allclose(model.transform(expected["rows"]), z, rtol=1e-4, atol=1e-5)
    assert len(model.predict(expected["rows"])) == len(z)


def test_a_plug_in_runs_only_when_trusted_and_no_replicates_need_a_refit(tmp_path):
    shutil.copy(ROOT / "docs/examples/triplet.py", tmp_path)
    methods = {"own": {"objective": "triplet:Triplet"}}
    study = only(methods=methods, data="iris", **QUICK | {"replicates": 0})
    results = run(write(study, tmp_path), tmp_path / "out")
    (tmp_path / "triplet.py").unlink()
    for attempt in (results.estimator, lambda: drtstudy.export(results.folder, tmp_path / "m")):
        with pytest.raises(InputError, match="trust_code=True"):
            attempt()
    with pytest.raises(InputError, match="Add --refit"):
        drtstudy.export(results.folder, tmp_path / "m", trust_code=True)
    model = drtstudy.export(results.folder, tmp_path / "m", refit=True, trust_code=True)
    x, y = load_iris(return_X_y=True)
    assert model.predict(x[:1]).tolist() == ["setosa"]
    assert results.estimator(trust_code=True).fit(x, y).score(x, y) > 0.9
