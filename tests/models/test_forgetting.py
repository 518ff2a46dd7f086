"""What is left of a class that is removed."""

import numpy as np
import pytest
import safetensors.numpy

import drtstudy
from drtstudy.models.saved import model_from_files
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
    arrays = safetensors.numpy.load(files["weights.safetensors"]).values()
    tables = [array for array in arrays if array.shape[1:] == rows.shape[1:]]
    return any(np.isclose(table[:, None], rows).all(axis=2).any() for table in tables)


@pytest.mark.parametrize("method", ["raw", "svm", "logistic", "forest", "lda"])
def test_a_removed_class_leaves_neither_its_name_nor_its_rows(closed, method):
    results, x, y = closed
    model, gone = results.model(method), y == "Rosalind"
    rows = model.preprocessor.transform(x[gone])
    assert holds(model.to_files(), rows) == (method in ("raw", "svm"))
    files = model.remove("Rosalind").to_files()
    assert not any(b"Rosalind" in content for content in files.values())
    assert not holds(files, rows)
    fewer, right = model_from_files(files), ~gone & (model.predict(x) == y)
    assert (fewer.predict(x[right]) == y[right]).all()
    assert (fewer.classes[fewer.predict_proba(x).argmax(axis=1)] == fewer.predict(x)).all()


def test_an_svm_without_some_classes_is_the_svm_of_the_others(closed):
    from sklearn.svm import SVC

    results, x, y = closed
    model = results.model("svm")
    rows = model.training_rows[np.isin(y[model.training_rows], NAMES[[1, 3]])]
    peer = SVC(gamma=1 / model.description.network["scale"])
    peer.fit(model.preprocessor.transform(x[rows]), y[rows])
    fewer = model.remove("Quimby").remove("Zebedee")
    assert (fewer.predict(x) == peer.predict(model.preprocessor.transform(x))).all()
    assert {*rows[peer.support_]} <= {*fewer.gallery.named} <= {*rows}
    with pytest.raises(drtstudy.InputError, match="two classes"):
        fewer.remove("Ottoline")


def test_a_held_out_class_can_be_removed_from_the_strangers(tmp_path):
    x, y = classes_of_rows(30, 3, seed=0)
    results = studied(tmp_path, {"source": (x, y), "split_by": "class"}, {"raw": {}})
    model = results.model("raw")
    held_out = np.setdiff1d(y, [*model.classes, *y[results.predictions("raw").row]])[0]
    rows = model.transform(x[y == held_out])
    assert holds(model.to_files(), rows)
    assert not holds(model.remove(held_out).to_files(), rows)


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
    assert "trained weights" in out
    files = [path for path in (tmp_path / "ours").rglob("*") if path.is_file()]
    assert [path for path in files if b"Quimby" in path.read_bytes()] == []
