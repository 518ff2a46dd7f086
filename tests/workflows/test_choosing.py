"""Splits that partition the rows, the row `pick`, and `fit`."""

import pickle
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import drtstudy
from drtstudy.study.cells import cells_of
from drtstudy.study.plan import ResourceOptions
from tests.own_data import birds, call
from tests.studies import plain, prepared, run

QUICK = ["raw", "logistic", "svm", "nearest_mean", "lda"]


@pytest.mark.parametrize("validation", ["holdout", "cv"])
def test_five_splits_of_few_rows_test_each_row_once(validation):
    (data,) = prepared({"data": "wine", "validation": validation}).split_datasets.values()
    tested = np.concatenate([split.test for split in data.splits])
    assert sorted(tested) == list(range(178))
    for split in data.splits:
        assert sorted(np.concatenate([*split.pools().values()])) == list(range(178))
        assert np.bincount(data.data.labels[split.test]) == pytest.approx([11.8, 14.2, 9.6], abs=1)
        assert len(split.validation) == pytest.approx(35.6 * (validation == "holdout"), abs=2)


def test_further_splits_partition_the_rows_anew_and_keep_the_first():
    five, ten = (
        prepared({"data": "wine", "splits": n, "partition": True}).split_datasets["wine"].splits
        for n in (5, 10)
    )
    assert all(np.array_equal(a.test, b.test) for a, b in zip(five, ten, strict=False))
    assert sorted(np.concatenate([split.test for split in ten[5:]])) == list(range(178))
    assert not np.array_equal(ten[0].test, ten[5].test)


def test_a_search_begins_with_its_portfolio_within_the_users_ranges():
    methods = {"drt": {"lambda": {"low": 0.9, "high": 1.0}, "kappa": 4}}
    ready = prepared({"data": "wine", "methods": methods})
    (cell,) = cells_of(ready.ledger.header.study)
    starts = [cell.start(number) for number in range(len(cell.known_starts()))]
    assert len({repr(start) for start in starts}) == 6
    assert all(0.9 <= start["lambda"] <= 1 and start["kappa"] == 4 for start in starts)
    assert len({start["preprocess.scale"] for start in starts}) > 1


@pytest.fixture(scope="module")
def on_noise(tmp_path_factory):
    data = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2
    study = plain({"data": data, "methods": QUICK, "splits": 5, "validation": "cv", "folds": 2})
    study |= {"search": {"trials": 0, "metric": "brier"}, "replicates": 1}
    return run(study, tmp_path_factory.mktemp("noise"))


def test_the_row_pick_takes_in_each_split_what_its_own_validation_prefers(on_noise):
    trials = on_noise.trials
    picked = trials.loc[trials.groupby("split").val_brier.idxmin()]
    board = on_noise.leaderboard()
    assert picked.method.nunique() > 1
    assert board.index[0] == "pick"
    assert board.at["pick", "accuracy"] == pytest.approx(picked.test_accuracy.mean())
    assert board.picked[1:][lambda n: n > 0].to_dict() == picked.method.value_counts().to_dict()
    assert board.val_brier[1:].is_monotonic_increasing


def test_both_sides_of_the_worth_of_learning_are_picked_in_each_split(on_noise):
    trials = on_noise.trials.set_index("method")
    rest = trials.drop("lda").reset_index()
    rival = rest.loc[rest.groupby("split").val_brier.idxmin()].test_accuracy.mean()
    gain = 100 * (trials.loc["lda"].test_accuracy.mean() - rival)
    assert f"With it, the test accuracy changes by {gain:+.1f} points" in on_noise.verdict


@pytest.mark.system
def test_a_refit_chooses_again_on_all_the_labels_without_the_data_being_passed(on_noise, tmp_path):
    model = drtstudy.export(on_noise, tmp_path / "model", refit=True)
    origin = model.description.origin
    assert len(model.training_rows) == 60
    assert sorted(origin["validation"]) == sorted(QUICK)
    assert origin["cell"] == min(origin["validation"], key=origin["validation"].get)
    in_the_study = on_noise.leaderboard().val_brier[origin["cell"]]
    assert origin["validation"][origin["cell"]] != pytest.approx(in_the_study)
    one = drtstudy.export(on_noise, tmp_path / "one", refit=True, method="svm")
    assert one.description.objective == "svm"


@pytest.mark.system
def test_a_rival_that_fails_on_all_the_labels_is_passed_over(on_noise, tmp_path, monkeypatch):
    monkeypatch.setattr("drtstudy.methods.svm.Svm.estimator", None)
    scores = drtstudy.export(on_noise, tmp_path, refit=True).description.origin["validation"]
    assert {*scores} == {*QUICK} - {"svm"}


@pytest.mark.system
def test_a_want_of_memory_does_not_decide_the_choice(on_noise, tmp_path, monkeypatch):
    monkeypatch.setattr("drtstudy.methods.svm.Svm.estimator", mock.Mock(side_effect=MemoryError))
    with pytest.raises(drtstudy.DrtStudyError, match="The refit of svm failed: out of memory"):
        drtstudy.export(on_noise, tmp_path, refit=True)


@pytest.mark.system
def test_a_long_refit_on_ray_gives_the_same_model_on_a_smaller_machine(
    on_noise, tmp_path, monkeypatch
):
    expected = drtstudy.export(on_noise, tmp_path / "here", refit=True)
    ledger = on_noise.view.ledger
    larger = replace(ledger.header.study, resources=ResourceOptions(gpu=1.0))
    monkeypatch.setattr(ledger, "header", replace(ledger.header, study=larger))
    monkeypatch.setattr("drtstudy.workflows.export.LONG_REFIT_SECONDS", -1)
    monkeypatch.setattr("drtstudy.workflows.refits.isolated", None)  # so none can run here
    found = drtstudy.export(on_noise, tmp_path / "there", refit=True)
    assert found.description.origin == expected.description.origin
    np.testing.assert_array_equal(found.transform(np.eye(4)), expected.transform(np.eye(4)))


@pytest.mark.system
def test_fit_gives_the_same_model_from_a_frame_and_from_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("drtstudy.workflows.run.start_mirror", mock.Mock())
    frame = birds()
    label = frame.columns[-1]
    model = drtstudy.fit(frame, label=label, budget=0.01, report=False)
    assert (model.predict(frame) == frame[label]).mean() > 0.9
    assert len(model.training_rows) == len(frame)
    assert model.results.leaderboard().index[0] == "pick"
    assert len(drtstudy.load_data(model.results).x) == len(frame)
    assert pickle.loads(pickle.dumps(model)).results is None

    frame.to_csv("birds.csv", index=False)
    status, out, errors = call(capsys, "fit", "birds.csv", "--label", label, "--budget=0.01")
    assert status == 0, errors
    assert f"The model is {model.description.origin['cell']}" in out
    written = drtstudy.load_model("model")
    np.testing.assert_allclose(written.predict_proba(frame), model.predict_proba(frame), atol=1e-5)
    assert len([*tmp_path.glob("runs/birds-*/report.html")]) == 1
    assert call(capsys, "fit", "birds.csv", "--label", label)[0] == 2  # since `model` exists


@pytest.mark.system
def test_fit_on_other_rows_begins_another_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("drtstudy.workflows.run.start_mirror", mock.Mock())
    frame = pd.DataFrame({"x": np.arange(24) % 2 + np.arange(24) / 50, "y": np.arange(24) % 2})
    options = {"budget": 0.01, "report": False, "progress": False}
    monkeypatch.setattr("drtstudy.methods.forest.ExtraTrees.quick", False)
    folders = [drtstudy.fit(f, "y", **options).results.folder for f in (frame, frame, frame[2:])]
    assert folders[0] == folders[1] != folders[2]
    model = drtstudy.fit(frame[["x"]], frame.y, **options)
    assert model.predict(pd.DataFrame({"x": [0.1, 1.3]})).tolist() == [0, 1]
