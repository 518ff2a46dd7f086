"""The classifiers and the decision rules, against scikit-learn's own."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import drtstudy
from drtstudy.analysis.picks import worth_of_learning
from drtstudy.methods.config import TrialConfig
from drtstudy.models.gallery import as_examples, as_queries
from drtstudy.models.heads import logistic
from drtstudy.models.heads.fitting import fit_head
from drtstudy.models.stages import classifiers
from drtstudy.models.stages.classifiers import LEAD
from drtstudy.models.writing import to_files
from drtstudy.seeds import seed_for
from drtstudy.study.parse import read_study
from tests.models.small import fitted_classifier
from tests.studies import plain, prepared, run

SEED = seed_for(0, "weights")
TREES = {"min_samples_leaf": 3, "random_state": SEED}
BOOSTED = {"max_leaf_nodes": 4, "max_features": 0.5, "l2_regularization": 0.1, **TREES}
TREE_PEERS = [
    ("forest", {"trees": 15, "min_samples_leaf": 3}, RandomForestClassifier(15, **TREES)),
    (
        "forest",
        {"trees": 6, "class_weight": "balanced"},
        RandomForestClassifier(6, class_weight="balanced", random_state=SEED),
    ),
    ("extra_trees", {"trees": 15, "min_samples_leaf": 3}, ExtraTreesClassifier(15, **TREES)),
    (
        "boosting",
        {"rounds": 5, "learning_rate": 0.3, "max_leaves": 4, "max_features": 0.5},
        HistGradientBoostingClassifier(max_iter=5, learning_rate=0.3, **BOOSTED),
    ),
]
OTHER_PEERS = [
    ("logistic", {"C": 0.3}, LogisticRegression(C=0.3)),
    ("logistic", {"class_weight": "balanced"}, LogisticRegression(class_weight="balanced")),
    ("svm", {"C": 5.0}, SVC(C=5)),
    ("svm", {"kernel": "linear"}, SVC(kernel="linear")),
    ("nearest_mean", {}, NearestCentroid()),
]
every_kernel = pytest.mark.parametrize("kernel", ["rbf", "linear"])
two_and_more = pytest.mark.parametrize("classes", [2, 7])


def overlapping(classes):
    """Classes so mixed that many new rows win no duel outright."""
    rng = np.random.default_rng(classes)
    y = np.concatenate([np.arange(classes), rng.integers(classes, size=80)])
    x = rng.normal(size=(len(y), 4)) + rng.normal(size=(classes, 4))[y] / 2
    return x.astype(np.float32), y, rng.normal(size=(400, 4)).astype(np.float32)


def stage_of(objective, values, x, y):
    return fitted_classifier(TrialConfig.of(objective, values), x, y)


@two_and_more
@pytest.mark.parametrize(("objective", "values", "peer"), TREE_PEERS + OTHER_PEERS)
def test_the_top_score_is_scikit_learns_prediction(objective, values, peer, classes):
    x, y, new = overlapping(classes)
    found = stage_of(objective, values, x, y).transform(new).numpy()
    peer = clone(peer).fit(x.astype(float), y)
    np.testing.assert_array_equal(found.argmax(axis=1), peer.predict(new))


@two_and_more
@pytest.mark.parametrize(("objective", "values", "peer"), TREE_PEERS)
def test_the_scores_of_trees_are_scikit_learns_probabilities(objective, values, peer, classes):
    x, y, new = overlapping(classes)
    found = stage_of(objective, values, x, y).transform(new).numpy()
    expected = clone(peer).fit(x.astype(float), y).predict_proba(new)
    second, first = np.sort(expected)[:, -2:].T
    expected[np.arange(len(new)), expected.argmax(axis=1)] = np.maximum(first, second + LEAD)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def worst_margins(svm, x):
    """Each class's least decision value against another class."""
    count = len(svm.classes_)
    duels = -svm.decision_function(x)[:, None] if count == 2 else svm.decision_function(x)
    margins = np.full((len(x), count, count), np.inf)
    first, second = np.triu_indices(count, 1)
    margins[:, first, second] = duels
    margins[:, second, first] = -duels
    return margins.min(axis=2)


@two_and_more
@every_kernel
def test_an_svms_scores_and_their_gradient_are_those_of_its_worst_margins(kernel, classes):
    x, y, new = overlapping(classes)
    peer = SVC(kernel=kernel, decision_function_shape="ovo").fit(x.astype(float), y)
    stage = stage_of("svm", {"kernel": kernel}, x, y).double()
    new = np.concatenate([peer.support_vectors_[:5], new])  # a distance of 0 has a gradient too
    rows = torch.tensor(new, requires_grad=True)
    found = stage(rows)
    expected = worst_margins(peer, new)
    undecided = expected.max(axis=1) <= 0
    assert undecided.any() == (classes > 2)
    lifted = undecided[:, None] & (peer.predict(new)[:, None] == np.arange(classes))
    np.testing.assert_allclose(found.detach().numpy()[~lifted], expected[~lifted], atol=1e-8)

    weights = np.random.default_rng(0).normal(size=classes)
    (found @ torch.tensor(weights)).sum().backward()
    for column, step in enumerate(1e-6 * np.eye(4)):
        rise = worst_margins(peer, new + step) - worst_margins(peer, new - step)
        np.testing.assert_allclose(rows.grad[:, column], rise @ weights / 2e-6, atol=1e-5)


def test_an_svms_scores_are_the_same_in_small_blocks(monkeypatch):
    x, y, new = overlapping(4)
    stage = stage_of("svm", {}, x, y)
    whole = stage.transform(new)
    monkeypatch.setattr(classifiers, "BLOCK_MARGINS", 500)
    np.testing.assert_allclose(stage.transform(new), whole, atol=1e-6)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_logistic_regression_in_blocks_is_scikit_learns(class_weight, monkeypatch):
    x, y, _ = overlapping(7)
    peer = LogisticRegression(C=0.3, class_weight=class_weight).fit(x.astype(float), y)
    monkeypatch.setattr(logistic, "BLOCK_SCORES", 70)
    weight, bias = logistic.logistic_weights_in_blocks(x.astype(float), y, 0.3, class_weight)
    np.testing.assert_allclose(weight, peer.coef_.T, atol=1e-6)
    np.testing.assert_allclose(bias, peer.intercept_, atol=1e-6)


def test_the_logistic_rule_holds_no_score_for_every_row_and_class(monkeypatch):
    monkeypatch.setattr(logistic, "MAX_ITERATIONS", 2)
    rows = 3000
    z = torch.tensor(np.random.default_rng(0).normal(size=(rows, 4)))
    tracemalloc.start()
    try:
        fit_head("logistic", 1, "euclidean", as_examples(z, np.arange(rows)), balanced=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * rows * rows / 2


def test_the_rules_are_the_nearest_mean_and_logistic_regression():
    x, y, new = overlapping(5)
    names = 10 * y + 3

    def decided(rule, distance):
        head = fit_head(rule, 1, distance, as_examples(torch.tensor(50 * x + 7), names))
        return head.decide(as_queries(torch.tensor(50 * new + 7)))

    assert (decided("mean", "euclidean") == NearestCentroid().fit(x, names).predict(new)).all()
    centre, spread = x.mean(axis=0), np.sqrt(x.var(axis=0).mean())
    peer = LogisticRegression().fit((x - centre) / spread, names)
    assert (decided("logistic", "euclidean") == peer.predict((new - centre) / spread)).all()
    means = normalize(NearestCentroid().fit(normalize(50 * x + 7), names).centroids_)
    assert (decided("mean", "cosine") == 10 * ((50 * new + 7) @ means.T).argmax(axis=1) + 3).all()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    methods = {name: {} for name in ("logistic", "svm", "nearest_mean", "raw")} | {
        "forest": {"trees": 10},
        "means": {"objective": "raw", "evaluate": {"rule": "mean"}},
        "lda": {"evaluate": {"rule": "logistic", "distance": "cosine"}},
    }
    stress = {"attack": {"size": 0.5, "rows": 24}, "missing": 0.3}
    study = {"data": "wine", "train_per_class": 8, "methods": methods, "stress": stress}
    study |= {"search": {"trials": 2}, "replicates": 2}
    return run(plain(study), tmp_path_factory.mktemp("classifiers"))


def test_accuracy_and_stresses_go_by_the_rule_and_knn_accuracy_does_not(results):
    cells = results.summary().set_index("cell")
    assert results.compare().metric.unique().tolist() == ["accuracy"]
    own = ["test_accuracy", "test_balanced_accuracy", "test_attack/0.5", "test_missing/0.3"]
    assert cells.loc["means", own].tolist() == cells.loc["nearest_mean", own].tolist()
    assert (
        cells.test_knn_accuracy["means"]
        == cells.test_accuracy["raw"]
        != cells.test_accuracy["means"]
    )


@pytest.mark.parametrize("method", ["logistic", "svm", "forest", "nearest_mean", "means", "lda"])
def test_a_saved_model_and_its_estimator_decide_as_the_study_did(results, method, tmp_path):
    data, model, made = (
        drtstudy.load_data(results),
        results.model(method),
        results.predictions(method),
    )
    for name, content in to_files(model).items():
        (tmp_path / name).write_bytes(content)
    assert drtstudy.load_model(tmp_path).predict(data.x[made.row]).tolist() == [*made.predicted]
    if method != "forest":  # whose estimator has the search's seed
        rows, names = model.training_rows, np.array(data.classes)
        pipeline = results.estimator(method).fit(data.x[rows], names[data.labels[rows]])
        assert pipeline.predict(data.x[made.row]).tolist() == [*made.predicted]


def test_the_attack_on_a_linear_classifier_is_exact(results):
    model, data = results.model("logistic"), drtstudy.load_data(results)
    survived = results.outcomes("logistic", "attack/0.5")[0]
    space = prepared({"data": "wine"}).split_datasets["wine"].space(0)
    scale, x = torch.tensor(space.scale("neighbour")), torch.tensor(data.x[survived.index])
    module = model.to_torch().double()
    slopes = torch.autograd.functional.jacobian(module, x[:1])[0, :, 0] * scale
    for row, label, found in zip(module(x), data.labels[survived.index], survived, strict=True):
        others = torch.arange(3) != label
        to_boundary = (row[label] - row[others]) / (slopes[label] - slopes[others]).norm(dim=1)
        assert found == (to_boundary.min() > 0.5)
    assert 0 < survived.mean() < 1
    cells = results.summary().set_index("cell")
    assert cells["test_attack/0.5/certified"]["logistic"] == cells["test_attack/0.5"]["logistic"]


def test_the_attack_on_an_svm_leaves_no_row_that_random_changes_can_fool(results):
    model, data = results.model("svm"), drtstudy.load_data(results)
    survived = results.outcomes("svm", "attack/0.5")[0]
    scale = prepared({"data": "wine"}).split_datasets["wine"].space(0).scale("neighbour")
    x, labels = data.x[survived.index], data.labels[survived.index]
    directions = normalize(np.random.default_rng(0).normal(size=(300, x.shape[1])))
    for row, label in zip(x[survived == 1], labels[survived == 1], strict=True):
        assert set(model.predict(row + 0.5 * scale * directions)) == {data.classes[label]}
    assert survived.mean() < (model.predict(x) == np.array(data.classes)[labels]).mean()


def test_an_attack_on_a_forest_is_marked_as_without_gradients(results):
    compared = results.compare(metric="attack/0.5").set_index("method").conclusion
    assert compared["forest"] == "untested" != compared["svm"]
    with pytest.raises(drtstudy.InputError, match="no gradient, because of its RandomForest"):
        results.model("forest").to_torch()


def test_the_verdict_says_whether_metric_learning_is_worth_it(tmp_path):
    study = plain({"data": "digits", "train_per_class": 5, "search": {"trials": 0}})
    study |= {"replicates": 4}
    flat = run(study | {"dim": 1, "methods": ["lda", "logistic"]}, tmp_path / "a").verdict
    assert "Metric learning is not worth it here. On validation, the best with it is lda" in flat
    stump = {"lda": {}, "forest": {"trees": 1, "min_samples_leaf": 8}}
    assert "is worth it here" in run(study | {"methods": stump}, tmp_path / "b").verdict
    beside_raw = run(study | {"methods": stump | {"raw": {}}}, tmp_path / "b").verdict
    assert "the best without it is raw" in beside_raw
    assert "worth" not in run(study | {"methods": ["pca", "logistic"]}, tmp_path / "c").verdict


def test_only_a_finished_search_finds_that_metric_learning_gains_nothing(tmp_path):
    study = plain({"data": "wine", "methods": ["lda", "logistic"], "search": {"trials": 0}})
    view = run(study | {"replicates": 3, "compare": {"margin": 0.5}}, tmp_path).view
    assert worth_of_learning(view, view.at_size(None))[0] == "no gain"
    view.round = replace(view.header.reached, provisional=True)
    assert worth_of_learning(view, view.at_size(None))[0] == "unclear"


def test_a_classifier_that_joins_a_study_of_votes_is_judged_by_its_own_decisions(tmp_path):
    study = {"data": "wine", "methods": ["lda"], "search": {"trials": 2}, "replicates": 1}
    study |= {"splits": 1, "stress": {}}
    before = run(study, tmp_path).trials
    after = run(study | {"methods": ["lda", "logistic"]}, tmp_path)
    assert after.compare().metric.tolist() == ["accuracy"]
    assert after.trials.query("method == 'lda'").seconds.tolist() == before.seconds.tolist()


def test_a_rule_can_be_searched_by_the_default_measure_alone():
    study = {"data": "wine", "methods": ["raw"]}
    searched = study | {"evaluate": {"rule": {"choices": ["knn", "mean"]}}}
    assert read_study(searched).search.metric == ["accuracy"]
    with pytest.raises(drtstudy.InputError, match=r"cannot see the evaluate\.rule"):
        read_study(searched | {"search": {"metric": "knn_accuracy"}})
    with pytest.raises(drtstudy.InputError, match="A classifier decides by its own scores"):
        read_study({"data": "wine", "methods": {"svm": {"evaluate": {"k": 3}}}})


def test_nothing_names_a_class_that_it_never_saw():
    study = {"data": {"source": "digits", "split_by": "class"}, "methods": ["raw", "svm"]}
    (reason,) = prepared(study).ledger.header.skipped.values()
    assert "cannot name the classes" in reason
    with pytest.raises(drtstudy.InputError, match="names only training classes"):
        prepared(study | {"evaluate": {"rule": "mean"}})
