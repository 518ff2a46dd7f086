"""What an export is trained on."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import drtstudy
from drtstudy.methods import svm
from tests.models.small import ONE_FIT, classes_of_rows, studied

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("export")]


def rare(rows, seed):
    y = (np.arange(rows) % 20 == 0).astype(int)
    return np.random.default_rng(seed).normal(size=(rows, 4)) + y[:, None], y


@pytest.mark.parametrize(
    ("method", "settings", "metric"),
    [
        ("raw", {"evaluate": {"k": 7}}, "balanced_accuracy"),
        ("lda", {"evaluate": {"rule": "logistic"}}, "balanced_accuracy"),
        ("logistic", {}, "accuracy"),
    ],
)
def test_a_refit_is_no_worse_in_the_measure_that_chose_it(tmp_path, method, settings, metric):
    options = {"train_per_class": 30, "search": ONE_FIT["search"] | {"metric": metric}}
    results = studied(tmp_path, {"source": rare(1000, 0)}, {method: settings}, **options)
    refitted, (x, y) = drtstudy.export(results.folder, tmp_path / "m", refit=True), rare(8000, 1)
    score = accuracy_score if metric == "accuracy" else balanced_accuracy_score
    assert score(y, refitted.predict(x)) > score(y, results.model(method).predict(x)) - 0.02
    counts = np.bincount(refitted.gallery.labels).tolist()
    assert sorted(counts) == ([50, 950] if metric == "accuracy" else [50, 50])


def test_a_method_that_cannot_take_all_rows_is_refitted_on_even_classes(tmp_path, monkeypatch):
    results = studied(tmp_path, {"source": rare(1000, 0)}, {"svm": {}}, train_per_class=30)
    monkeypatch.setattr(svm, "MAX_ROWS", 500)
    assert len(drtstudy.export(results.folder, tmp_path / "m", refit=True).gallery.z) == 100


@pytest.mark.parametrize(("method", "refit"), [("raw", True), ("raw", False), ("forest", False)])
def test_an_export_learns_the_true_labels(tmp_path, method, refit):
    x, y = classes_of_rows(3, 30, seed=0)
    settings = {"trees": 10} if method == "forest" else {"evaluate": {"k": 1}}
    results = studied(
        tmp_path, {"source": (x, y)}, {method: settings}, training={"label_noise": 0.3}
    )
    assert (results.model(method).predict(x) != y).any()
    model = drtstudy.export(results.folder, tmp_path / "m", refit=refit)
    assert (model.predict(x) == y).all()
