"""A stress or measure that joins a finished study scores its models without a new search."""

import shutil

import pandas as pd
import pytest

import drtstudy
from drtstudy.ledger.folder import Ledger
from drtstudy.trial.trial import Trial
from tests.studies import assert_mirrored, mlflow_runs, only, run, run_tracked
from tests.test_release import STORED

STRESS = {"stress": {"noise": [1, 2], "attack": {"size": 0.2, "rows": 12, "search_rows": 6}}}
SWEEP = {"curve": {"from": "drt", "lambda": {"grid": [0.5]}}}
STUDY = only("drt", "lda", search={"trials": 1}, sweeps=SWEEP)


def scores(results):
    return results.summary().set_index("cell").filter(like="test_")


@pytest.fixture
def fitted(monkeypatch):
    """The phase of each fit."""
    phases, fit = [], Trial.fit
    monkeypatch.setattr(
        Trial, "fit", lambda trial, *rows: phases.append(trial.spec.phase) or fit(trial, *rows)
    )
    return phases


@pytest.fixture(scope="module")
def at_once(tmp_path_factory):
    return run(STUDY | STRESS, tmp_path_factory.mktemp("at-once"))


@pytest.mark.parametrize(
    "protocol",
    [{}, {"data": {"source": "digits", "split_by": "class"}}, {"validation": "cv", "folds": 2}],
    ids=["holdout", "unseen classes", "cv"],
)
def test_the_scores_are_those_of_a_study_that_had_it_from_the_start(tmp_path, protocol, fitted):
    study = STUDY | protocol | {"dim": 3, "replicates": 1}
    expected = run(study | STRESS, tmp_path / "at-once")
    run(study, tmp_path / "later")
    fitted.clear()
    later = run(study | STRESS, tmp_path / "later")
    assert fitted == ["sweep"]
    pd.testing.assert_frame_equal(scores(later), scores(expected))
    assert later.outcomes("drt", "attack/0.2").equals(expected.outcomes("drt", "attack/0.2"))
    assert "after test scores existed: added the stress noise, the stress attack" in later.notes[-1]
    assert not any("after test scores" in note for note in expected.notes)


def test_scoring_resumes_where_it_failed_and_loses_nothing(tmp_path, monkeypatch, at_once):
    before, calls, again = scores(run(STUDY, tmp_path)), [], Trial.score_again

    def failing_once(trial):
        calls.append(trial.spec.key)
        if len(calls) == 3:
            raise ValueError("no luck")
        return again(trial)

    monkeypatch.setattr(Trial, "score_again", failing_once)
    with pytest.raises(drtstudy.DrtStudyError, match=r"no luck\nAll results are kept"):
        run(STUDY | STRESS, tmp_path)
    unfinished = drtstudy.load(tmp_path)
    assert not unfinished.complete
    pd.testing.assert_frame_equal(scores(unfinished)[before.columns], before)
    pd.testing.assert_frame_equal(scores(run(STUDY | STRESS, tmp_path)), scores(at_once))
    assert len(calls) == len({*calls}) + 1 == 7


def test_a_changed_stress_is_scored_afresh_unless_it_was_searched(tmp_path, at_once):
    folder = shutil.copytree(at_once.folder, tmp_path / "copy")
    mild = {"stress": {"noise": {"size": [1, 2], "unit": "input"}}}
    after = scores(run(STUDY | mild, folder))
    assert (after["test_noise/2"] > scores(at_once)["test_noise/2"]).all()
    assert after.filter(like="attack").columns.empty
    searched = only("lda", search={"trials": 2, "metric": "noise/2"}, replicates=0)
    run(searched | STRESS, tmp_path / "searched")
    with pytest.raises(drtstudy.InputError, match="holds a search for noise as it was defined"):
        run(searched | mild, tmp_path / "searched")


def test_the_models_of_an_earlier_release_are_scored_too(tmp_path, fitted):
    folder = shutil.copytree(STORED / "folder", tmp_path / "folder")
    before = Ledger.open(folder).records
    results = run(STORED / "study.yaml", folder, overrides={"stress": {"missing": [0, 0.6]}})
    assert set(fitted) <= {"sweep"}
    for key, record in Ledger.open(folder).records.items():
        assert record.without(["missing"]) == before[key]
    found = scores(results)
    pd.testing.assert_series_equal(
        found["test_missing/0"], found.test_knn_accuracy, check_names=False
    )
    assert found["test_missing/0.6"].mean() < found.test_knn_accuracy.mean()


@pytest.mark.system
def test_it_happens_on_ray_and_reaches_the_same_mlflow_runs(tmp_path, at_once):
    run_tracked(STUDY, tmp_path)
    alone = {"resources": {"workers": 1}}
    results = drtstudy.run(STUDY | STRESS | alone, tmp_path, progress=False, report=False)
    pd.testing.assert_frame_equal(scores(results), scores(at_once))
    assert_mirrored(tmp_path)
    (client, parents, children), records = mlflow_runs(tmp_path), Ledger.open(tmp_path).records
    for child in children:
        measures = records[child.data.tags["drtstudy.trial"]].measures
        logged = {name.replace("/", "_"): value for name, value in measures.items()}
        assert logged.items() <= child.data.metrics.items()
    for parent in parents:
        low = scores(results).at[parent.info.run_name, "test_attack/0.2_ci_low"]
        assert parent.data.metrics["test_attack_0.2_ci_low"] == low
    views = client.get_experiment_by_name("tiny").tags
    assert "test_attack_0.2" in views["mlflow.sharedViewState.drtstudy-cells"]


def test_under_cv_a_searched_stress_that_gains_a_size_keeps_its_validation_scores(tmp_path):
    study = only("lda", "raw", validation="cv", folds=2, search={"trials": 1, "metric": "noise/1"})
    before = run(study | {"stress": {"noise": 1}}, tmp_path)
    after = run(study | {"stress": {"noise": [1, 2]}}, tmp_path)
    assert after.summary()["val_noise/1"].tolist() == before.summary()["val_noise/1"].tolist()
    assert after.verdict == before.verdict
