import numpy as np
import pytest

import drtstudy


def test_trials_have_the_public_columns_and_no_test_score_in_the_search(finished):
    trials = finished.trials
    fixed = [
        "dataset",
        "method",
        "cell",
        "split",
        "phase",
        "number",
        "state",
        "train_per_class",
        "seconds",
    ]
    assert list(trials.columns[:9]) == fixed
    assert {"param_lambda", "param_kappa", "param_t_init", "param_lr"} < set(trials.columns)
    assert trials.phase.value_counts().to_dict() == {"search": 20, "replicate": 10, "sweep": 4}
    assert trials[trials.phase == "search"].filter(like="test_").isna().all(axis=None)
    assert trials[trials.phase != "search"].test_knn_accuracy.notna().all()
    assert set(trials[trials.test_head_accuracy.notna()].method) == {"softmax"}


def test_the_summary_gives_the_best_search_settings_and_the_mean_of_their_replicates(finished):
    summary = finished.summary().set_index("cell")
    for cell, trials in finished.trials.groupby("cell"):
        row, search = summary.loc[cell], trials[trials.phase == "search"]
        replicates = trials[trials.phase != "search"]
        for measure in ("test_knn_accuracy", "test_balanced_accuracy"):
            assert row[measure] == pytest.approx(replicates[measure].mean())
            assert row[f"{measure}_ci_low"] < row[measure] < row[f"{measure}_ci_high"]
        if len(search):
            best = search.loc[search.val_knn_accuracy.idxmax()].filter(like="param_").dropna()
            assert row.search_best == search.val_knn_accuracy.max()
            assert row[best.index].to_dict() == best.to_dict()
            assert (replicates[best.index] == best).all(axis=None)


def test_a_loaded_folder_equals_what_run_returned(finished):
    loaded = drtstudy.load(finished.folder)
    assert loaded.complete
    assert loaded.trials.equals(finished.trials)
    np.testing.assert_array_equal(
        loaded.summary().test_knn_accuracy, finished.summary().test_knn_accuracy
    )


def test_an_unknown_model_is_named(finished):
    with pytest.raises(drtstudy.InputError, match="'dr' is not a cell"):
        finished.model_folder("dr")
    with pytest.raises(drtstudy.InputError, match="no complete replicate 9"):
        finished.model_folder("drt", 9)
