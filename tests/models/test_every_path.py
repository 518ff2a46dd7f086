"""Every method on every input type, under every stress, and in every form that a model takes.

An ONNX file takes seconds to write. So each graph is run in torch, and onnxruntime runs each kind
of graph for one input type, or every graph if DRTSTUDY_EVERY_GRAPH is set.
"""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import drtstudy
from drtstudy.measures.stresses import STRESSES
from drtstudy.methods import METHODS as BUILT_IN
from drtstudy.models.onnx import run_onnx
from drtstudy.models.onnx.export import write_onnx
from drtstudy.models.onnx.graph import Whole
from drtstudy.models.onnx.outside import input_of
from tests.models.small import ONE_FIT, classes_of_rows
from tests.own_data import birds, faces, questions, tiny_backbone, tiny_text_backbone
from tests.studies import load_pyfunc, mlflow_runs, prepared, run_tracked

pytestmark = pytest.mark.system

# Trees break ties by the order of the classes, which an estimator keeps only if they are numbers.
NUMBERED = {"training": {"class_names": False}}
METHODS = {name: {} for name in BUILT_IN} | {
    "forest": {"trees": 5} | NUMBERED,
    "extra_trees": {"trees": 5} | NUMBERED,
    "boosting": {"rounds": 3} | NUMBERED,
    "mcml": {"evaluate": {"rule": "logistic"}},
    "nca": {"preprocess": {"scale": "quantile"}},
    "svm": {"preprocess": {"scale": "bins"}},
    "xing": {"max_iterations": 5},
    "lda": {"evaluate": {"rule": "mean", "distance": "cosine"}},
    "pca": {"evaluate": {"k": 3, "distance": "manhattan"}},
    "kernel": {"objective": "mcml", "form": "kernel", "max_iterations": 5},
    "robust-drt": {"objective": "drt", "isometry": "worst_case"},
    "own": {"estimator": "sklearn.naive_bayes.GaussianNB", "var_smoothing": 0.1},
}
TUNED = {"tuned": {"objective": "softmax", "network": {"kind": "backbone"}}}
OF_NUMBERS = {"noise", "attack", "data"}
OF_PIXELS = OF_NUMBERS | {"blur", "shift", "rotation", "occlusion", "contrast", "jpeg"}
OF_TEXTS = {"typos", "dropped_words", "data"}
SUITED = {
    "table": OF_NUMBERS | {"missing"},
    "arrays": OF_NUMBERS | {"missing"},
    "images": OF_PIXELS,
    "images+backbone": OF_PIXELS,
    "texts": OF_TEXTS,
    "texts+backbone": OF_TEXTS | OF_NUMBERS,
}
IN_ONNXRUNTIME = {
    "table": ["drt", "forest", "kernel", "ensemble"],
    "arrays": ["pca", "boosting", "own", "spread", "prototypes"],
    "images": ["lda", "svm", "logistic"],
    "images+backbone": ["tuned"],
    "texts+backbone": ["tuned"],
}


@dataclass
class Case:
    folder: Path
    results: drtstudy.Results
    raw: np.ndarray  # each row of the data, as a user would give it

    def given(self, rows):
        if hasattr(self.raw, "iloc"):
            return self.raw.iloc[rows]
        return self.raw[rows].tolist() if self.raw.dtype == object else self.raw[rows]

    def files(self, rows):
        """The same for run_onnx.py."""
        if hasattr(self.raw, "iloc"):
            self.given(rows).to_csv(self.folder / "new.csv", index=False)
            return [self.folder / "new.csv"]
        if self.raw.dtype == object:
            return self.given(rows)
        np.save(self.folder / "new.npy", self.given(rows))
        return [self.folder / "new.npy"]


def write_data(kind, folder):
    """The study's `data`, and its rows."""
    if kind == "arrays":
        x, y = classes_of_rows(3, 20, seed=0, apart=0.08)
        np.savez(folder / "d.npz", X=x.astype(np.float32), y=y)
        return {"source": str(folder / "d.npz")}, x.astype(np.float32)
    if kind.startswith("images"):
        data = {"source": str(faces(folder / "f", shots=10)), "duplicates": "independent"}
        data |= {"backbone": str(tiny_backbone(folder / "b"))} if "+" in kind else {}
        return data, np.array(sorted(folder.glob("f/*/*.png")), object)
    frame = birds() if kind == "table" else questions()
    frame.to_csv(folder / "d.csv", index=False)
    data = {"source": str(folder / "d.csv")}
    data |= {"backbone": str(tiny_text_backbone(folder / "b"))} if "+" in kind else {}
    return data, frame.iloc[:, :-1]


def at_its_mildest(name, data):
    if name == "data":
        return {"data": data["source"]}
    return {"size": [STRESSES[name].mildest]}


@pytest.fixture(scope="module")
def case_of(tmp_path_factory):
    return functools.cache(lambda kind: studied(kind, tmp_path_factory.mktemp("case")))


def studied(kind, folder):
    data, raw = write_data(kind, folder)
    for name in STRESSES.keys() - SUITED[kind]:
        with pytest.raises(drtstudy.InputError, match="does not suit"):
            prepared(ONE_FIT | {"data": data, "stress": {name: at_its_mildest(name, data)}})
    study = ONE_FIT | {
        "name": "tiny",
        "data": data,
        "methods": METHODS | (TUNED if "+" in kind else {}),
        "stress": {name: at_its_mildest(name, data) for name in SUITED[kind]},
        "training": {"steps": 2},
        "resources": {"pack": 0},  # as an estimator trains
        "tracking": {"backbone_weights": True},
    }
    return Case(folder, run_tracked(study, folder / "study"), raw)


def every_case():
    for kind in SUITED:
        for method in METHODS | (TUNED if "+" in kind else {}):
            graph = method in IN_ONNXRUNTIME.get(kind, []) or "DRTSTUDY_EVERY_GRAPH" in os.environ
            group = pytest.mark.xdist_group(f"path-{kind}")
            yield pytest.param(kind, method, graph, marks=group, id=f"{kind}-{method}")


@pytest.mark.parametrize(("kind", "method", "graph"), [*every_case()])
def test_each_row_gets_one_class_on_every_path(case_of, kind, method, graph, tmp_path, monkeypatch):
    case = case_of(kind)
    results = case.results
    data = drtstudy.load_data(results)
    scored = results.predictions(method)
    rows = data.rows_at(scored.row)
    given = case.given(rows)
    expected = scored.predicted.tolist()

    def check(classes):
        assert [str(name) for name in classes] == expected

    for plan in results.view.plan(None).stresses:
        measure = next(iter(plan.measures()))
        right = results.outcomes(method, measure).to_numpy()[:, 0]
        if plan.name == "data":  # which is the study's own file
            right = right[rows] if len(right) == len(data.x) else None
        if right is not None and plan.name != "jpeg":  # even the best quality loses something
            assert right.tolist() == (scored.predicted == scored.label).tolist(), measure

    model = drtstudy.load_model(results.model_folder(method))
    check(model.predict(given))
    check(model.classes[model.predict_proba(given).argmax(axis=1)])
    check(model.details(given)["class"])
    exported = drtstudy.export(results.folder, tmp_path / "model", method=method)
    check(exported.predict(given))

    trained = model.training_rows
    named = model.description.settings["training.class_names"]
    labels = np.array(data.classes)[data.labels[trained]] if named else data.labels[trained]
    found = results.estimator(method).fit(case.given(trained), labels).predict(given)
    check(found if named else np.array(data.classes)[found])

    client, _, runs = mlflow_runs(results.folder)
    (own,) = (run for run in runs if run.info.run_name == f"{method} replicate 0")
    logged = client.get_logged_model(own.outputs.model_outputs[0].model_id)
    request = [path.read_bytes() for path in given] if data.intake.images else given
    check(load_pyfunc(logged.artifact_location).predict(request, {"output": "class"}))

    enrolled = model.enrol(case.given(rows[:1]), ["new"], replace=True)
    assert enrolled.enrol(case.given(trained[:1]), ["other"]).classes.tolist() == ["new", "other"]

    if data.intake.text and not data.intake.backbone:
        with pytest.raises(drtstudy.InputError, match="no form in ONNX, because of its TF-IDF"):
            write_onnx(exported, tmp_path)
        return
    monkeypatch.setattr(run_onnx, "HERE", tmp_path)
    if graph:
        write_onnx(exported, tmp_path)
        check(run_onnx.run(case.files(rows))["class"])
        return
    if data.intake.text:
        (tmp_path / "tokenizer.json").write_bytes((case.folder / "b/tokenizer.json").read_bytes())
    taken = input_of(exported)
    x = np.array(getattr(run_onnx, taken["kind"])(case.files(rows), taken), np.float32)
    check(exported.classes[Whole(exported).eval()(torch.tensor(x))[1]])
