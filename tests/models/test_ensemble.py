"""`test_every_path.py` takes an ensemble through every input type and form of a model too."""

import json

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

import drtstudy
from drtstudy.ledger.status import MOST_MEMBERS
from drtstudy.models.mixing import DRAWS, greedy_weights, row_shares
from drtstudy.models.reading import from_files
from drtstudy.models.writing import to_files, without_examples
from tests.models.small import ONE_FIT
from tests.studies import prepared, run

METHODS = {
    "raw": {"evaluate": {"k": 3}},
    "logistic": {"preprocess": {"scale": "bins"}},
    "svm": {"preprocess": {"scale": "quantile"}},
    "extra_trees": {"trees": 10},
    "lda": {"evaluate": {"rule": "mean"}},
    "ensemble": {},
}


@pytest.fixture(scope="module")
def data():
    """One class lies in a ring, and the others differ along a line."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 5))
    y = np.where(np.hypot(x[:, 0], x[:, 1]) > 1.5, 2, x[:, 2:].sum(axis=1) > 0)
    return x, y


@pytest.fixture(scope="module")
def results(data, tmp_path_factory):
    study = ONE_FIT | {"data": data, "methods": METHODS, "validation": "cv"}
    study["search"] = {"trials": 0, "metric": "balanced_brier"}
    study["stress"] = {"attack": {"size": 0.5, "rows": 30, "search_rows": 1}}
    return run(study, tmp_path_factory.mktemp("ensemble"))


def test_the_weights_are_those_of_a_plain_greedy_search():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 40, p=[0.6, 0.3, 0.1])
    probabilities = rng.dirichlet(np.ones(3), (5, 40))
    shares = row_shares(labels, balanced=True)
    drawn = []
    for _ in range(DRAWS):
        means = (probabilities[[*drawn, member]].mean(axis=0) for member in range(5))
        drawn.append(np.argmin([brier_score_loss(labels, p, sample_weight=shares) for p in means]))
    expected = np.bincount(drawn, minlength=5) / DRAWS
    np.testing.assert_array_equal(greedy_weights(probabilities, labels, shares), expected)
    assert np.bincount(labels, shares) == pytest.approx([1 / 3] * 3)


def test_it_is_the_weighted_mean_of_the_other_methods_own_models(results, data):
    x, _ = data
    model = results.model("ensemble")
    members = model.description.members
    assert len(members) > 1
    mean = sum(m.weight * results.model(m.method).predict_proba(x) for m in members)
    np.testing.assert_allclose(np.exp(model.transform(x))[:, model.class_places], mean, atol=1e-4)
    best = results.leaderboard().index.drop(["pick", "ensemble"])[:MOST_MEMBERS]
    assert {member.method for member in members} <= {*best}


def test_the_brier_score_is_that_of_the_models_probabilities(results, data):
    x, y = data
    rows = results.predictions("ensemble").row
    expected = brier_score_loss(y[rows], results.model("ensemble").predict_proba(x[rows])) / 2
    found = results.summary().set_index("cell").at["ensemble", "test_balanced_brier"]
    shares = row_shares(y[rows], balanced=True)
    probabilities = results.model("ensemble").predict_proba(x[rows])
    assert found == pytest.approx(
        brier_score_loss(y[rows], probabilities, sample_weight=shares) / 2
    )
    assert found != pytest.approx(expected)


def test_an_attack_finds_all_that_random_changes_do(results, data):
    x, y = data
    model = results.model("ensemble")
    survived = results.outcomes("ensemble", "attack/0.5").iloc[:, 0].dropna()
    rows = survived.index[survived == 1]
    assert 0 < len(rows) < len(survived)
    space = results.view.ledger.in_memory["data"].space(0)
    steps = np.random.default_rng(0).normal(size=(200, 1, 5))
    steps *= 0.5 * space.scale("neighbour", "l2") / np.linalg.norm(steps, axis=2, keepdims=True)
    moved = (x[rows] + steps).reshape(-1, 5)
    fooled = (model.predict(moved).reshape(200, -1) != y[rows]).any(axis=0)
    assert fooled.sum() <= 1


def test_it_enrols_a_class_and_forgets_one(results, data):
    x, y = data
    far = np.random.default_rng(1).normal(size=(12, 5)) / 3 + [0, 0, 4, -4, 0]
    model = results.model("ensemble").enrol(far[:6], [7] * 6).remove([2])
    assert model.classes.tolist() == [0, 1, 7]
    assert (model.predict(far[6:]) == 7).all()
    assert (model.predict(x[y < 2]) == y[y < 2]).mean() > 0.85


def test_a_copy_without_examples_holds_no_row_of_any_member(results, data):
    model = results.model("ensemble")
    assert any(member.method in ("svm", "raw") for member in model.description.members)
    bare = from_files(without_examples(to_files(model), "It lacks them."))
    with pytest.raises(drtstudy.InputError, match="It lacks them"):
        bare.predict(data[0])


def test_members_of_another_scikit_learn_are_fitted_again(results, data, caplog):
    model = results.model("ensemble")
    files = to_files(model)
    stored = json.loads(files["model.json"])
    for entry in stored["stages"][-1]["inner"]:
        entry["options"] |= {"fitted_by": "0.1"} if "fitted_by" in entry["options"] else {}
    again = from_files(files | {"model.json": json.dumps(stored).encode()})
    assert "fitted again" in caplog.text
    np.testing.assert_allclose(again.transform(data[0]), model.transform(data[0]), atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"methods": ["raw", "ensemble"]}, "needs two other methods"),
        ({"replicates": 0}, "by their replicates"),
    ],
)
def test_it_is_skipped_where_it_has_nothing_to_mix(changes, reason):
    study = ONE_FIT | {"data": "wine", "methods": ["raw", "lda", "ensemble"]} | changes
    (found,) = prepared(study).ledger.header.skipped.values()
    assert reason in found
