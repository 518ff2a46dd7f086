"""What a tracking server learns of the training rows."""

from contextlib import nullcontext

import numpy as np
import pytest
import safetensors.numpy

import drtstudy
from drtstudy.models.reading import from_files
from drtstudy.models.writing import to_files, without_examples
from drtstudy.tracking.uris import sqlite_uri
from tests.models.small import ONE_FIT, classes_of_rows, studied
from tests.studies import run_tracked

pytestmark = pytest.mark.system

X, Y = classes_of_rows(3, 20, seed=0)
METHODS = {
    "raw": {"evaluate": {"rule": "knn"}},
    "logistic": {},
    "svm": {},
    "kernel": {"objective": "mcml", "form": "kernel", "max_iterations": 3},
}


def sent(tmp_path, examples):
    """The results as the server has them, and the folder of its files."""
    uri = sqlite_uri(tmp_path / "server" / "mlflow.db")
    study = ONE_FIT | {"name": "tiny", "data": (X, Y), "methods": METHODS}
    study |= {"preprocess": {"scale": "none"}, "tracking": {"uri": uri, "examples": examples}}
    run_tracked(study, tmp_path / "out", report=not examples)
    return drtstudy.load(uri)


def rows_in(folder):
    """How many of its arrays hold a row of the data."""
    files = [safetensors.numpy.load_file(path) for path in folder.rglob("*.safetensors")]
    tables = [a for file in files for a in file.values() if a.shape[1:] == X.shape[1:]]
    return sum(np.isclose(table[:, None], X).all(axis=2).any() for table in tables)


def test_by_default_it_gets_no_row_and_its_models_say_what_they_lack(tmp_path):
    results = sent(tmp_path, examples=False)
    assert rows_in(tmp_path / "server") == 0 < rows_in(tmp_path / "out")
    raw, logistic, svm, kernel = (drtstudy.load_model(results.model_folder(m)) for m in METHODS)
    assert raw.transform(X).shape == X.shape
    assert (logistic.predict(X) == Y).all()
    assert logistic.predict_proba(X).shape == (60, 3)
    for ask in (raw.predict, logistic.details, svm.transform, svm.predict, kernel.transform):
        with pytest.raises(drtstudy.InputError, match=r"only with tracking\.examples: true"):
            ask(X)
    with pytest.raises(drtstudy.InputError, match="stored embedding"):
        drtstudy.plots.embedding(results, cell="raw")
    (report,) = (tmp_path / "server").rglob("report.html")
    assert 'id="embeddings-1"' in (tmp_path / "out/report.html").read_text()
    assert "embeddings-1" not in report.read_text()
    for method in ("raw", "svm", "kernel"):
        assert (results.model(method, data=(X, Y)).predict(X) == Y).all()


def test_when_asked_it_gets_models_that_predict(tmp_path):
    results = sent(tmp_path, examples=True)
    for method in METHODS:
        assert (results.model(method).predict(X) == Y).all()


@pytest.mark.parametrize(("per_class", "withheld"), [(1, True), (3, False)])
def test_the_mean_of_one_row_counts_as_that_row(tmp_path, per_class, withheld):
    methods = {"nearest_mean": {}, "raw": {"evaluate": {"rule": "mean"}}}
    more = {"train_per_class": per_class, "preprocess": {"scale": "columns"}}
    results = studied(tmp_path, {"source": (X, Y)}, methods, **more)
    for method in methods:
        copy = from_files(without_examples(to_files(results.model(method)), "withheld"))
        with pytest.raises(drtstudy.InputError, match="withheld") if withheld else nullcontext():
            assert (copy.predict(X) == Y).all()
