"""The ONNX folder, run by its own script without torch or drtstudy."""

import csv
import io
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_digits

import drtstudy
from drtstudy.inputs.backbones.features import encoder_of
from drtstudy.models.calibration import Calibration
from drtstudy.models.confidence import Confidence
from drtstudy.models.onnx import run_onnx
from drtstudy.models.onnx.export import write_onnx
from drtstudy.models.onnx.graph import Whole
from drtstudy.models.onnx.outside import blank_of, input_of
from drtstudy.reporting.formats import as_csv
from tests.models.small import ONE_FIT, studied
from tests.own_data import birds, call, face, faces, questions, tiny_backbone, tiny_text_backbone
from tests.studies import run

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("onnx")]

QUICK = ONE_FIT | {"training": {"steps": 5}}
ALONE = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "drtstudy", "transformers", "pandas", "sklearn"]))
import numpy, run_onnx
print(json.dumps({k: numpy.array(v).tolist() for k, v in run_onnx.run(sys.argv[1:]).items()}))
"""


def agrees(folder, model, given, files):
    done = subprocess.run([sys.executable, "-c", ALONE, *files], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    found, z = json.loads(done.stdout), model.transform(given)
    assert [*found] == ["embedding", "class", "distance", "probabilities"]
    np.testing.assert_allclose(found["embedding"], z, atol=1e-4 * np.abs(z).max())
    assert found["class"] == model.predict(given).tolist()
    np.testing.assert_allclose(
        found["distance"], model.details(given).distance, rtol=1e-3, atol=1e-4
    )
    np.testing.assert_allclose(found["probabilities"], model.predict_proba(given), atol=0.01)


def written(study, tmp_path):
    model = run(QUICK | study, tmp_path / "out").model(study["methods"][0])
    write_onnx(model, tmp_path)
    return model


def test_a_table_with_categories_and_gaps_from_the_command_line(tmp_path, capsys):
    birds(90).to_csv(tmp_path / "birds.csv", index=False)
    new = birds(30, seed=1)
    new.loc[2, "habitat"], new.loc[3, "habitat"] = "", "desert"
    new.loc[4, "habitat"] += "\u200b"
    new.to_csv(path := tmp_path / "new.csv", index=False)
    study = {"data": str(tmp_path / "birds.csv"), "methods": ["svm"]}
    run(QUICK | study, tmp_path / "out")
    export = ("export", tmp_path / "out", "--onnx", "--to", tmp_path / "model", "--method")
    assert call(capsys, *export, "svm")[0] == 0
    agrees(tmp_path / "model", drtstudy.load_model(tmp_path / "model"), path, [path])


@pytest.mark.parametrize("rule", ["knn", "mean"])
def test_the_graph_keeps_the_same_likeliest_of_many_classes(tmp_path, rule):
    x = np.random.default_rng(0).normal(size=(320, 13)).astype(np.float32)
    study = QUICK | {"data": "wine", "methods": ["raw"], "evaluate": {"rule": rule}}
    study["preprocess"] = {"scale": "none"}
    model = run(study, tmp_path).model("raw").enrol(x[:300], np.arange(300), replace=True)
    model = replace(model, calibration=Calibration(Confidence(np.array([1, 3, 0.1]), 5.0)))
    found = Whole(model).eval()(torch.tensor(x[300:]))[-1]
    np.testing.assert_allclose(found, model.predict_proba(x[300:]), atol=1e-4)


def test_a_linear_map_of_arrays_with_their_channels_last(tmp_path):
    x, y = load_digits(return_X_y=True)
    x = np.stack([x.reshape(-1, 8, 8)] * 2, axis=-1)[:300] * [1, -2]
    np.savez(tmp_path / "d.npz", X=x, y=y[:300])
    np.save(tmp_path / "new.npy", x[:9] + 1)
    study = {"data": str(tmp_path / "d.npz"), "methods": ["lda"], "preprocess": {"pca": 20}}
    model = written(study | {"evaluate": {"rule": "logistic", "distance": "cosine"}}, tmp_path)
    agrees(tmp_path, model, x[:9] + 1, ["new.npy"])


@pytest.mark.parametrize("backbone", [False, True])
def test_image_files(tmp_path, backbone):
    data = {"source": str(faces(tmp_path / "f", shots=8))}
    data |= {"backbone": str(tiny_backbone(tmp_path / "b"))} if backbone else {}
    network = "residual" if backbone else {"kind": "convblocks", "filters": [4]}
    model = written({"data": data, "methods": ["mcml"], "network": network}, tmp_path)
    paths = [tmp_path / f"{person}.png" for person in range(3)]
    for person, path in enumerate(paths):
        face(person, 99, (40, 27 + person)).save(path)
    agrees(tmp_path, model, paths, paths)


def test_the_script_turns_strangers_away_and_names_mistakes(tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 13))
    study = QUICK | {"data": "wine", "methods": ["raw"], "preprocess": {"scale": "none"}}
    model = run(study, tmp_path / "out").model("raw")
    model = model.enrol(
        x[:3], ["=SUM(A1)", "two\nlines", 'a, "b"'], replace=True, strangers=x[3:200]
    )
    write_onnx(model, tmp_path)
    x[-1] = np.nan
    np.save(tmp_path / "new.npy", x[200:])

    def script(*arguments):
        command = [sys.executable, "run_onnx.py", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert len({*model.predict(x[200:])}) == 3
    for far, frame in (
        ([], model.details(x[200:])),
        (["--far", "0.1"], model.identify(x[200:], 0.1)),
    ):
        printed = script("new.npy", *far).stdout
        assert f"class\n{printed}" == as_csv(frame[["class"]])
        assert len([*csv.reader(io.StringIO(printed))]) == 100
    for mistake in (["absent.npy"], ["new.npy", "--far", "0.3"]):
        assert script(*mistake).stderr.splitlines()[-1].startswith("run_onnx.py: error: ")


@pytest.mark.parametrize("kind", ["table", "images", "backbone", "texts"])
def test_the_script_finds_the_blanks_that_the_model_finds(tmp_path, kind, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run_onnx, "HERE", tmp_path)
    given = paths = ["new.csv"]
    if kind == "table":
        birds().to_csv("d.csv", index=False)
        Path("new.csv").write_text(
            "wing_mm,mass g,habitat,eggs\n70,1200,field,2\n,,moon,\n,,field,\n"
        )
        data, given = {"source": "d.csv"}, Path("new.csv")
    elif kind == "texts":
        questions().to_csv("d.csv", index=False)
        Path("new.csv").write_text("question\n" + "my card is lost\n" * 100 + "???\nzebra walrus\n")
        data = {"source": "d.csv", "backbone": str(tiny_text_backbone(tmp_path / "b"))}
        given = Path("new.csv")
    else:
        data = {"source": str(faces(tmp_path / "f", shots=6))}
        data |= {"backbone": str(tiny_backbone(tmp_path / "b"))} if kind == "backbone" else {}
        given = paths = ["0.png", "1.png", "2.png"]
        pages = [Image.new("RGB", (30, 30), shade) for shade in ("white", "teal")]
        for path, image in zip(paths, [face(0, 9), *pages], strict=True):
            image.save(path)
    model = studied(tmp_path, data, ["raw"]).model("raw")
    if kind == "texts":
        encoder_of(model.description.intake.backbone).tokenizer.save_pretrained(tmp_path)
    spec, blank = input_of(model), blank_of(model)
    x = np.array(getattr(run_onnx, spec["kind"])(paths, spec), dtype=np.float32)
    found = run_onnx.content(paths, x, spec, blank) <= blank["content"]
    own = model.blank(model.reader.rows(given))
    assert found.tolist() == own.tolist() == [False] * (len(found) - 2) + [True, True]


def test_a_fine_tuned_text_model(tmp_path):
    questions().to_csv(tmp_path / "q.csv", index=False)
    questions(9, seed=1).to_csv(path := tmp_path / "new.csv", index=False)
    data = {"source": str(tmp_path / "q.csv"), "backbone": str(tiny_text_backbone(tmp_path / "b"))}
    study = {
        "data": data | {"text_prefix": "query: "},
        "methods": ["supcon"],
        "network": "backbone",
    }
    agrees(tmp_path, written(study, tmp_path), path, [path])
