"""Properties of all the measures together, on embeddings made by hand."""

import weakref

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group
from sklearn.metrics import roc_auc_score
from torch.utils._python_dispatch import TorchDispatchMode

from drtstudy.learning import distances
from drtstudy.learning.nearest_classes import nearest_classes
from drtstudy.learning.objective import Hinge, Thresholds
from drtstudy.learning.solvers.projection import Projection
from drtstudy.learning.tiled import layout
from drtstudy.learning.training import Training
from drtstudy.measures import MEASURES
from drtstudy.measures.evaluation import Evaluation
from drtstudy.models.stages.chain import Chain
from drtstudy.models.stages.network import LearnedMap
from drtstudy.settings.shared import PreprocessSettings
from drtstudy.study.cells import cells_of
from drtstudy.trial import scoring
from drtstudy.trial.fitting import model_of
from drtstudy.trial.preprocessed import Cache, Preprocessed
from drtstudy.trial.workspace import make_workspace
from tests.learning import reference
from tests.studies import only, plain, prepared, records_of, run

FEATURES = 6


@pytest.fixture(params=["row", "class"])
def score(request, tmp_path):
    """Gives the test measures of the linear map `matrix`."""
    rng, y = np.random.default_rng(0), np.arange(600) % 15
    np.savez(
        tmp_path / "a.npz",
        X=rng.normal(size=(15, FEATURES))[y] + rng.normal(size=(600, FEATURES)),
        y=y,
    )
    ready = prepared(
        plain(
            {
                "data": {"source": str(tmp_path / "a.npz"), "split_by": request.param},
                "methods": ["raw"],
                "evaluate": {"k": 3},
            }
        )
    )
    split_data, (cell,) = ready.split_datasets["a"], cells_of(ready.ledger.header.study)
    split = split_data.splits[0]
    rows = Preprocessed(Cache(), "a", split_data, split.train, PreprocessSettings())
    spec = cell.trial(0, "replicate", 0, cell.start(), 0)
    workspace = make_workspace(ready.ledger.header.study, ready.split_datasets)

    def score(matrix, hinge=None):
        fit = Projection(torch.tensor(matrix)).as_fit(FEATURES, None)
        learned = LearnedMap(fit.network, fit.architecture, rows.shape, fit.dim, {})
        model = model_of(spec, Chain([*rows.stages, learned]), rows, workspace)
        train = Evaluation(model, rows.train, split_data.unseen_classes, rows, 0, hinge)
        test = train.on_test(split, train.on(split.validation))
        return scoring.score(test, MEASURES.values()).measures

    score.train, score.test, score.pairs = rows.train, rows.pool(split.test), split.test_pairs
    return score


@pytest.mark.parametrize("seed", range(4))
def test_scale_free_measures_do_not_change_under_scaling_and_rotation(score, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(FEATURES, 4))
    moved = 10 ** rng.uniform(-3, 3) * matrix @ ortho_group.rvs(4, random_state=seed)
    assert len(score(matrix)) == 11
    assert score(moved) == pytest.approx(score(matrix), abs=1e-4)
    assert score(matrix * [1, 1, 1, 9]) != pytest.approx(score(matrix), abs=1e-2)


@pytest.mark.parametrize("seed", range(4))
def test_an_isometry_has_no_distortion(score, seed):
    into_more_dimensions = ortho_group.rvs(9, random_state=seed)[:FEATURES]
    found = score(into_more_dimensions, Hinge(Thresholds(1, 2), "uniform"))
    assert found["isometry_distortion"] == pytest.approx(0, abs=1e-6)
    assert found["theorem_delta"] == pytest.approx(0, abs=1e-5)
    assert found["theorem_epsilon"] == pytest.approx(2 * found["theorem_gamma"])
    assert score(7 * into_more_dimensions)["isometry_distortion"] == pytest.approx(0, abs=1e-6)
    assert score(into_more_dimensions[:, :2])["isometry_distortion"] > 0.1


def test_the_gap_and_the_papers_error_are_training_against_held_out_pairs(score):
    found = score(np.eye(FEATURES), Hinge(Thresholds(2, 3), "uniform"))

    def auc(pool, pairs):
        x, (first, second) = pool.inputs.z.numpy(), pairs.T
        return roc_auc_score(
            pool.labels[first] == pool.labels[second], -np.linalg.norm(x[first] - x[second], axis=1)
        )

    gap = auc(score.train, score.train.pairs) - auc(score.test, score.pairs)
    assert found["generalization_gap"] == pytest.approx(gap, abs=1e-6)
    expected = reference.hinge(score.test.inputs.z.double(), score.test.labels, 2, 3)
    assert found["expected_loss"] == pytest.approx(float(expected), rel=1e-5)
    assert found["generalization_error"] == found["expected_loss"] - found["empirical_loss"] != 0


def test_no_measure_holds_a_matrix_of_all_pairs(score, monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_ELEMENTS", 2000)
    monkeypatch.setitem(nearest_classes.__globals__, "BLOCK_ELEMENTS", 2000)
    monkeypatch.setattr(layout, "CPU_TILES", layout.Tiles(32, 2000))
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if (
                isinstance(result, torch.Tensor)
                and result.ndim == 2
                and min(result.shape) > FEATURES + 2  # rows with their length and a 1
            ):
                sizes.append(result.numel())
            return result

    with Watch():
        score(np.eye(FEATURES), Hinge(Thresholds(1, 2), "uniform"))
    assert 1000 < max(sizes) <= 2000 < len(score.test.labels) ** 2


def test_a_trial_has_every_measure_on_validation_and_test_data():
    records = records_of(only("drt", "softmax", search={"trials": 0}, replicates=1)).values()
    found = {name for record in records for name in record.measures}
    names = [name for name, measure in MEASURES.items() if not measure.needs_new_classes]
    names = [name for name in names if MEASURES[name].always]
    names.remove("copies_accuracy")  # which needs a given test set
    assert found == {f"{pool}_{name}" for pool in ("val", "test") for name in names}


@pytest.mark.parametrize("distance", ["cosine", "manhattan"])
def test_the_raw_input_has_no_distortion_in_any_distance(distance):
    (record,) = records_of(only("raw", evaluate={"distance": distance}, replicates=1)).values()
    assert record.measures["test_isometry_distortion"] == pytest.approx(0, abs=1e-5)


def test_under_cv_the_test_threshold_suits_a_method_whose_scale_changes_with_its_rows():
    study = only(
        {"lda": {"shrinkage": 0.1}}, train_per_class=8, validation="cv", folds=3, replicates=1
    )
    (record,) = records_of(study).values()
    found = [record.measures[f"{pool}_verification_accuracy"] for pool in ("val", "test")]
    assert min(found) > 0.78
    assert found[1] == pytest.approx(found[0], abs=0.05)


@pytest.mark.parametrize(
    ("asked", "phases"),
    [
        ({}, set()),
        ({"compare": {"metric": "eer"}}, {"replicate"}),
        ({"search": {"trials": 1, "metric": ["knn_accuracy", "eer"]}}, {"search", "replicate"}),
    ],
)
def test_a_slow_measure_is_computed_only_where_it_is_searched_or_compared(
    monkeypatch, asked, phases
):
    monkeypatch.setattr(MEASURES["eer"], "always", False)
    records = records_of(only("lda", **{"search": {"trials": 1}, "replicates": 1} | asked)).values()
    assert len(records) == 2
    assert {record.spec.phase for record in records if "val_eer" in record.measures} == phases


@pytest.mark.parametrize("validation", ["holdout", "cv"])
def test_the_class_scores_that_a_trial_keeps_give_its_validation_accuracy(tmp_path, validation):
    labels = np.arange(240) % 12  # more classes than are kept
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12, FEATURES))[labels] + rng.normal(size=(240, FEATURES))
    methods = {
        "lda": {"evaluate": {"k": 5}},
        "raw": {"evaluate": {"rule": "mean"}},
        "forest": {"trees": 3},
    }
    study = only(methods=methods, data={"source": (x, labels)}, validation=validation, folds=2)
    results = run(study | {"search": {"trials": 1}, "splits": 1, "replicates": 1}, tmp_path)
    ledger = results.view.ledger
    assert {record.spec.phase for record in ledger.records.values()} == {"search", "replicate"}
    tested = ledger.pools("data", 0)["test_rows"]
    for record in ledger.records.values():
        kept = ledger.rows(record.spec)
        rows, classes, scores = (kept[f"val_{part}"] for part in ("rows", "classes", "scores"))
        assert classes.shape == scores.shape == (len(set(rows)), scoring.KEPT_CLASSES)
        assert not np.isin(rows, tested).any()
        assert (np.diff(scores) <= 0).all()
        assert (scores[:, 0] > scores[:, -1]).all()
        accuracy = (classes[:, 0] == labels[rows]).mean()
        assert 0 < accuracy == pytest.approx(record.measures["val_accuracy"])


def test_a_trial_lets_go_of_each_training_once_it_is_finished(monkeypatch):
    trainings, start = [], Training.__init__

    def started(training, *arguments):
        assert not [alive for alive in trainings if alive()]
        trainings.append(weakref.ref(training))
        start(training, *arguments)

    monkeypatch.setattr(Training, "__init__", started)
    study = only("drt", validation="cv", folds=2, search={"trials": 0}, replicates=1)
    records_of(study | {"resources": {"pack": 0}})
    assert len(trainings) == 3
