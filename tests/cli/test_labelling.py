import io
from unittest import mock

import pandas as pd
import pytest

from tests.labelling import labelled_only, study_of, trees
from tests.own_data import call, faces
from tests.studies import run


@pytest.fixture
def model(tmp_path):
    return run(study_of(trees()), tmp_path / "out").model_folder("lda")


def test_predict_writes_its_answers_beside_the_users_own_cells(model, tmp_path, capsys):
    frame = trees(12).assign(id=[f"00{n}" for n in range(12)], **{"class": "=1+1"})
    frame.to_csv(data := tmp_path / "new.csv", index=False)
    out = tmp_path / "answers.csv"
    assert call(capsys, "predict", model, data, "--out", out, "--keep", "id,a,class")[0] == 0
    written, given = (pd.read_csv(path, dtype=str) for path in (out, data))
    assert list(written) == ["id", "a", "class", "predicted_class"]
    assert written[["id", "a"]].equals(given[["id", "a"]])
    assert set(written["class"]) == {"'=1+1"}
    assert (
        written["predicted_class"].tolist() == call(capsys, "predict", model, data)[1].split()[1:]
    )
    assert call(capsys, "predict", model, data, "--out", data)[0] == 2
    assert 'Did you mean "id"' in call(capsys, "predict", model, data, "--keep", "idd")[2]


def test_predict_fills_only_the_empty_labels(model, tmp_path, capsys):
    truth = trees(12, apart=9)
    frame = labelled_only(truth, [0, 1]).assign(
        kind=lambda own: own["kind"].mask(own.id == "t0", "elm")
    )
    frame.to_csv(data := tmp_path / "new.csv", index=False)
    filled = pd.read_csv(io.StringIO(call(capsys, "predict", model, data, "--fill")[1]))
    assert list(filled) == [*frame, "confidence"]
    assert filled["kind"].tolist() == ["elm", *truth["kind"][1:]]
    assert filled["confidence"].isna().equals(frame["kind"].notna())


@pytest.mark.system
@pytest.mark.parametrize("images", [False, True])
def test_rounds_of_suggest_label_and_fit_go_on_in_one_folder(tmp_path, capsys, monkeypatch, images):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("drtstudy.workflows.run.BackgroundReport", lambda folder: None)
    monkeypatch.setattr("drtstudy.workflows.run.start_mirror", mock.MagicMock())
    if images:
        for path in list(faces(tmp_path / "data", shots=40).glob("*/*")):
            path.rename(tmp_path / "data" / f"{path.parent.name}-{path.name}")
        data = ["data", "--labels", "labels", "--set", "data.duplicates=independent"]
    else:
        trees().drop(columns="kind").to_csv("data.csv", index=False)
        data = ["data.csv", "--labels", "labels", "--label", "label"]
    for number in (1, 2):
        out = f"labels/{number}.csv"
        model = ["--model", "model"] * (number > 1)
        assert call(capsys, "suggest", *data, "--count", 24, *model)[0] == 0
        sheet = pd.read_csv(out)
        truth = (
            sheet["file"].str[:2] if images else sheet["id"].map(trees().set_index("id")["kind"])
        )
        sheet.assign(label=truth).to_csv(out, index=False)
        status, said, errors = call(capsys, "fit", *data, "--budget", 0.01, "--in-process")
        assert status == 0, errors
    (folder,) = tmp_path.glob("runs/*")
    assert "version 2 of the labels, with 24 added" in said
    assert "Refitted on 48 rows" in said
    assert (folder / "versions" / "1" / "model" / "model.json").is_file()
    forgetful = call(capsys, "suggest", data[0], *data[3:], "--model", folder, "--count", 5)
    assert "pass those as --labels" in forgetful[2]
    assert "model already exists" in call(capsys, "fit", *data, "--budget", 0.01)[2]
