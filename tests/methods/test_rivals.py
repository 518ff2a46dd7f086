"""Any scikit-learn classifier or Pipeline as a method."""

import importlib
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import uniform
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import drtstudy
from drtstudy import InputError
from drtstudy.methods.config import TrialConfig
from drtstudy.methods.estimator_text import built, text_of
from drtstudy.methods.rival import Rival
from drtstudy.models.gallery import as_examples, as_queries
from drtstudy.models.heads.fitting import fit_head
from drtstudy.models.reading import from_files
from drtstudy.models.stages.classifiers import EstimatorScores
from drtstudy.models.writing import to_files
from drtstudy.settings.forms import Choices, Grid, Range
from drtstudy.settings.shared import TOP_SCORE
from drtstudy.study.cells import cells_of
from drtstudy.study.parse import read_study
from drtstudy.user_code import distributions_of
from tests.models.small import fitted_classifier
from tests.studies import plain, run, write

TEAM = """
from sklearn.base import BaseEstimator, ClassifierMixin


class Nearest(ClassifierMixin, BaseEstimator):
    def __init__(self, power=2.0, n_jobs=None):
        self.power = power
        self.n_jobs = n_jobs

    def fit(self, x, y):
        self.x_, self.y_ = x, y
        return self

    def predict(self, x):
        from team_lengths import lengths

        return self.y_[lengths(x, self.x_, self.power).argmin(axis=1)]
"""
LENGTHS = """
from scipy.spatial.distance import cdist


def lengths(a, b, power):
    return cdist(a, b, "minkowski", p=power)
"""
VOTERS = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
NESTED = Pipeline(
    [
        ("columns", ColumnTransformer([("a", PCA(2), slice(0, 3)), ("b", "passthrough", [3])])),
        ("best", SelectKBest(k=2)),
        ("search", GridSearchCV(SVC(), {"C": [1, 10]}, cv=KFold(2, shuffle=True))),
    ]
)


def cells(method, **more):
    return cells_of(read_study({"data": "wine", "methods": {"ours": method}} | more))


def estimator_of(method):
    (cell,) = cells(method)
    return TrialConfig.of(cell.method.objective, cell.start()).method.estimator(None)


def study_of(**methods):
    study = {"data": "wine", "train_per_class": 8, "methods": methods, "replicates": 1}
    return plain(study | {"search": {"trials": 2}})


def overlapping(classes):
    """The last class comes first, so that a head would break ties unlike scikit-learn."""
    rng = np.random.default_rng(classes)
    y = np.arange(48)[::-1] % classes
    x = rng.normal(size=(48, 4)) + rng.normal(size=(classes, 4))[y] / 2
    return x.astype(np.float32), y, rng.normal(size=(200, 4)).astype(np.float32)


def test_parameters_take_the_four_forms():
    method = {
        "estimator": "sklearn.neural_network:MLPClassifier",
        "hidden_layer_sizes": {"choices": [[8], [8, 4]]},
        "alpha": {"low": 1, "high": 2},
        "max_iter": {"low": 5, "high": 9},
        "shuffle": {"grid": [True, False]},
        "random_state": {"choices": [1, None]},
    }
    cell = cells(method)[1]
    assert cell.name == "ours shuffle=false"
    assert repr(cell.space["alpha"]) == repr(Range(1.0, 2.0, start=1.0))
    assert repr(cell.space["max_iter"]) == repr(Range(5, 9, start=9))
    assert cell.space["random_state"] == Choices([1, "None"], "None")
    assert "tol" not in cell.space
    found = TrialConfig.of("estimator", cell.start()).method.estimator(None)
    expected = MLPClassifier((8,), alpha=1.0, max_iter=9, shuffle=False)
    assert found.get_params() == expected.get_params()


def test_a_value_keeps_its_type_and_may_be_none_or_an_estimator():
    steps = [("scale", StandardScaler()), ("trees", RandomForestClassifier(max_depth=3))]
    given = {"scale": PCA(2), "trees__max_depth": None, "trees__class_weight": "{0: 2, 1: 1}"}
    found = estimator_of({"estimator": Pipeline(steps), "trees__max_features": 1.0} | given)
    expected = RandomForestClassifier(max_features=1.0, class_weight={0: 2, 1: 1})
    assert repr(found.steps) == repr([("scale", PCA(2)), ("trees", expected)])


def test_a_sweep_varies_any_parameter_and_a_built_in_name_can_be_a_label():
    sweeps = {"curve": {"from": "svm", "C": {"grid": [0.5, 2]}}}
    study = read_study({"data": "wine", "methods": {"svm": {"estimator": SVC}}, "sweeps": sweeps})
    assert study.datasets[0].methods[0].objective == "estimator"
    assert study.datasets[0].sweeps[0].space == {"C": Grid([0.5, 2])}


@pytest.mark.parametrize(
    "estimator",
    [
        NESTED,
        VotingClassifier(VOTERS, weights=[1, 2]),
        GridSearchCV(SVC(), {"gamma": (0.1,)}, cv=RepeatedKFold(n_splits=2), error_score=-np.inf),
        GaussianProcessClassifier(2.0 * RBF(0.5)),
    ],
)
def test_an_estimator_is_built_again_from_its_text(estimator):
    assert repr(built(text_of(estimator))) == repr(estimator)


def test_the_text_is_what_a_user_would_write():
    assert text_of(make_pipeline(SVC(C=2, kernel="rbf"), memory="cache")) == (
        "sklearn.pipeline.Pipeline(steps=[('svc', sklearn.svm.SVC(C=2))])"
    )


class InTheScript(ClassifierMixin, BaseEstimator):
    __module__ = "__main__"


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"estimator": SVC(), "gama": 1}, r"ours.gama is not a setting. Did you mean gamma\?"),
        ({"estimator": NESTED, "best__k": -1}, "'k' parameter of SelectKBest must be"),
        ({"estimator": SVC(), "kernel": {"choices": ["rbf", "rfb"]}}, "Got 'rfb' instead"),
        ({"estimator": "RandomForest"}, r"Did you mean sklearn.ensemble.RandomForestClassifier\?"),
        ({"estimator": "sklearn.tree.SVC"}, r"Did you mean sklearn.svm.SVC\?"),
        ({"estimator": "sklearn.svm.SVC(C=1"}, "not valid Python"),
        ({"estimator": "sklearn.svm.SVC(c=1)"}, "unexpected keyword argument 'c'"),
        ({"estimator": "sklearn.svm.SVC(C=2**3)"}, "takes only estimators"),
        ({"estimator": "sklearn.pipeline.make_pipeline()"}, "no class of estimator"),
        ({"estimator": "absent:Boost"}, "there is no absent.py"),
        ({"estimator": {"grid": [SVC(), GaussianNB()]}}, "make each a method"),
        ({"estimator": SVC(), "objective": "drt"}, "cannot go with estimator"),
        ({"estimator": Ridge()}, "this Ridge is a regressor"),
        ({"estimator": make_pipeline(PCA())}, "this Pipeline is a transformer"),
        ({"estimator": InTheScript()}, "holds InTheScript, which a worker"),
        ({"estimator": make_pipeline(FunctionTransformer(lambda x: x), SVC())}, "holds <lambda>"),
        ({"estimator": RandomizedSearchCV(SVC(), {"C": uniform()})}, "cannot be stored as text"),
        ({"estimator": NESTED, "columns__transformers": "[('a', 'drop', ['hue'])]"}, "by name"),
    ],
)
def test_a_mistake_is_reported_before_any_trial(method, message):
    with pytest.raises(InputError, match=message):
        cells(method)


def test_an_estimator_takes_one_job_unless_it_asks_for_a_number_and_keeps_no_cache():
    inner = "sklearn.ensemble.BaggingClassifier(sklearn.neighbors.KNeighborsClassifier(n_jobs=-1))"
    text = f"sklearn.pipeline.Pipeline([('bag', {inner})], memory='cache')"
    found = estimator_of({"estimator": text, "bag__n_jobs": 2})
    assert (found["bag"].n_jobs, found["bag"].estimator.n_jobs, found.memory) == (2, None, None)


def test_a_seed_decides_all_that_is_random_and_leaves_numpys_generator_alone():
    x, y, _ = overlapping(3)
    trees = {"estimator": [DecisionTreeClassifier(splitter="random")]}
    rival = Rival(text_of(GridSearchCV(BaggingClassifier(), trees, cv=KFold(2, shuffle=True))))
    before = np.random.get_state()[1].copy()
    scores = [rival.fitted(x, y, seed).best_score_ for seed in (0, 0, 1)]
    assert scores[0] == scores[1] != scores[2]
    np.testing.assert_array_equal(np.random.get_state()[1], before)


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(4),
        RidgeClassifier(),
        LinearSVC(),
        LinearSVC(penalty="l1", C=1e-4),
        SVC(decision_function_shape="ovo"),
        make_pipeline(SVC(kernel="poly", gamma=30, max_iter=50, decision_function_shape="ovo")),
        VotingClassifier(VOTERS),
    ],
)
def test_the_class_is_the_one_that_the_estimator_predicts(estimator, classes):
    x, y, new = overlapping(classes)
    rival = Rival(text_of(estimator))
    stage = fitted_classifier(replace(TrialConfig.of("logistic", {}), method=rival), x, y)
    head = fit_head(TOP_SCORE, 1, "euclidean", as_examples(stage.transform(x), y))
    expected = rival.fitted(x.astype(float), y, 0).predict(new.astype(float))
    np.testing.assert_array_equal(head.decide(as_queries(stage.transform(new))), expected)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    ours = {"estimator": NESTED, "best__k": {"low": 1, "high": 3}}
    return run(study_of(ours=ours), tmp_path_factory.mktemp("rivals"))


def test_a_pipeline_is_searched_stored_and_enrols_without_trust(results):
    assert results.trials.param_best__k.between(1, 3).all()
    data = drtstudy.load_data(results)
    model = drtstudy.load(results.folder).model("ours")
    made = results.predictions("ours")
    assert model.predict(data.x[made.row]).tolist() == [*made.predicted]
    assert model.stages.find(EstimatorScores).holds_rows
    far = 3 * data.x[:4]
    assert set(model.enrol(far, ["new"] * 4).predict(far)) == {"new"}
    assert results.estimator("ours").fit(data.x, data.labels).score(data.x, data.labels) > 0.6


def test_a_changed_estimator_makes_its_trials_stale(tmp_path):
    first = run(study_of(ours={"estimator": SVC(C=2)}), tmp_path).trials
    same = run(study_of(ours={"estimator": "sklearn.svm.SVC( C = 2 )"}), tmp_path).trials
    assert same.seconds.tolist() == first.seconds.tolist()
    with pytest.raises(InputError, match="--redo ours"):
        run(study_of(ours={"estimator": SVC(C=3)}), tmp_path)


def test_one_feature_is_not_all_the_features(tmp_path):
    ours = {"estimator": DecisionTreeClassifier()}
    run(study_of(ours=ours | {"max_features": 1}), tmp_path)
    found = run(study_of(ours=ours | {"max_features": 1.0}), tmp_path)
    assert found.model("ours").stages.find(EstimatorScores).estimator.max_features_ == 13


def test_a_classifier_of_another_scikit_learn_is_fitted_again(results, caplog):
    model = results.model("ours")
    files = to_files(model)
    stored = json.loads(files["model.json"])
    stored["stages"][-1]["options"]["fitted_by"] = "1.0"
    again = from_files(files | {"model.json": json.dumps(stored).encode()})
    assert "fitted again" in caplog.text
    x = drtstudy.load_data(results).x
    np.testing.assert_allclose(again.transform(x), model.transform(x), atol=1e-5)


def test_a_teams_class_is_code(tmp_path):
    (tmp_path / "team.py").write_text(TEAM)
    (tmp_path / "team_lengths.py").write_text(LENGTHS)
    study = write(study_of(ours={"estimator": "team:Nearest", "power": 1}), tmp_path)
    results = run(study, tmp_path / "run")
    (tmp_path / "team.py").write_text(TEAM + "# changed")
    with pytest.raises(InputError, match="another version of the source of team:Nearest"):
        run(study, tmp_path / "run")
    (tmp_path / "team.py").unlink()
    with pytest.raises(InputError, match="trust_code"):
        results.model("ours")
    with pytest.raises(InputError, match="trust_code"):
        drtstudy.load_model(results.model_folder("ours"))
    model = results.model("ours", trust_code=True)
    assert model.stages.find(EstimatorScores).estimator.n_jobs == 1
    assert distributions_of(model.description.code) == ["scikit-learn", "scipy"]
    far = 3 * drtstudy.load_data(results).x[:2]
    assert model.enrol(far, ["new", "new"]).predict(far).tolist() == ["new", "new"]


def test_a_function_is_code():
    (cell,) = cells({"estimator": make_pipeline(FunctionTransformer(np.tanh), SVC())})
    assert distributions_of(cell.method.code["numpy:tanh"]) == ["numpy"]


def test_a_model_without_code_imports_none(results, tmp_path, monkeypatch):
    (tmp_path / "unasked.py").write_text(TEAM)
    monkeypatch.syspath_prepend(tmp_path)
    model = results.model("ours")
    about = replace(model.description, settings={"estimator": "unasked.Nearest"})
    with pytest.raises(InputError, match="whose code is not stored with it"):
        replace(model, description=about).enrol(drtstudy.load_data(results).x[:1], ["new"])
    assert "unasked" not in sys.modules

    foreign = importlib.import_module("unasked").Nearest()
    del sys.modules["unasked"]
    for estimator in (foreign, FunctionTransformer(np.memmap), FunctionTransformer(make_pipeline)):
        with pytest.raises(InputError, match="names code that it lacks"):
            EstimatorScores.restored({}, EstimatorScores(estimator).arrays(), model.description)
    assert "unasked" not in sys.modules


@pytest.mark.system
def test_onnx_gives_the_scores_and_classes_of_the_model(tmp_path):
    import onnxruntime

    x, y, new = overlapping(2)
    study = study_of(ours={"estimator": make_pipeline(PCA(3), SVC())}) | {"data": {"X": x, "y": y}}
    run(study, tmp_path / "run")
    model = drtstudy.export(tmp_path / "run", tmp_path / "model", onnx=True)
    session = onnxruntime.InferenceSession(tmp_path / "model" / "model.onnx")
    scores, places, *_ = session.run(None, {"input": new})
    np.testing.assert_allclose(scores, model.transform(new), atol=1e-3)
    np.testing.assert_array_equal(model.classes[places], model.predict(new))
