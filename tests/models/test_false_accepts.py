"""The rate at which `identify` and `verify` let strangers in, and blank samples."""

from itertools import product

import numpy as np
import pytest
from PIL import Image
from scipy.stats import beta

import drtstudy
from drtstudy.models.thresholds import Impostors, threshold_for
from tests.models.small import classes_of_rows, studied
from tests.own_data import birds, call, face, faces, questions, tiny_backbone, tiny_text_backbone


def independent(distances):
    count = len(distances)
    return Impostors(distances, np.full(count, 1 / count), count, count, f"{count} classes")


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    data = {"source": classes_of_rows(100, 6, seed=0), "split_by": "class"}
    methods = ["raw", "pca"]
    return studied(
        tmp_path_factory.mktemp("unseen"), data, methods, dim=10, preprocess={"scale": "none"}
    )


@pytest.mark.parametrize(("cases", "far"), [(6, 0.05), (30, 0.01), (59, 0.05)])
def test_the_mean_rate_holds_for_a_law_whose_rates_are_known(cases, far):
    samples = 3 * np.random.default_rng(1).weibull(7, size=(4000, cases))
    found = [threshold_for(far, independent(sample), None, "") for sample in samples]
    rates = -np.expm1(-((np.array([each.distance for each in found]) / 3) ** 7))
    assert 0.75 * far < rates.mean() < 1.1 * far
    assert np.mean(rates > found[0].highest_far) < 0.04


def test_the_stated_bound_is_that_of_an_order_statistic():
    found = threshold_for(0.05, independent(np.arange(1.0, 100)), None, "")
    assert (found.distance, found.highest_far) == (5, pytest.approx(beta.ppf(0.975, 5, 95)))


@pytest.mark.parametrize("enrolled", [3, 10, 100])
@pytest.mark.parametrize("method", ["raw", "pca"])
def test_the_rates_hold_where_people_are_more_alike_than_the_studys(unseen, method, enrolled):
    model, strangers = unseen.model(method), classes_of_rows(400, 1, seed=1, apart=0.6)[0]
    found = []
    for seed in range(2, 12):
        x, y = classes_of_rows(enrolled, 2, seed, apart=0.6)
        door = model.enrol(x[::2], y[::2] + 1000, replace=True)
        named = door.identify(x[1::2], 0.05)["class"] == y[1::2] + 1000
        let_in = door.identify(strangers, 0.05)["class"].notna()
        confused = door.verify(strangers[1:], strangers[:-1], 0.05).same
        found.append([let_in.mean(), confused.mean(), named.mean()])
    let_in, confused, named = np.mean(found, axis=0)
    assert max(let_in, confused) < 0.065
    assert named > 0.9


def test_many_rows_of_few_classes_are_too_few_strangers(tmp_path):
    data = {"source": classes_of_rows(12, 60, seed=0), "split_by": "class"}
    model = studied(tmp_path, data, ["pca"], dim=10).model("pca")
    x, y = classes_of_rows(12, 2, seed=1)
    with pytest.raises(drtstudy.InputError, match=r"only 2 held-out classes.*Enrol more classes"):
        model.identify(x, 0.05)
    with pytest.raises(drtstudy.InputError, match="only pairs of 2 held-out classes"):
        model.verify(x, x, 0.05)
    door = model.enrol(x[::2], y[::2] + 100)
    assert door.identify(x[1::2], 0.05)["class"].tolist() == [*range(100, 112)]
    with pytest.raises(drtstudy.InputError, match=r"are enough for 0\.008"):
        door.identify(x, 0.001)


def test_classes_that_were_trained_on_are_no_strangers_when_enrolled_again(tmp_path):
    x, y = classes_of_rows(12, 10, seed=0)
    model = studied(tmp_path, {"source": (x, y)}, {"lda": {}}).model("lda")
    with pytest.raises(drtstudy.InputError, match="no strangers"):
        model.enrol(x, y, replace=True).identify(x)


def test_a_row_without_values_is_turned_away_even_at_a_lax_rate(tmp_path, caplog):
    birds(150).to_csv(tmp_path / "b.csv", index=False)
    model = studied(tmp_path, {"source": str(tmp_path / "b.csv")}, {"raw": {}}).model("raw")
    door = model.enrol([], [], strangers=birds(30, seed=1).assign(wing_mm=200))
    rows = birds(20)[:4].astype(object)
    rows.loc[1:, ["wing_mm", "mass g", "eggs"]] = None
    rows.loc[1:, "habitat"] = ["", "moon", "field"]
    assert door.identify(rows, 0.5)["class"].notna().tolist() == [True, False, False, False]
    assert "blank, or nearly so: 3 of 4" in caplog.text
    for far in (None, 0.5):
        assert door.verify(rows, rows, far).same.tolist() == [True, False, False, False]
    assert door.details(rows)["class"].notna().all()


def test_a_wide_row_of_one_number_is_blank(tmp_path):
    x, y = classes_of_rows(12, 5, seed=0, width=100)
    model = studied(tmp_path, {"source": (x, y)}, {"raw": {}}).model("raw")
    rows = np.stack([x[0], np.zeros(100), np.full(100, 0.1), np.full(100, np.nan)])
    assert model.identify(rows, 0.5)["class"].tolist() == [0, None, None, None]


@pytest.mark.parametrize("kind", ["pixels", "hog", "backbone"])
def test_a_plain_page_of_any_shade_is_turned_away(tmp_path, kind):
    data = {"source": str(faces(tmp_path / "f", people=8, shots=10))}
    backbone = kind == "backbone"
    data |= {"backbone": str(tiny_backbone(tmp_path / "b"))} if backbone else {"image_size": 20}
    preprocess = {"features": "hog" if kind == "hog" else "none", "pca": "none"}
    model = studied(tmp_path, data, {"raw": {"preprocess": preprocess}}).model("raw")
    scanned = np.random.default_rng(0).integers(118, 123, (20, 16), dtype=np.uint8)
    pages = [Image.new("RGB", (30, 40), shade) for shade in ("white", "black", "#777", "teal")]
    images = [face(1, 0), *pages, Image.fromarray(scanned)]
    assert model.identify(iter(images), 0.9)["class"].tolist() == ["p1", *[None] * 5]
    assert model.verify(images, images).same.tolist() == [True, *[False] * 5]


@pytest.mark.parametrize("kind", ["tfidf", "components", "backbone"])
def test_a_text_without_a_known_word_is_turned_away(tmp_path, kind):
    questions().to_csv(tmp_path / "q.csv", index=False)
    data = {"source": str(tmp_path / "q.csv")}
    data |= {"backbone": str(tiny_text_backbone(tmp_path / "b"))} if kind == "backbone" else {}
    preprocess = {"pca": 5 if kind == "components" else "none"}
    model = studied(tmp_path, data, {"raw": {"preprocess": preprocess}}).model("raw")
    texts = ["my card is lost", "", " \t", "???", "zebra giraffe walrus", "ภาษาไทย"]
    texts += texts[:1] * 200  # a backbone refuses more than a stray few that it cannot read
    assert model.verify(texts, texts).same.tolist()[:6] == [True, *[False] * 5]


@pytest.mark.system
def test_the_commands_say_how_far_the_rate_may_be_off(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = {"source": str(faces(tmp_path / "f", people=30)), "split_by": "class"}
    studied(tmp_path, data, ["pca"], dim=10).model("pca").save("model")
    Image.new("L", (16, 20), 120).save("page.png")
    _, out, errors = call(capsys, "predict", "model", "page.png", "--far", 0.05)
    assert out == "file,class\npage.png,\n"
    assert "is set on 6 held-out classes" in errors
    assert f"may be as high as {drtstudy.load_model('model').highest_far():.2g}" in errors
    _, out, errors = call(capsys, "verify", "model", "page.png", "page.png", "--far", 0.05)
    assert out.startswith("different")
    assert "pairs of 6 held-out classes" in errors


def test_given_strangers_count_by_their_folders(tmp_path):
    data = {"source": str(faces(tmp_path / "f", people=3, shots=6))}
    model = studied(tmp_path, data, {"lda": {}}).model("lda")
    for person, shot in product(range(50, 53), range(10)):
        (folder := tmp_path / "others" / str(person)).mkdir(parents=True, exist_ok=True)
        face(person, shot).save(folder / f"{shot}.png")
    with pytest.raises(drtstudy.InputError, match="only 3 given strangers"):
        model.enrol([], [], strangers=tmp_path / "others").identify(face(0, 0))
