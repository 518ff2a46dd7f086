import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

import drtstudy
from drtstudy import DML, DRT, MCML, DeepFace
from drtstudy.study.cells import trial_seed
from drtstudy.study.parameters import keywords
from tests.studies import prepared, tiny

X, Y = load_wine(return_X_y=True)
SMALL = {"steps": 3, "hidden": (8,), "dim": 2}
every_class = pytest.mark.parametrize("kind", [DRT, DML, DeepFace, MCML])


@pytest.mark.parametrize(
    "estimator",
    [DRT(**SMALL), DML(**SMALL), DeepFace(**SMALL), MCML(max_iterations=3)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_own_checks_pass(estimator):
    outcomes = check_estimator(estimator, on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


@every_class
def test_a_grid_search_over_a_pipeline_beats_unscaled_neighbours(kind):
    quick = {"max_iterations": 20} if kind is MCML else {"steps": 30, "hidden": (32,)}
    pipeline = make_pipeline(StandardScaler(), kind(**quick), KNeighborsClassifier(3))
    search = GridSearchCV(pipeline, {f"{kind.__name__.lower()}__dim": [1, 8]}, cv=2).fit(X, Y)
    assert search.best_score_ > 0.85
    assert list(search.best_params_.values()) == [8]


@every_class
def test_every_setting_of_a_study_is_a_parameter_with_the_same_default(kind):
    expected = {keyword: setting.default for keyword, setting in keywords(kind.objective).values()}
    expected |= {"hidden": (256,), "filters": (), "shape": None, "random_state": 0, "device": "cpu"}
    expected |= {"categorical": "auto", "neighbour_unit": None, "partly_labelled": False}
    assert kind().get_params() == expected | ({"form": "convex"} if kind is MCML else {})


def test_mcml_reaches_the_known_optimum_and_its_matrix_gives_its_distances():
    x = scale(X)
    mcml = MCML().fit(x, Y)
    z = mcml.transform(x)
    loss = drtstudy.losses.mcml_loss(torch.tensor(z), torch.tensor(Y))
    assert float(loss) == pytest.approx(0.20044, abs=2e-4)
    np.testing.assert_allclose(pdist(x, "mahalanobis", VI=mcml.get_mahalanobis_matrix()), pdist(z))


def test_the_seed_alone_decides_and_the_callers_generator_is_left_alone():
    state, x = torch.get_rng_state(), scale(X)
    z = [DRT(**SMALL, random_state=seed).fit_transform(x, Y) for seed in (1, 1, 2)]
    np.testing.assert_array_equal(z[0], z[1])
    assert not np.allclose(z[0], z[2])
    assert torch.equal(state, torch.get_rng_state())


@every_class
def test_a_large_offset_changes_no_distance(kind):
    x, estimator = scale(X), kind(**SMALL)
    near, far = (pdist(estimator.fit_transform(x + shift, Y)) for shift in (0, 1e9))
    np.testing.assert_allclose(far, near, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (DRT(lam=1.5), 'DRT: lam is "1.5", but must be a number from 0 up to 1'),
        (DRT(t_init="fixed"), "t_pos is needed when t_init is fixed"),
        (DML(network="lenet"), "need images"),
        (MCML(form="convexx"), "Did you mean convex"),
    ],
)
def test_a_wrong_parameter_is_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y)


@pytest.mark.parametrize("method", ["drt", "dml", "softmax", "mcml", "raw"])
def test_a_studys_estimator_repeats_its_first_replicate(finished, method):
    digits, split_data = load_digits(), prepared(tiny()).split_datasets["digits"]
    sample, test = (
        split_data.sample(0, 6, trial_seed(0, 0, "replicate", 0))[0],
        split_data.splits[0].test,
    )
    pipeline = clone(finished.estimator(method)).fit(digits.data[sample], digits.target[sample])
    own = drtstudy.load_model(finished.model_folder(method)).transform(digits.data[test])
    np.testing.assert_allclose(pipeline.transform(digits.data[test]), own, atol=1e-2)
    trial = finished.trials.query("method == @method and phase == 'replicate'").iloc[0]
    score = pipeline.score(digits.data[test], digits.target[test])
    assert score == pytest.approx(trial.test_knn_accuracy, abs=0.01)


@pytest.mark.system
def test_the_library_loads_neither_ray_nor_mlflow(finished):
    code = (
        "import sys, numpy, drtstudy; x, y = numpy.eye(64), numpy.arange(64) % 2;"
        "drtstudy.DRT(steps=2).fit(x, y); drtstudy.losses.drt_loss;"
        "drtstudy.load(sys.argv[1]).estimator('drt').fit(x, y);"
        "print({'ray', 'mlflow', 'optuna'} & sys.modules.keys())"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, finished.folder]).strip() == b"set()"
    )
