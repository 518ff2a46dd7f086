"""What makes a study fair."""

import random

import numpy as np
import pytest
from sklearn.datasets import load_digits

from drtstudy.ledger.status import statuses
from tests.studies import essence, only, prepared, records_of, run_in_memory, tiny

X, Y = load_digits(return_X_y=True)


def on_arrays(folder, study, **arrays):
    np.savez(folder / "data.npz", **arrays)
    study = study | {"data": str(folder / "data.npz")}
    ledger = run_in_memory(study)
    return ledger.records, [status.chosen for status in statuses(ledger.header, ledger.records)]


def search_of(records):
    return essence({key: r for key, r in records.items() if r.spec.phase == "search"})


def scores(records, measure):
    return {key: r.measures[measure] for key, r in records.items() if r.spec.phase != "search"}


def pools():
    return prepared(tiny()).split_datasets["digits"].splits[0]


@pytest.mark.parametrize("own_test_set", [False, True])
def test_scrambling_the_test_pool_changes_no_search_result_and_no_choice(tmp_path, own_test_set):
    rng = np.random.default_rng(0)
    if own_test_set:  # here the test labels play no part in the split, so they are scrambled too
        clean = {"X": X[:1400], "y": Y[:1400], "X_test": X[1400:], "y_test": Y[1400:]}
        noise = {"X_test": rng.normal(50, 100, (300, 64)), "y_test": rng.integers(-2, 12, 300)}
    else:
        clean, noise = {"X": X, "y": Y}, {"X": X.copy()}
        noise["X"][pools().test] = rng.normal(50, 100, X[pools().test].shape)
    before, chosen_before = on_arrays(tmp_path, tiny(), **clean)
    after, chosen_after = on_arrays(tmp_path, tiny(), **clean | noise)

    assert len(search_of(before)) == 20
    assert search_of(after) == search_of(before)
    assert chosen_after == chosen_before
    assert scores(after, "val_knn_accuracy") == scores(before, "val_knn_accuracy")
    assert max(scores(after, "test_knn_accuracy").values()) < 0.2
    assert min(scores(before, "test_knn_accuracy").values()) > 0.3


def test_scrambling_the_validation_pool_changes_the_search_but_no_training(tmp_path):
    scrambled, rows = X.copy(), pools().validation
    scrambled[rows] = 3 * X[rows[::-1]]
    before, after = (on_arrays(tmp_path, only("drt"), X=x, y=Y)[0] for x in (X, scrambled))
    first = next(key for key, r in before.items() if (r.spec.phase, r.spec.number) == ("search", 0))
    assert after[first].measures != before[first].measures
    assert after[first].losses == before[first].losses


def test_the_names_of_the_classes_change_nothing(tmp_path):
    names = np.array(["NA", "z", "10", "-1", "cat", "b", "λ", "7", "a", "None"])
    study = only("softmax", "drt", evaluate={"k": 4})
    numbered, named = (on_arrays(tmp_path, study, X=X, y=y)[0] for y in (Y, names[Y]))
    assert essence(named) == essence(numbered)


def test_results_do_not_depend_on_the_order_in_which_trials_finish():
    study = tiny(methods=["drt", "mcml"], search={"trials": 8, "startup": 2, "batch": 3})
    in_order = essence(records_of(study))
    for seed in range(3):
        assert essence(records_of(study, order=random.Random(seed).randrange)) == in_order


def test_a_longer_search_begins_with_the_shorter_one():
    short, long = (
        search_of(records_of(only("drt", search={"trials": trials, "startup": 2, "batch": 3})))
        for trials in (4, 8)
    )
    assert short == {key: long[key] for key in short}


def test_methods_are_paired_and_replicates_are_fresh():
    twin = {"twin": {"objective": "drt"}}
    by_trial = {}
    for r in records_of(only("drt", twin, "raw")).values():
        by_trial[r.spec.method, r.spec.phase, r.spec.number] = (r.measures, r.losses, r.spec.seed)
    for (method, *trial), result in by_trial.items():
        if method == "drt":
            assert result == by_trial["twin", *trial]
    assert by_trial["raw", "replicate", 0][0] != by_trial["raw", "replicate", 1][0]
    assert len({seed for *_, seed in by_trial.values()}) == 3  # the search, and two replicates


def test_a_sweep_point_at_the_chosen_value_repeats_the_replicates():
    records = records_of(tiny(methods={"drt": {"lambda": 0.5}})).values()
    replicates = {r.spec.number: r for r in records if r.spec.phase == "replicate"}
    swept = [r for r in records if r.spec.phase == "sweep"]
    assert len(swept) == 4
    for record in swept:
        twin = replicates[record.spec.number]
        assert record.spec.settings | {"lambda": 0.5} == twin.spec.settings
        assert record.facts["threshold_pos"] == twin.facts["threshold_pos"]
        assert (record.losses == twin.losses) == (record.spec.settings["lambda"] == 0.5)


def test_without_replicates_no_trial_sees_the_test_pool_and_every_cell_is_scored():
    records = records_of(tiny(methods=["drt", "raw"], replicates=0)).values()
    assert sorted(r.spec.method for r in records) == ["drt"] * 5 + ["raw"]
    assert all(name.startswith("val_") for r in records for name in r.measures)


def test_without_trials_a_cell_replicates_its_defaults():
    records = records_of(only("drt", search={"trials": 0})).values()
    assert [(r.spec.phase, r.spec.settings["lambda"]) for r in records] == [("replicate", 0.75)] * 2


@pytest.mark.parametrize(
    ("path", "values"),
    [
        ("methods.drt.lambda", [0.2, 0.9]),
        ("methods.drt.kappa", [1, 4]),
        ("methods.drt.t_init", ["class_mean", "quantile"]),
        ("methods.drt.t_neg_scale", [1.0, 2.0]),
        ("methods.drt.init_scale", [1.0, 4.0]),
        ("methods.drt.pair_weighting", ["uniform", "balanced"]),
        ("training.lr", [0.001, 0.01]),
        ("training.weight_decay", [0.0, 5.0]),
        ("training.dropout", [0.0, 0.5]),
        ("training.input_noise", [0.0, 0.5]),
        ("training.augment", ["none", "both"]),
        ("methods.drt.feature_distance", ["euclidean", "cosine"]),
        ("preprocess.whiten", [False, True]),
        ("dim", [2, 5]),
        ("network.hidden", [[4], [8, 8]]),
        ("train_per_class", [3, 8]),
    ],
)
@pytest.mark.parametrize("how", ["grid", "choices", "sweep"])
def test_each_setting_can_be_an_axis_searched_or_swept_and_has_an_effect(path, values, how):
    study = only({"drt": {}}, replicates=1, search={"trials": 8 * (how == "choices")})
    study["methods"] = {"drt": {}}
    name = path.removeprefix("methods.drt.")
    if how == "sweep":
        path, study["sweeps"] = f"sweeps.s.{name}", {"s": {"from": "drt"}}
    *sections, key = path.split(".")
    place = study
    for section in sections:
        place = place.setdefault(section, {})
    place[key] = {"choices" if how == "choices" else "grid": values}
    phase = {"grid": "replicate", "choices": "search", "sweep": "sweep"}[how]
    records = [r for r in records_of(study).values() if r.spec.phase == phase]
    assert {str(r.spec.settings[name]) for r in records} == set(map(str, values))
    if how != "choices":  # there, other settings are searched too
        assert records[0].losses != records[1].losses
