import csv
import io
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.own_data import call
from tests.studies import ROOT, command, mlflow_runs, only, tiny, write


@pytest.mark.system
def test_help_and_check_load_no_heavy_library():
    code = (
        "import sys, drtstudy, drtstudy.cli, drtstudy.workflows.request;"
        "print({'ray', 'mlflow', 'torch', 'numpy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    shown = command("--help").stdout
    assert all(name in shown for name in ("run", "check", "status", "results", "ui"))


def test_check_passes_every_shipped_study_and_reports_each_bad_one(tmp_path, capsys):
    shipped = sorted((ROOT / "studies").glob("*.yaml"))
    status, said, _ = call(capsys, "check", *shipped)
    assert (status, said.count(": valid")) == (0, len(shipped))
    bad = write(tiny(seeds=1), tmp_path), tmp_path / "absent.yaml"
    status, said, errors = call(capsys, "check", *bad, shipped[0])
    assert (status, len(errors.splitlines()), said.count(": valid")) == (2, 2, 1)


def test_a_dry_run_shows_the_data_cells_and_trials_and_writes_nothing(
    tmp_path, capsys, monkeypatch
):
    y = np.array(["cat"] * 10 + ["NA"] * 10 + ["rare"])
    np.savez(tmp_path / "pets.npz", X=(y == "cat")[:, None], y=y)
    study = write(tiny(data="pets.npz", train_per_class={"grid": [2, 7]}), tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    shown = call(capsys, "run", study, "--dry-run")[1]
    assert (
        "pets: 21 rows of 1 features in 3 classes. Pools: 13 training, 4 validation, 4 test."
        in shown
    )
    assert 'used for training only: "rare"' in shown
    assert "At train_per_class 7, smaller classes give all" in shown
    assert "repeat a row of another pool: 8" in shown
    assert "14 cells, 68 trials" in shown
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "methods.drt.kapa=1"], "Did you mean kappa?"),
        (["--set", "network=lenet"], "at least 16×16 pixels, but digits has 8×8"),
        (["--set", "data=absent.npz"], "there is no file"),
        (["--set", "data=wine", "--set", "training.augment=both"], "needs images"),
        (["--set", "splits=predefined"], "no test set or folds of its own"),
        (
            ["--set", "validation=cv", "--set", "train_per_class=1"],
            "too few rows, groups or classes",
        ),
        (
            ["--set", "validation=cv", "--set", "train_per_class=3", "--set", "search.metric=eer"],
            "eer needs pairs",
        ),
        (["--redo", "dmt"], "Did you mean"),
        (["--tracking-uri", "./mlruns"], "is not a server or database"),
        (["--in-process", "--address", "auto"], "cannot go with --address"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_before_anything_is_written(
    tmp_path, capsys, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    status, said, errors = call(capsys, "run", write(tiny(), tmp_path), *arguments)
    assert (status, said, len(errors.splitlines())) == (2, "", 1)
    assert message in errors
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]


@pytest.mark.system
def test_no_library_adds_to_that_line_in_a_new_process(tmp_path):
    done = command("run", write(tiny(), tmp_path), "--set", "network=lenet", cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "at least 16×16 pixels" in done.stderr


@pytest.mark.parametrize("name", ["status", "results", "ui"])
def test_a_folder_without_a_study_is_named(tmp_path, capsys, name):
    status, _, errors = call(capsys, name, tmp_path)
    assert status == 2
    assert errors.startswith(f"{tmp_path} is not a study folder")


def test_a_damaged_record_is_named(finished, tmp_path, capsys):
    folder = shutil.copytree(finished.folder, tmp_path / "copy")
    (record := next(folder.glob("trials/*.json"))).write_text("{")
    status, _, errors = call(capsys, "results", folder)
    assert status == 2
    assert errors.startswith(f"{record} is damaged")


def test_the_table_shows_each_cell_with_its_interval_and_settings(finished, capsys):
    shown, row = call(capsys, "results", finished.folder)[1], finished.summary().iloc[0]
    mean, low, high = (
        f"{100 * row['test_knn_accuracy' + end]:.1f}" for end in ("", "_ci_low", "_ci_high")
    )
    assert re.search(rf"drt +{mean} +{low} to {high} +2 .*lambda={row.param_lambda:g} ", shown)
    assert "Sweep curve" in shown
    assert len(call(capsys, "results", finished.folder, "--trials")[1].splitlines()) == 35


@pytest.mark.parametrize("flags", [[], ["--trials"]])
def test_csv_and_json_hold_the_same_numbers_as_python(finished, capsys, flags):
    frame = finished.trials if flags else finished.summary()
    as_json = json.loads(call(capsys, "results", finished.folder, *flags, "--format", "json")[1])
    text = call(capsys, "results", finished.folder, *flags, "--format", "csv")[1]
    for rows in (as_json, list(csv.DictReader(io.StringIO(text)))):
        assert list(rows[0]) == list(frame.columns)
        assert [float(row["val_knn_accuracy"]) for row in rows] == list(frame.val_knn_accuracy)
        assert str(rows[0]["param_kappa"]).isdigit()


@pytest.mark.system
def test_a_users_text_stays_text(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = ["=1+1", "[/bold]:smile:", "../a/b@c 'λ'"]
    study = only(
        methods={label: {"objective": "raw"} for label in labels}, name="../up'", replicates=1
    )
    status, said, errors = call(
        capsys, "run", write(study, tmp_path), "--in-process", "--no-report"
    )
    assert status == 0, errors
    assert all(label in said for label in labels)
    (folder,) = (tmp_path / "runs").iterdir()
    assert "drtstudy results 'runs/_._up'" in errors
    rows = csv.DictReader(io.StringIO(call(capsys, "results", folder, "--format", "csv")[1]))
    assert [row["method"] for row in rows] == ["'=1+1", *labels[1:]]
    assert {run.info.run_name for run in mlflow_runs(folder, "../up'")[1]} == set(labels)


def test_example_writes_the_quick_start_but_overwrites_nothing(tmp_path, capsys):
    path = tmp_path / "study.yaml"
    assert call(capsys, "example", "--out", path)[0] == 0
    assert path.read_text() == (ROOT / "studies" / "quickstart.yaml").read_text()
    assert call(capsys, "example", "mnist-table", "--out", path)[0] == 2
    assert "name: quickstart" in path.read_text()
