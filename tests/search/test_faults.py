import pytest

import drtstudy
from drtstudy.errors import DrtStudyError
from drtstudy.ledger.folder import Ledger
from tests.forks import without_mlflow
from tests.own_data import call
from tests.studies import assert_same_results, mlflow_runs, only, run, run_tracked, write


@pytest.mark.system
def test_a_diverging_trial_is_recorded_and_never_chosen(tmp_path):
    training = {"steps": 12, "lr": {"choices": [1e9, 0.01]}}
    study = only("drt", "mcml", training=training, search={"trials": 8})
    results = run_tracked(study, tmp_path)
    wild = results.trials.param_lr == 1e9
    assert wild.any()
    assert set(results.trials[wild].state) == {"failed"}
    assert set(results.trials[~wild].state) == {"complete"}
    assert results.trials[wild].cause.str.startswith("diverged: ").all()
    assert results.complete
    assert list(results.summary().param_lr) == [0.01, 0.01]
    failed = [r for r in mlflow_runs(tmp_path)[2] if r.info.status == "FAILED"]
    assert len(failed) == wild.sum()
    assert all("diverged" in r.data.tags["cause"] for r in failed)


def test_a_method_that_always_fails_does_not_stop_the_others(tmp_path, capsys):
    methods = {"wild": {"objective": "drt", "training": {"lr": 1e9}}, "dml": {}}
    sweeps = {"curve": {"from": "wild", "lambda": 0.5}}
    study = write(only(methods=methods, sweeps=sweeps, search={"trials": 12}), tmp_path)
    flags = ["--in-process", "--no-report"]
    status, said, steps = call(capsys, "run", study, "--out", tmp_path / "out", *flags)
    assert status == 1
    assert "No result: every search trial failed, as with “diverged" in said
    assert "drtstudy status" in steps
    assert "wild has its own training.lr" in call(capsys, "results", tmp_path / "out")[1]
    assert list(drtstudy.load(tmp_path / "out").summary().state) == ["failed", "done", "failed"]
    assert "diverged: " in call(capsys, "status", tmp_path / "out")[1]


def test_a_study_in_which_everything_diverges_stops_early(tmp_path):
    study = only("drt", "dml", "raw", training={"steps": 12, "lr": 1e9}, search={"trials": 50})
    with pytest.raises(DrtStudyError, match=r"Stopped early: 10 trials in a row.*diverged"):
        drtstudy.run(study, tmp_path, in_process=True, progress=False)
    assert len(Ledger.open(tmp_path).records) == 11  # three first settings, and a pack
    # Neither method has a result to invalidate, so the same folder takes the correction.
    assert run(study, tmp_path, overrides={"training.lr": 0.01, "search.trials": 1}).complete


def test_a_pack_in_which_everything_diverges_does_not_stop_another_cell(tmp_path):
    training = {"steps": 12, "lr": {"grid": [1e9, 1e-3]}}
    results = run(only("drt", training=training, search={"trials": 0}, replicates=10), tmp_path)
    assert list(results.summary().state) == ["failed", "done"]


FLAKY = """
import pathlib
from drtstudy.plugins import Objective

class Flaky(Objective):
    def prepare(self, start):
        allowance = pathlib.Path({path!r})
        left = int(allowance.read_text())
        allowance.write_text(str(left - 1))
        if left <= 0:
            raise OSError("the licence server is down")

    def terms(self, z, batch):
        return {{"spread": (z.std() - 1).square()}}
"""


@pytest.mark.system
def test_a_fault_late_in_a_study_stops_it_and_leaves_no_trace_once_mended(tmp_path, capsys):
    allowance = tmp_path / "allowance"
    (tmp_path / "flaky.py").write_text(FLAKY.format(path=str(allowance)))
    methods = {"flaky": {"objective": "flaky:Flaky"}, "raw": {}}
    study = write(only(methods=methods, search={"trials": 24, "startup": 2, "batch": 2}), tmp_path)
    allowance.write_text("7")
    with pytest.raises(
        DrtStudyError, match=r"8 trials in a row.*OSError: the licence server is down"
    ):
        run_tracked(study, tmp_path / "broken")
    assert "traceback in trials/" in call(capsys, "status", tmp_path / "broken")[1]
    allowance.write_text("1000")
    assert_same_results(run(study, tmp_path / "unbroken"), run_tracked(study, tmp_path / "broken"))
    assert {child.info.status for child in mlflow_runs(tmp_path / "broken")[2]} == {"FINISHED"}


def test_a_trial_that_cannot_measure_a_searched_target_fails_with_that_cause(tmp_path):
    search = {"trials": 2, "metric": ["knn_accuracy", "isometry_distortion"]}
    results = run(only("lda", search=search, measures={"rows": 2}), tmp_path)
    assert (
        results.trials.cause.str.contains("isometry_distortion is searched").tolist() == [True] * 2
    )


SLEEPER = """
import time
from drtstudy.plugins import Objective

class Sleeper(Objective):
    def prepare(self, start):
        time.sleep(3600 if __import__("os").path.exists({path!r}) else 0)

    def terms(self, z, batch):
        return {{"spread": (z.std() - 1).square()}}
"""


@pytest.mark.system
def test_a_trial_past_its_time_limit_fails_and_runs_again_once_that_is_raised(tmp_path):
    (tmp_path / "slow").touch()
    (tmp_path / "sleeper.py").write_text(SLEEPER.format(path=str(tmp_path / "slow")))
    methods = {"sleeper": {"objective": "sleeper:Sleeper"}, "raw": {}}
    limited = {"search": {"trials": 0}, "replicates": 1, "resources": {"time_limit": 5}}
    study, out = write(only(methods=methods, **limited), tmp_path), tmp_path / "out"
    with without_mlflow():
        trials = drtstudy.run(study, out, progress=False, report=False).trials
    assert list(trials.state) == ["failed", "complete"]
    assert trials.cause[0] == "ran past resources.time_limit, 5 s"
    (tmp_path / "slow").unlink()
    assert not run(study, out).complete
    assert run(study, out, overrides={"resources.time_limit": 6}).complete
