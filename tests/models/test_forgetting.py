"""What is left of a class that is removed."""

import numpy as np
import pytest
import safetensors.numpy

from drtstudy.models.reading import from_files
from drtstudy.models.writing import to_files
from tests.models.small import classes_of_rows, studied
from tests.own_data import call, face, faces

NAMES = np.array(["Quimby", "Rosalind", "Zebedee", "Ottoline"])


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    x, y = classes_of_rows(4, 20, seed=0, apart=0.2)
    methods = {"raw": {}, "svm": {}, "logistic": {}, "forest": {"trees": 5}}
    methods |= {"lda": {"evaluate": {"rule": "mean"}}}
    folder = tmp_path_factory.mktemp("closed")
    return studied(folder, {"source": (x, NAMES[y])}, methods), x, NAMES[y]


def holds(files, rows):
    contents = (files[f"{name}.safetensors"] for name in ("weights", "examples"))
    arrays = [array for content in contents for array in safetensors.numpy.load(content).values()]
    tables = [array for array in arrays if array.shape[1:] == rows.shape[1:]]
    return any(np.isclose(table[:, None], rows).all(axis=2).any() for table in tables)


@pytest.mark.parametrize("method", ["raw", "svm", "logistic", "forest", "lda"])
def test_a_removed_class_leaves_neither_its_name_nor_its_rows(closed, method):
    results, x, y = closed
    model, gone = results.model(method), y == "Rosalind"
    rows = model.features_of(x[gone])
    assert holds(to_files(model), rows)
    files = to_files(model.remove("Rosalind"))
    assert not any(b"Rosalind" in content for content in files.values())
    assert not holds(files, rows)
    fewer, right = from_files(files), ~gone & (model.predict(x) == y)
    assert (fewer.predict(x[right]) == y[right]).mean() > 0.9
    assert (fewer.classes[fewer.predict_proba(x).argmax(axis=1)] == fewer.predict(x)).all()


def test_an_svm_without_some_classes_is_the_svm_of_the_others(closed):
    from sklearn.svm import SVC

    results, x, y = closed
    model = results.model("svm")
    rows = model.training_rows[np.isin(y[model.training_rows], NAMES[[1, 3]])]
    peer = SVC().fit(model.features_of(x[rows]), y[rows])
    fewer = model.remove("Quimby").remove("Zebedee")
    assert (fewer.predict(x) == peer.predict(model.features_of(x))).all()
    (svm,) = fewer.stages.classifier
    np.testing.assert_array_equal(svm.estimator.support_vectors_.shape, peer.support_vectors_.shape)
    assert {*fewer.remove("Ottoline").predict(x)} == {"Rosalind"}


def test_a_held_out_class_can_be_removed_from_the_strangers(tmp_path):
    x, y = classes_of_rows(30, 3, seed=0)
    results = studied(tmp_path, {"source": (x, y), "split_by": "class"}, {"raw": {}})
    model = results.model("raw")
    held_out = np.setdiff1d(y, [*model.classes, *y[results.predictions("raw").row]])[0]
    rows = model.transform(x[y == held_out])
    assert holds(to_files(model), rows)
    assert not holds(to_files(model.remove(held_out)), rows)


@pytest.mark.system
def test_no_file_of_a_replaced_model_names_an_earlier_class(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for person in faces(tmp_path / "f", people=20).iterdir():
        person.rename(person.with_name(f"Quimby{person.name}"))
    data = {"source": str(tmp_path / "f"), "split_by": "class"}
    studied(tmp_path, data, {"raw": {}}).model("raw").save("model")
    (tmp_path / "new" / "ann").mkdir(parents=True)
    face(50, 0).save("new/ann/a.png")
    _, out, _ = call(capsys, "enrol", "model", "new", "--replace", "--to", "ours")
    assert "learned from them stays" in out
    files = [path for path in (tmp_path / "ours").rglob("*") if path.is_file()]
    assert [path for path in files if b"Quimby" in path.read_bytes()] == []
