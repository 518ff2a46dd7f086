"""A replicate's saved model can be scored later, without training it again."""

import numpy as np
import pytest

import drtstudy
from drtstudy.ledger.folder import Ledger
from drtstudy.measures import MEASURES
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.stored_data import stored_split_dataset
from tests.studies import only, run
from tests.test_release import STORED


def scored_again(folder, names=MEASURES):
    """Each replicate's record and stored outcomes, with the scores of its saved model."""
    ledger = Ledger.open(folder)
    study = ledger.header.study
    data = {plan.name: stored_split_dataset(ledger, plan.name) for plan in study.datasets}
    runner, found = TrialRunner(make_workspace(study, data)), []
    for record in (r for r in ledger.records.values() if r.spec.phase == "replicate"):
        model = drtstudy.load_model(ledger.model_folder(record.spec.key))
        with runner.isolated(record.spec):
            trial = runner.trial(record.spec)
            found.append(
                (record, ledger.rows(record.spec), trial.score_saved(model, record.facts, names))
            )
        assert trial.model is None  # nothing was fitted
    return found


def recorded(record, besides):
    tested = {
        k.removeprefix("test_"): v for k, v in record.measures.items() if k.startswith("test_")
    }
    return {name: value for name, value in tested.items() if name not in besides}


@pytest.mark.parametrize(
    ("protocol", "lacking"),
    [
        ({}, {"head_accuracy"}),
        ({"data": {"source": "digits", "split_by": "class"}}, set()),
        ({"validation": "cv", "folds": 2}, {"head_accuracy", "verification_accuracy"}),
    ],
    ids=["holdout", "unseen classes", "cv"],
)
def test_a_saved_model_gets_the_scores_and_outcomes_of_its_trial(tmp_path, protocol, lacking):
    methods = {"drt": {"feature_distance": "cosine"}}, "dml", "softmax", "lda"
    run(only(*methods, search={"trials": 0}, replicates=1, dim=3, **protocol), tmp_path)
    found = scored_again(tmp_path)
    assert len(found) == len(methods)
    for record, rows, scores in found:
        assert scores.measures == recorded(record, lacking)
        for name, outcomes in scores.rows.items():
            np.testing.assert_array_equal(outcomes, rows[name])


def test_so_does_a_model_of_an_earlier_release():
    found = scored_again(STORED / "folder")
    assert len(found) == 5
    for record, _, scores in found:
        assert scores.measures == pytest.approx(recorded(record, {"head_accuracy"}), abs=1e-3)


def test_only_the_measures_asked_for_are_computed(monkeypatch):
    monkeypatch.delattr("drtstudy.measures.evaluation.Evaluation.predicted")
    for _, _, scores in scored_again(STORED / "folder", ["eer"]):
        assert (list(scores.measures), list(scores.rows)) == (["eer"], ["pair_distance"])
