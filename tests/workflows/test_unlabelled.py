"""Studies that learn from unlabelled rows: what they gain, say and keep out."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import make_moons

import drtstudy
from drtstudy.errors import InputError
from drtstudy.learning.graph import Graph
from drtstudy.models.enrolment import what_stays
from drtstudy.models.reading import from_files
from drtstudy.models.writing import to_files
from drtstudy.reporting.notes import data_notes
from drtstudy.study.cells import cells_of
from drtstudy.study.defaults import WITH_UNLABELLED
from drtstudy.trial.refit import on_all_rows
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from tests.models.small import ONE_FIT, classes_of_rows
from tests.own_data import questions
from tests.studies import prepared, run, run_in_memory

RNG = np.random.default_rng(0)
METHODS = {
    "spread": {},
    "prototypes": {"self_training": 2, "iterations": 5},
    "drt-self": {"self_training": 2},
    "logistic": {"self_training": 1},
    "robust": {"objective": "drt", "isometry": "worst_case", "unlabelled": 500},
}


def small(data, methods, **more):
    sizes = {"network": {"hidden": [16]}, "dim": 4, "training": {"steps": 5}, "portfolio": "none"}
    return ONE_FIT | sizes | {"data": data, "methods": methods} | more


def trials_of(study):
    ready = prepared(study)
    study = ready.ledger.header.study
    runner = TrialRunner(make_workspace(study, ready.split_datasets))
    return [runner.trial(c.trial(0, "replicate", 0, c.start(), 0)) for c in cells_of(study)]


def moons(labelled=120, rows=900):
    x, y = make_moons(rows, noise=0.06, random_state=0)
    return pd.DataFrame(x, columns=["u", "v"]).assign(label=pd.Series(y[:labelled], dtype="Int64"))


def test_enough_unlabelled_rows_bring_their_methods_into_the_default_study():
    def labels(frame, **more):
        return {*prepared({"data": {"source": frame}} | more).ledger.header.study.labels}

    whole = moons(900)
    assert labels(moons()) - labels(whole) == {*WITH_UNLABELLED}
    assert labels(whole, train_per_class=10) == labels(moons())
    assert labels(moons(880)) == labels(whole)


@pytest.fixture(scope="module")
def helped(tmp_path_factory):
    methods = {"raw": {}, "spread": {"self_training": 0, "unlabelled": 700}, "ensemble": {}}
    study = small({"source": moons(400, 1200)}, methods, train_per_class=2, replicates=8)
    return run(study, tmp_path_factory.mktemp("helped") / "out")


def test_the_results_say_how_many_rows_were_used_and_whether_they_helped(helped):
    board = helped.leaderboard()
    assert board.unlabelled_rows[["raw", "spread", "ensemble"]].tolist() == [0, 700, 700]
    assert board.accuracy["spread"] > board.accuracy["raw"] + 0.1
    assert "The unlabelled rows help here" in helped.verdict
    assert any("700 unlabelled rows, drawn at random from 1,036" in n for n in helped.notes)


@pytest.mark.system
def test_a_refit_and_an_estimator_use_them_too(helped, tmp_path):
    model = drtstudy.export(helped, tmp_path / "model", method="spread", refit=True)
    assert len(model.stages.classifier.stages[0].unlabelled()) == 700
    frame = moons(900)
    x, y = frame[["u", "v"]], frame.label.astype(int)
    hidden = np.arange(900) >= 4
    for given in (y.mask(hidden, -1), y.mask(hidden), frame.label.mask(hidden)):
        assert helped.estimator("spread").fit(x, given).score(x, y) > 0.95
    for gap in ("", None):
        names = np.where(hidden, gap, y.map({0: "a", 1: "b"}))
        assert helped.estimator("raw").fit(x, names).classes_.tolist() == ["a", "b"]


def test_trials_on_the_same_rows_share_one_graph(monkeypatch):
    built = []
    build = Graph.of
    monkeypatch.setattr(Graph, "of", lambda z, device: built.append(len(z)) or build(z))
    methods = {"spread": {}, "drt-self": {}, "logistic": {"self_training": 1}}
    study = small({"source": moons()}, methods, preprocess={"scale": "columns"}, replicates=0)
    ledger = run_in_memory(study | {"search": {"trials": 4, "repeats": 1}})
    assert len(ledger.records) == 12
    assert len(built) <= 3  # on the features, and after one and two refinements


PEOPLE = np.arange(720) // 6
CLASSES = PEOPLE % 3
ROWS = 2 * RNG.normal(size=(3, 6))[CLASSES] + RNG.normal(size=(720, 6))
KNOWN = np.arange(720) % 6 < 2


def clinic(x):
    frame = pd.DataFrame(x, columns=[*"abcdef"]).assign(patient=PEOPLE)
    return frame.assign(label=np.where(KNOWN & (PEOPLE < 90), CLASSES.astype(str), ""))


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("validation", ["holdout", "cv"])
def test_no_row_of_a_tested_or_held_out_group_reaches_a_graph_or_a_guess(validation, refit):
    def fitted(x):
        data = {"source": clinic(x), "group": "patient", "duplicates": "independent"}
        found = []
        for trial in trials_of(small(data, METHODS, validation=validation, train_per_class=12)):
            trial = on_all_rows(trial, trial.sample) if refit else trial
            train, held_out = trial.folds[0]
            # The neighbour unit is one number for the whole training pool, folds and all.
            space = dataclasses.replace(trial.split_data.space(0), drawn=train)
            trial.split_data._spaces[0] = space
            found.append(to_files(trial.fit(train).model))
        closed = held_out if refit else np.concatenate([held_out, trial.split.test])
        return found, trial.split_data.data.group_names[trial.split_data.data.groups[closed]]

    before, closed = fitted(ROWS)
    theirs = np.isin(PEOPLE, closed.astype(int))
    assert fitted(np.where(theirs[:, None], RNG.normal(40, 30, ROWS.shape), ROWS))[0] == before
    unknown = PEOPLE >= 90
    after, _ = fitted(np.where(unknown[:, None], ROWS[::-1] + 1, ROWS))
    assert all(one != other for one, other in zip(before, after, strict=True))


@pytest.mark.parametrize("apart", [False, True])
def test_a_subject_with_one_labelled_row_is_a_group_by_default(apart):
    frame = clinic(ROWS).assign(patient=[f"p{number}" for number in PEOPLE])
    first = np.arange(720) % 6 == 0
    frame["label"] = np.where(first, CLASSES.astype(str), "")
    data = {"source": frame[first], "unlabelled": frame[~first]} if apart else {"source": frame}
    (trial,) = trials_of(small(data, ["spread"], validation="holdout"))
    assert len(trial.unlabelled(trial.sample)) == 5 * len(trial.sample) < 5 * 120


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_of_held_out_rows_are_kept_out_of_the_unlabelled_ones(jitter):
    x, y = classes_of_rows(3, 40, seed=0, apart=0.1)
    fresh = classes_of_rows(3, 50, seed=1, apart=0.1)[0]
    more = np.concatenate([x + jitter * RNG.normal(size=x.shape), fresh])
    (trial,) = trials_of(small({"source": (x, y), "unlabelled": more}, ["spread"], validation="cv"))
    train, _ = trial.folds[0]
    used = trial.unlabelled(train) - len(x)
    assert used[used < 120].tolist() == [*train]
    assert (used >= 120).sum() > 145  # of the fresh ones, a few may be as near as a copy


def test_other_unlabelled_rows_make_a_new_version(tmp_path):
    def go(frame, folder):
        frame.to_csv(tmp_path / "d.csv", index=False)
        return run(small({"source": str(tmp_path / "d.csv")}, ["spread"]), tmp_path / folder)

    go(moons(), "with")
    assert "version 2, with the same labels" in go(moons()[:800], "with").verdict
    unused = prepared(small({"source": moons()}, ["raw"])).ledger.header
    assert "No method of this study uses the unlabelled rows" in data_notes(unused)[-1]
    assert not any("No method" in note for note in go(moons(), "with").notes)
    older = go(moons()[:120], "without").view.ledger
    facts = dataclasses.replace(older.header.data["d"], without_unlabelled=True)
    older.save_header(data={"d": facts})
    assert any("began without the 780 rows" in note for note in go(moons(), "without").notes)


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    """Three classes have labels, and a fourth lies among the unlabelled rows."""
    x, y = classes_of_rows(4, 80, seed=0)
    known = (y < 3) & (np.arange(320) % 80 < 15)
    methods = METHODS | {"ensemble": {}}
    study = small({"source": (x, np.where(known, y, np.nan))}, methods)
    return x, y, run(study, tmp_path_factory.mktemp("clusters") / "out")


@pytest.mark.system
@pytest.mark.parametrize("method", ["spread", "prototypes", "logistic", "ensemble"])
def test_enrolment_and_removal_keep_what_the_unlabelled_rows_taught(clusters, method, tmp_path):
    x, y, results = clusters
    onnx = method == "ensemble"  # which checks its graph against the model
    results.model(method).enrol(x[[-1]], [3]).remove(1).save(tmp_path / "model", onnx=onnx)
    model = drtstudy.load_model(tmp_path / "model")
    assert model.classes.astype(str).tolist() == ["0", "2", "3"]
    assert ("still holds its unlabelled rows" in what_stays(model)) == (method != "prototypes")
    assert (model.predict(x[y != 1]) == y[y != 1]).all()
    (stage,) = model.stages.classifier
    if method == "prototypes":
        assert stage.learned.tolist() == [True] * 40 + [False]
    elif method != "ensemble":
        assert len(stage.unlabelled()) == 275


def test_prototypes_survive_the_refit_that_a_new_scikit_learn_needs(clusters, monkeypatch):
    x, _, results = clusters
    files = to_files(results.model("prototypes"))
    monkeypatch.setattr("drtstudy.models.reading._is_of_another_release", lambda stage: True)
    assert (from_files(files).predict(x) == results.model("prototypes").predict(x)).all()


def test_the_certificate_of_prototypes_is_exact(tmp_path):
    from drtstudy.learning.prototypes import LearnedPrototypes, margins

    stress = {"attack": {"size": 0.35, "unit": "input"}}
    methods = {"prototypes": {"per_class": 4, "preprocess": {"scale": "none"}}}
    results = run(small({"source": moons(600)}, methods, stress=stress), tmp_path / "out")
    certified, robust = (
        results.outcomes("prototypes", name).iloc[:, 0] == 1
        for name in ("attack/0.35/certified", "attack/0.35")
    )
    model = results.model("prototypes")
    data = drtstudy.load_data(results)
    rows = data.rows_at(certified.index)
    turns = np.linspace(0, 2 * np.pi, 720)
    ring = 0.35 * np.stack([np.cos(turns), np.sin(turns)], axis=1)
    names = np.array(data.classes).astype(int)[data.labels[rows]]
    safe = [(model.predict(x + ring) == y).all() for x, y in zip(data.x[rows], names, strict=True)]
    assert certified.tolist() == robust.tolist() == safe
    assert 0.1 < np.mean(safe) < 0.9
    (stage,) = model.stages.classifier
    learned = LearnedPrototypes(stage.points, stage.labels)
    bound = margins(torch.tensor(data.x[rows]).float(), torch.tensor(data.labels[rows]), learned)
    assert certified[(bound > 0.351).numpy()].all()


@pytest.mark.parametrize("named", [False, True])
def test_a_classs_name_is_an_example_in_the_model_and_its_estimator(named, tmp_path):
    frame = questions()
    label = frame.columns[-1]
    names = dict(zip(frame[label].unique(), ["zebra_quiz", "JumpingFox", "kiwi"], strict=False))
    frame[label] = frame[label].map(names)
    methods = {"raw": {}, "logistic": {}, "ensemble": {}}
    study = small({"source": frame}, methods, training={} if named else {"class_names": False})
    results = run(study, tmp_path / "out")
    asked = ["zebra quiz", "jumping fox"]
    for model in (results.model("ensemble"), results.model("raw")):
        assert (model.predict(asked).tolist() == ["zebra_quiz", "JumpingFox"]) == named
    assert len(model.gallery) - len(model.training_rows) == named * len(names)
    estimator = results.estimator("raw").fit(frame, frame[label])
    assert (estimator.predict(asked).tolist() == ["zebra_quiz", "JumpingFox"]) == named


@pytest.mark.parametrize(
    ("methods", "more", "message"),
    [
        ({"raw": {"self_training": 1}}, {}, "raw learns nothing from labels"),
        ({"drt": {"self_training": 9}}, {}, "self_training"),
        ({"drt": {"surest": 0.5}}, {}, "surest"),
        (["raw"], {"training": {"class_names": True}}, "class_names needs texts"),
    ],
)
def test_what_cannot_work_is_refused(methods, more, message):
    with pytest.raises(InputError, match=message):
        prepared(small({"source": "iris"}, methods, **more))
