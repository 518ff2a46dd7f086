import base64
import html
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import confusion_matrix

import drtstudy
from drtstudy import plots
from drtstudy.ledger.examples import read_examples
from drtstudy.reporting.writing import report_for_a_frame
from drtstudy.workflows.examples import keep_examples
from drtstudy.workflows.stored_data import stored_split_dataset
from tests.labelling import study_of, trees
from tests.own_data import faces, questions, tiny_backbone
from tests.studies import only, run


def image_of(shown):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(shown["png"])))) * (16 / 255)


def test_mistakes_and_confusions_agree_with_the_predictions(tmp_path):
    results = run(study_of(trees(apart=1.5), train_per_class=5, replicates=3), tmp_path)
    given = pd.concat(results.predictions("lda", number) for number in range(3))
    wrong = (given["label"] != given["predicted"]).groupby(given["row"]).mean()
    found = results.mistakes()
    assert found["wrong"].to_dict() == wrong[wrong > 0].to_dict()
    assert (found["label"] != found["predicted"]).all()
    shares = 100 * confusion_matrix(given["label"], given["predicted"], normalize="true")
    drawn = plots.confusion(results).collections[0].get_array().filled(0).reshape(3, 3)
    np.testing.assert_allclose(drawn, shares)


def test_the_kept_images_are_the_models_own_mistakes_and_the_attacks_own_changes(tmp_path):
    study = only("lda", stress={"attack": {"size": 0.5, "rows": 20}}, replicates=1)
    results = run(study, tmp_path)
    ledger = results.view.ledger
    split_data = stored_split_dataset(ledger, "digits")
    assert keep_examples(ledger, {"digits": split_data}, wanted=True)
    assert not keep_examples(ledger, {"digits": split_data}, wanted=True)
    examples = read_examples(ledger)["digits"]
    model = results.model("lda")
    x = split_data.data.x
    assert (len(examples["mistakes"]), len(examples["attacked"]) > 1) == (12, True)
    for pair in examples["mistakes"]:
        row, nearest = (int(pair[side]["name"].split()[1]) for side in ("row", "beside"))
        answer = model.details(x[[row]]).iloc[0]
        assert (str(answer["class"]), answer["nearest"]) == (pair["answer"], nearest)
        assert pair["answer"] != pair["row"]["label"]
        np.testing.assert_allclose(image_of(pair["row"]).ravel(), x[row], atol=0.04)
    length = 0.5 * ledger.header.data["digits"].neighbour["l2"]
    for pair in examples["attacked"]:
        change = np.linalg.norm(image_of(pair["beside"]) - image_of(pair["row"]))
        assert 0 < change < length + 0.3
        assert pair["answer"] != pair["row"]["label"]


def test_a_report_shows_wrong_texts_as_text_unless_it_is_told_or_sent_away(tmp_path):
    frame = questions(90).set_axis(["text", "kind"], axis=1)
    frame["text"] += " <b>secret</b>"
    frame.loc[::4, "kind"] = frame["kind"][0]
    study = study_of(frame, methods=["nearest_mean"])
    results = run(study, tmp_path, report=True)
    page = (tmp_path / "report.html").read_text()
    worst = frame["text"][results.mistakes().index[0]]
    assert (html.escape(worst) in page, "<b>" in page) == (True, False)
    assert "shows rows of your data" in page
    assert b"secret" in report_for_a_frame(results.view.ledger, with_examples=True)
    sent = report_for_a_frame(results.view.ledger, with_examples=False)
    assert (b"secret" in sent, b"Confusions" in sent) == (False, True)

    run(study_of(frame, methods=["nearest_mean"], data={"in_report": False}), tmp_path, report=True)
    files = (path for path in tmp_path.rglob("*") if path.is_file() and "models" not in path.parts)
    assert not [path for path in files if b"secret" in path.read_bytes()]


def test_a_study_without_test_scores_has_no_confusion_to_plot(tmp_path):
    results = run(study_of(trees(), replicates=0), tmp_path)
    with pytest.raises(drtstudy.plots.NothingToPlot):
        plots.confusion(results)


def test_through_a_backbone_it_shows_the_files_and_an_attack_on_their_pixels(tmp_path):
    folder = faces(tmp_path / "faces", shots=6)
    for name in ("0.png", "1.png", "2.png", "3.png"):
        (folder / "p0" / name).rename(folder / "p1" / f"stray-{name}")
    data = {"source": str(folder), "backbone": str(tiny_backbone(tmp_path / "backbone"))}
    stress = {"attack": {"size": 8, "of": "pixels", "rows": 3}}
    data |= {"duplicates": "independent", "test_fraction": 0.5}
    study = only("nearest_mean", data=data, stress=stress, replicates=1, train_per_class="all")
    results = run(study, tmp_path / "out")
    ledger = results.view.ledger
    keep_examples(ledger, {"faces": stored_split_dataset(ledger, "faces")}, wanted=True)
    examples = read_examples(ledger)["faces"]
    assert {pair["row"]["name"] for pair in examples["mistakes"]} == set(results.mistakes().index)
    first = examples["mistakes"][0]["row"]
    original = np.asarray(Image.open(folder / first["name"]).convert("RGB"))
    np.testing.assert_allclose(image_of(first) * 255 / 16, original)
    before, after = (image_of(examples["attacked"][0][side]) for side in ("row", "beside"))
    assert before.shape == after.shape
    assert (before != after).any()
