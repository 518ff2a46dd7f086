import numpy as np
import pytest
from scipy import stats

import drtstudy
from tests.own_data import call
from tests.studies import run, run_in_memory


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


def test_a_cell_with_several_splits_is_one_row_with_the_corrected_interval(tmp_path, capsys):
    study = {"data": "wine", "methods": ["lda", "raw"], "dim": {"grid": [1, 3]}, "splits": 4}
    results = run(study | {"replicates": 1, "search": {"trials": 3}}, tmp_path)
    summary, splits = results.summary().set_index("cell"), results.summary(by_split=True)
    assert list(summary.state) == ["done", "skipped", "done"]
    assert summary.cause["lda dim=3"] == "dim is 3, but LDA on 3 classes gives only 2"
    assert results.complete
    means = splits[splits.cell == "lda dim=1"].test_isometry_distortion
    half = stats.t.ppf(0.975, 3) * np.sqrt((1 / 4 + 36 / 142) * means.var())
    assert summary.test_isometry_distortion_ci_low["lda dim=1"] == pytest.approx(
        means.mean() - half
    )
    assert "Skipped: dim is 3" in call(capsys, "results", tmp_path, "--measure", "eer")[1]


def test_an_interval_on_unseen_classes_is_about_its_mean(tmp_path):
    data = {"source": "digits", "split_by": "class", "test_fraction": 0.4}
    row = run({"data": data, "methods": ["raw"], "replicates": 2}, tmp_path).summary().iloc[0]
    for name in ("knn_accuracy", "balanced_accuracy", "map_at_r"):
        assert row[f"test_{name}_ci_low"] < row[f"test_{name}"] <= row[f"test_{name}_ci_high"]
    assert (
        row.test_map_at_r_ci_high - row.test_map_at_r_ci_low > 0.2
    )  # only four classes were drawn


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        (
            {"evaluate": {"k": {"grid": [1, 15]}}},
            "Skipped: k is 15, but all 15 training rows would vote",
        ),
        (
            {"train_per_class": 1, "methods": ["lda", "mcml", "dml"]},
            "two training rows to learn from (lda; mcml)",
        ),
        ({"evaluate": {"k": 11}}, "no class can win a majority"),
        ({"train_per_class": {"low": 2, "high": 9}}, "train_per_class was searched"),
        ({"methods": {"drt": {"t_pos_scale": 50}}}, "was lowered below it (drt)"),
        (
            {"methods": {"drt": {"neighbourhood": "radius", "gamma": 1e-6}}},
            "No two rows were neighbours",
        ),
        ({"methods": {"xing": {"max_iterations": 2}}}, "before the loss was stable (xing)"),
        ({"methods": {"xing": {}}, "dim": 13}, "fewer dimensions than dim"),
        ({"methods": {"pca": {"variance": {"low": 0.9999, "high": 1}}}}, "could not tell many"),
    ],
)
def test_what_would_mislead_a_reader_is_noted(changes, note):
    study = {"data": "wine", "train_per_class": 5, "methods": ["raw"], "training": {"steps": 3}}
    study |= {"replicates": 1, "search": {"trials": 3, "metric": "accuracy"}}
    study["preprocess"] = {"scale": "columns"}
    ledger = run_in_memory(study | {"portfolio": "none"} | changes)
    assert note in " ".join(drtstudy.Results(ledger).notes)
