"""What trials share must save work and change nothing."""

import pickle
from unittest import mock

import pytest

from drtstudy.learning import toolkit
from drtstudy.trial import preprocessed
from drtstudy.trial.workspace import make_workspace
from tests.labelling import labelled_only, study_of, trees
from tests.studies import essence, only, records_of


def spy_on(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or real(*arguments))
    return calls


def test_preprocessing_is_fitted_once_per_split(monkeypatch):
    fits = spy_on(monkeypatch, preprocessed, "fit_preprocessing")
    study = only(
        "drt",
        "lda",
        "raw",
        data="wine",
        train_per_class="all",
        dim=2,
        preprocess={"pca": 5},
        splits=2,
    )
    assert len(records_of(study)) == 32
    assert len(fits) == 2


def test_one_convex_solve_serves_every_dimension(monkeypatch):
    solves = spy_on(monkeypatch, toolkit, "minimise")
    study = only(
        {"mcml": {"form": "convex"}}, data="wine", train_per_class="all", dim={"grid": [1, 2, 3]}
    )
    assert sorted({r.facts["embedding_dim"] for r in records_of(study).values()}) == [1, 2, 3]
    assert len(solves) == 1


def test_results_are_the_same_when_nothing_is_shared():
    methods = {
        form: {"objective": "mcml", "form": form, "max_iterations": 30}
        for form in ("convex", "nonconvex")
    }
    methods |= {name: {} for name in ("drt", "pca", "nca")} | {"xing": {"preprocess": {"pca": 3}}}
    study = only(
        methods=methods, data="iris", dim={"grid": [1, "auto"]}, splits=2, search={"trials": 2}
    )
    study |= {"validation": "cv", "folds": 2, "replicates": 1}
    assert essence(records_of(study)) == essence(records_of(study, memory=False))


@pytest.mark.parametrize("validation", ["holdout", "cv"])
def test_trials_on_all_the_labels_leave_their_data_alone_which_ray_makes_read_only(validation):
    methods = ["logistic", "spread", "drt", "ensemble"]
    frame = labelled_only(trees(), range(90))
    study = study_of(frame, methods=methods, validation=validation, folds=2, training={"steps": 2})

    def as_ray_passes_it(*arguments):
        buffers = []
        packed = pickle.dumps(make_workspace(*arguments), 5, buffer_callback=buffers.append)
        return pickle.loads(packed, buffers=[bytes(buffer) for buffer in buffers])

    with mock.patch("tests.studies.make_workspace", as_ray_passes_it):
        records = records_of(study | {"stress": {"noise": 1}})
    assert [record.state for record in records.values()] == ["complete"] * 4
