"""`results.estimator()` and its steps, as scikit-learn's users meet them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import drtstudy
from drtstudy.estimators.pipeline import Vote
from drtstudy.learning import worst_case
from tests.studies import only, run

QUICK = {
    "dim": 3,
    "network": {"hidden": [16]},
    "training": {"steps": 15},
    "train_per_class": 8,
    "validation": "holdout",
    "search": {"trials": 0, "repeats": 1},
    "splits": 1,
    "stress": {},
    "replicates": 1,
}
ROBUST = {"objective": "drt", "isometry": "worst_case"}
# scikit-learn exempts its own Pipeline from these, since it fits its steps in place.
IN_PLACE = {"check_dont_overwrite_parameters", "check_estimators_overwrite_params"}

_rng = np.random.default_rng(0)
Y = np.arange(120) % 3
TABLE = pd.DataFrame(
    {
        "height": _rng.normal(3 * Y),
        "soil": _rng.choice(["clay", "sand", "peat"], 120),
        "width": _rng.normal(50 * Y, 30),
    }
)
NUMBERS = TABLE[["height", "width"]]


@pytest.fixture(scope="module")
def plants(tmp_path_factory):
    methods = {"robust": ROBUST, "more": ROBUST | {"unlabelled": 20}}
    folder = tmp_path_factory.mktemp("plants")
    TABLE.assign(kind=Y).to_csv(folder / "plants.csv", index=False)
    data = {"source": str(folder / "plants.csv"), "label": "kind"}
    return run(QUICK | {"data": data, "methods": methods}, folder / "study")


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    study = QUICK | {"data": {"source": (NUMBERS.to_numpy(), Y)}, "methods": ["drt", "logistic"]}
    return run(study, tmp_path_factory.mktemp("numbers"))


def failed_checks(estimator):
    outcomes = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(outcomes) > 40
    return {outcome["check_name"] for outcome in outcomes if outcome["status"] == "failed"}


@pytest.mark.parametrize("method", ["drt", "logistic"])
def test_the_pipeline_passes_every_check_that_a_pipeline_can(numbers, method):
    assert failed_checks(numbers.estimator(method)) <= IN_PLACE


def test_each_step_passes_every_check(numbers):
    preprocess, _, vote = numbers.estimator("drt").named_steps.values()
    steps = [preprocess, vote, numbers.estimator("logistic")["embed"], Vote(3, rule="mean")]
    assert [failed_checks(step) for step in steps] == [set()] * 4


def test_it_can_be_searched_pickled_and_asked_for_frames(plants):
    search = GridSearchCV(plants.estimator("robust"), {"vote__k": [1, 3]}, cv=2).fit(TABLE, Y)
    assert search.best_score_ > 0.7
    pipeline = pickle.loads(pickle.dumps(search.best_estimator_))
    assert pipeline.feature_names_in_.tolist() == ["height", "soil", "width"]
    framed = clone(pipeline).set_output(transform="pandas").fit(TABLE, Y)
    assert (
        [*framed.transform(TABLE)] == [*framed.get_feature_names_out()] == ["drt0", "drt1", "drt2"]
    )
    assert framed.predict(TABLE).tolist() == pipeline.predict(TABLE).tolist()


def test_a_polars_frame_is_read_by_name(plants):
    table = pl.DataFrame(TABLE.to_dict("list"))
    pipeline = plants.estimator("robust").fit(table, Y)
    backwards = table[table.columns[::-1]]
    np.testing.assert_array_equal(pipeline.transform(backwards), pipeline.transform(TABLE))


def test_rows_without_names_follow_the_frame_that_was_fitted(plants):
    backwards = TABLE[TABLE.columns[::-1]]
    pipeline = plants.estimator("robust").fit(backwards, Y)
    np.testing.assert_array_equal(pipeline.transform(TABLE), pipeline.transform(backwards))
    np.testing.assert_array_equal(pipeline.transform(TABLE), pipeline.transform(backwards.values))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_where_the_study_knows_no_names_reordered_columns_are_refused(numbers, frame):
    table = frame(NUMBERS.to_dict("list"))
    for estimator in (numbers.estimator("drt"), drtstudy.DRT(steps=2)):
        with pytest.raises(ValueError, match="same order"):
            estimator.fit(table, Y).transform(table[["width", "height"]])


@pytest.mark.parametrize("method", ["robust", "more"])
@pytest.mark.parametrize("kind", [int, float, str])
def test_rows_without_a_label_are_no_class(plants, method, kind):
    y = np.where(np.arange(120) < 30, Y, -1).astype(kind)
    pipeline = plants.estimator(method).fit(TABLE, y)
    assert pipeline.classes_.tolist() == pipeline[1].classes_.tolist() == y[:3].tolist()
    assert (pipeline.predict(TABLE) == Y.astype(kind)).mean() > 0.7
    assert pipeline.predict_proba(TABLE).shape == (120, 3)


def test_minus_one_stays_a_class_where_the_study_has_it(tmp_path):
    methods = {"more": ROBUST | {"unlabelled": 20}}
    data = {"source": (NUMBERS.to_numpy(), Y - 1)}
    pipeline = run(QUICK | {"data": data, "methods": methods}, tmp_path).estimator()
    assert pipeline.fit(NUMBERS, Y - 1).classes_.tolist() == [-1, 0, 1]


def test_robust_drt_on_a_trials_rows_repeats_the_trial(plants):
    model = plants.model("robust")
    rows = model.training_rows
    z = plants.estimator("robust").fit(TABLE.iloc[rows], Y[rows]).transform(TABLE)
    np.testing.assert_allclose(z, model.transform(TABLE), atol=1e-4)


@pytest.mark.parametrize("categorical", ["auto", [1, 2, 3], slice(1, None)])
def test_one_hot_columns_neither_move_nor_count_in_the_unit(categorical, monkeypatch):
    x = np.column_stack([np.arange(120) / 100, pd.get_dummies(TABLE.soil)])
    seen, original = [], worst_case.Adversary.__init__

    def noted(adversary, *arguments):
        original(adversary, *arguments)
        seen.append(adversary)

    monkeypatch.setattr(worst_case.Adversary, "__init__", noted)
    drtstudy.DRT(isometry="worst_case", steps=2, categorical=categorical).fit(x, Y)
    assert seen[0].unit == pytest.approx(0.01, rel=1e-3)
    rows = torch.tensor(x).float()
    moved = seen[0].worst_inputs(rows, lambda at: at.sum(), size=1, steps=1)
    assert (moved != rows).any(dim=0).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    "wrong", [{"categorical": [9]}, {"categorical": 1}, {"neighbour_unit": -1}]
)
def test_a_wrong_column_or_unit_is_named(wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} is"):
        drtstudy.DRT(isometry="worst_case", steps=2, **wrong).fit(NUMBERS, Y)


def test_it_evens_out_the_classes_as_the_study_did(tmp_path):
    rng, rare = np.random.default_rng(0), np.arange(3000) % 20 == 0
    x, y = rng.normal(size=(3000, 4)) + rare[:, None], np.where(rare, "rare", "usual")
    search = {"trials": 0, "metric": "balanced_accuracy"}
    study = only("raw", data=(x[:2000], y[:2000]), train_per_class=30, search=search)
    pipeline = clone(run(study, tmp_path).estimator()).fit(x[:2000], y[:2000])
    assert np.bincount(pipeline[-1].head_.examples.labels).tolist() == [100, 100]
    assert (pipeline.predict(x[2000:][rare[2000:]]) == "rare").mean() > 0.6
    assert len(pipeline.fit_transform(x, y)) == 3000
    assert failed_checks(clone(pipeline)) <= IN_PLACE
