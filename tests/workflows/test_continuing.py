import json
import os
import shutil
import signal

import numpy as np
import pytest

import drtstudy
from drtstudy.errors import DrtStudyError, InputError
from drtstudy.ledger.folder import Ledger, locked
from tests.own_data import call
from tests.studies import (
    assert_same_results,
    command,
    mlflow_runs,
    only,
    plain,
    run,
    run_tracked,
    tiny,
    wait_for,
    write,
)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "copy")


@pytest.fixture
def tracked_copy(tracked, tmp_path):
    return shutil.copytree(tracked.folder, tmp_path / "copy")


def record_ids(folder):
    records = Ledger.open(folder).records.items()
    return {key: record.id for key, record in records if not record.spec.provisional}


@pytest.mark.system
@pytest.mark.parametrize(
    ("stop", "status", "flags"),
    [
        (signal.SIGINT, 130, ["--set", "resources.workers=1"]),
        (signal.SIGTERM, 130, ["--in-process"]),
        (signal.SIGKILL, -9, ["--in-process"]),
    ],
)
def test_an_interrupted_study_ends_as_an_unbroken_one(
    finished, forks, tmp_path, stop, status, flags
):
    study, out = write(tiny(), tmp_path), tmp_path / "out"
    driver = forks.start("run", study, "--out", out, *flags, mlflow=True)
    wait_for(lambda: len(list(out.glob("trials/search-*.json"))) >= 3, driver)
    driver.send_signal(stop)
    _, errors = driver.communicate(timeout=120)
    assert driver.returncode == status, errors
    assert "Traceback" not in errors
    before = record_ids(out)
    assert len(before) < 34
    assert not drtstudy.load(out).complete

    assert_same_results(finished, run_tracked(study, out))
    assert before.items() <= record_ids(out).items()
    _, parents, children = mlflow_runs(out)
    assert sorted(child.data.tags["drtstudy.trial"] for child in children) == sorted(
        record_ids(out)
    )
    assert {r.info.status for r in parents + children} == {"FINISHED"}


@pytest.mark.system
def test_a_finished_study_runs_nothing_and_does_not_start_ray(tracked_copy, tmp_path):
    before = record_ids(tracked_copy)
    listing = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    again = command("run", write(tiny(), tmp_path), "--out", tracked_copy, env=listing)
    assert again.returncode == 0
    assert "all done" in again.stderr
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert imported & {"numpy", "ray", "torch", "mlflow", "optuna"} == {"numpy"}
    assert record_ids(tracked_copy) == before
    assert not any("changed" in note for note in drtstudy.load(tracked_copy).notes)


@pytest.mark.system
def test_an_extended_study_equals_one_that_was_large_from_the_start(
    tracked, tracked_copy, tmp_path
):
    larger = tiny(search={"trials": 9, "startup": 2, "batch": 2}, replicates=3)
    extended = run_tracked(larger, tracked_copy)
    assert record_ids(tracked.folder).items() < record_ids(tracked_copy).items()
    assert_same_results(run(larger, tmp_path / "fresh"), extended)
    assert "replicates went from 2 to 3; search.trials went from 5 to 9" in extended.notes[-1]

    outdated = set(record_ids(tracked_copy)) - set(extended.trials.key)
    assert outdated, "the longer search should find better settings for some cell"
    children = mlflow_runs(tracked_copy)[2]
    assert len(children) == len(record_ids(tracked_copy))
    assert {
        r.data.tags["drtstudy.trial"] for r in children if "superseded" in r.data.tags
    } == outdated


def test_a_refused_change_leaves_the_folder_as_it_was(copy):
    before = (copy / "study.json").read_bytes()
    with pytest.raises(InputError, match="dim = 8, but it is now 9"):
        run(tiny(dim=9), copy)
    assert (copy / "study.json").read_bytes() == before


def test_changed_data_is_refused(tmp_path):
    x, study = np.arange(40.0).reshape(20, 2), only("raw", data=str(tmp_path / "a.npz"))
    np.savez(tmp_path / "a.npz", X=x, y=np.arange(20) % 2)
    run(study, tmp_path / "out")
    np.savez(tmp_path / "a.npz", X=x + 0.5, y=np.arange(20) % 2)
    with pytest.raises(InputError, match=r"content of data\.source"):
        run(study, tmp_path / "out")


@pytest.mark.system
def test_a_second_driver_is_refused_while_status_still_answers(copy, capsys):
    with locked(copy):
        with pytest.raises(InputError, match="in use by another run"):
            run(tiny(), copy)
        assert "tiny: running" in command("status", copy).stdout
    assert "tiny: finished" in call(capsys, "status", copy)[1]


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="does not hold a study"):
        run(tiny(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_trial_that_cannot_be_written_stops_the_study_cleanly(copy):
    for model in list(copy.glob("models/*-0")):
        model.with_name(f"{model.name[:-1]}2").touch()
    with pytest.raises(DrtStudyError, match=r"Cannot write .*models"):
        run(tiny(replicates=3), copy)
    assert len(drtstudy.load(copy).trials) == 34


@pytest.mark.system
def test_a_truncated_or_deleted_model_is_trained_again(copy, tmp_path):
    before, exported = drtstudy.load(copy), tmp_path / "model"
    first, second = (before.model_folder(name) for name in ("drt", "mcml"))
    weights = (first / "weights.safetensors").read_bytes()
    (first / "weights.safetensors").write_bytes(weights[:-9])
    shutil.rmtree(second)
    with pytest.raises(InputError, match=r"missing or damaged\. Run the study again"):
        drtstudy.export(copy, exported, method="drt")
    assert run(tiny(), copy).summary().equals(before.summary())
    assert (first / "weights.safetensors").read_bytes() == weights
    assert drtstudy.export(copy, exported, method="mcml").description.objective == "mcml"


@pytest.mark.parametrize("spoil", [lambda p: p.unlink(), lambda p: p.write_text('{"format": 4, ')])
def test_a_lost_header_is_restored_from_its_copy_or_else_explained(copy, spoil):
    whole, ids = (copy / "study.json").read_bytes(), record_ids(copy)
    spoil(copy / "study.json")
    run(tiny(), copy)
    assert record_ids(copy) == ids
    assert json.loads((copy / "study.json").read_bytes())["id"] == json.loads(whole)["id"]
    spoil(copy / "study.json")
    (copy / "study.copy.json").unlink()
    with pytest.raises(InputError, match=r"study\.json is .*the study file cannot replace it"):
        run(tiny(), copy)


@pytest.mark.system
def test_redo_runs_one_method_afresh_and_leaves_the_others(tracked, tracked_copy):
    changed = tiny(
        methods={name: {} for name in ("drt", "dml", "softmax", "raw")}
        | {"mcml": {"init_distance": 3}}
    )
    with pytest.raises(InputError, match="--redo mcml"):
        run(changed, tracked_copy)
    results = run_tracked(changed, tracked_copy, redo=["mcml"])
    kept = set(results.trials[results.trials.method != "mcml"].key)
    assert (
        dict(record_ids(tracked_copy).items() & record_ids(tracked.folder).items()).keys() == kept
    )
    assert set(results.trials[results.trials.method == "mcml"].param_init_distance) == {3}
    assert len(list(tracked_copy.glob("models/*"))) == 10
    assert len(mlflow_runs(tracked_copy)[2]) == 34
    assert "ran mcml afresh" in results.notes[-1]


def test_hiding_the_replicates_does_not_hide_that_test_scores_were_seen(copy, capsys):
    run(tiny(), copy, overrides={"replicates": 0})
    shown = call(capsys, "results", copy)[1]
    assert "No trial has seen" not in shown
    assert "replicates went from 2 to 0" in shown


def test_more_splits_and_data_sets_extend_a_study(tmp_path):
    small = {"datasets": {"iris": {}}, "methods": ["lda"], "replicates": 1, "search": {"trials": 2}}
    small = plain(small | {"splits": 1})
    run(small, tmp_path / "a")
    before = record_ids(tmp_path / "a")
    large = small | {
        "datasets": {"iris": {}, "a/../b": {"data": "wine"}},
        "splits": 2,
        "name": "iris",
    }
    assert_same_results(run(large, tmp_path / "b"), run(large, tmp_path / "a"))
    assert before.items() < record_ids(tmp_path / "a").items()
    run(small, tmp_path / "a", redo="lda")
    assert sum(r.spec.dataset != "iris" for r in Ledger.open(tmp_path / "a").records.values()) == 6
    with pytest.raises(InputError, match=r"content of data\.source for a/\.\./b"):
        run(large | {"datasets": {"a/../b": {"data": "iris"}}}, tmp_path / "a")
