"""What trials share must save work and change nothing."""

from drtstudy.learning import toolkit
from drtstudy.trial import preprocessed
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
