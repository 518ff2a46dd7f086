import pytest

import drtstudy
from drtstudy.errors import DrtStudyError
from tests.studies import command, mlflow_runs, only, write


def test_a_diverging_trial_is_recorded_and_never_chosen(tmp_path):
    training = {"steps": 12, "lr": {"choices": [1e9, 0.01]}}
    study = only("drt", "mcml", training=training, search={"trials": 8})
    results = drtstudy.run(study, tmp_path, in_process=True, progress=False)
    wild = results.trials.param_lr == 1e9
    assert wild.any()
    assert set(results.trials[wild].state) == {"failed"}
    assert set(results.trials[~wild].state) == {"complete"}
    assert results.trials[wild].cause.str.startswith("diverged: ").all()
    assert results.complete
    assert list(results.summary().param_lr) == [0.01, 0.01]
    failed = [run for run in mlflow_runs(tmp_path)[2] if run.info.status == "FAILED"]
    assert len(failed) == wild.sum()
    assert all("diverged" in run.data.tags["cause"] for run in failed)


def test_a_method_that_always_fails_does_not_stop_the_others(tmp_path):
    methods = {"wild": {"objective": "drt", "training": {"lr": 1e9}}, "dml": {}}
    sweeps = {"curve": {"from": "wild", "lambda": 0.5}}
    study = write(only(methods=methods, sweeps=sweeps, search={"trials": 12}), tmp_path)
    done = command("run", study, "--out", tmp_path / "out", "--in-process")
    assert done.returncode == 1
    assert "wild has no result: every search trial failed." in done.stdout
    assert "wild has its own training.lr" in done.stdout
    assert list(drtstudy.load(tmp_path / "out").summary().state) == ["failed", "done", "failed"]
    assert "diverged: " in command("status", tmp_path / "out").stdout


def test_a_study_in_which_everything_diverges_stops_early(tmp_path):
    study = only("drt", "dml", "raw", training={"steps": 12, "lr": 1e9}, search={"trials": 50})
    with pytest.raises(DrtStudyError, match=r"Stopped early: 8 trials in a row.*diverged"):
        drtstudy.run(study, tmp_path, in_process=True, progress=False)
    assert len(drtstudy.load(tmp_path).trials) == 10
