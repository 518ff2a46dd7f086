"""Rows without labels, in each input type and in each way that they can be given."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drtstudy.data.class_names import are_words, in_words
from drtstudy.errors import InputError
from tests.own_data import birds, faces, questions, read, tiny_backbone, tiny_text_backbone
from tests.studies import plain, prepared


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def split_data(source, **options):
    study = plain({"data": {"source": source, **options}, "methods": ["raw"]})
    (found,) = prepared(study).split_datasets.values()
    return found


def emptied(frame, rows):
    return frame.assign(**{frame.columns[-1]: frame.iloc[:, -1].where(~rows)})


@pytest.mark.parametrize("way", ["empty labels", "file", "frame"])
@pytest.mark.parametrize("kind", ["table", "texts", "backbone"])
def test_unlabelled_rows_are_read_as_they_would_be_with_labels(kind, way):
    frame = birds() if kind == "table" else questions()
    options = {"backbone": str(tiny_text_backbone(Path("b")))} if kind == "backbone" else {}
    options["label"] = frame.columns[-1]
    frame.to_csv("all.csv", index=False)
    whole = read("all.csv", **options)
    rest = np.arange(len(frame)) >= 40
    (emptied(frame, rest) if way == "empty labels" else frame[~rest]).to_csv("d.csv", index=False)
    further = frame[rest].iloc[:, -2::-1]  # in another order, and without the label
    further.to_csv("more.csv", index=False)
    options["unlabelled"] = {"empty labels": None, "file": "more.csv", "frame": further}[way]
    data = split_data("d.csv", **options).data
    assert len(data.x) == 40
    if kind == "texts":
        assert data.unlabelled.x.tolist() == whole.x[40:].tolist()
    else:
        np.testing.assert_allclose(data.unlabelled.x, whole.x[40:], atol=1e-5)


@pytest.mark.parametrize("backbone", [False, True])
@pytest.mark.parametrize("place", ["f/unlabelled", "f/Unlabeled/deeper", "more"])
def test_images_come_in_a_folder_of_their_own(place, backbone):
    faces(Path("f"), people=4, shots=6)
    options = {"backbone": str(tiny_backbone(Path("b")))} if backbone else {}
    whole = read("f", **options)
    Path(place).parent.mkdir(exist_ok=True)
    shutil.move(sorted(Path("f").glob("[!U]*"))[-1], place)
    data = read("f", **options, unlabelled="more" if place == "more" else None)
    assert len(data.classes) == 3
    np.testing.assert_allclose(data.unlabelled.x, whole.x[18:], atol=1e-5)


def test_texts_come_in_a_folder_too_which_is_read_once():
    for number, name in enumerate(["a", "a", "b", "b", "unlabelled"]):
        Path("t", name).mkdir(parents=True, exist_ok=True)
        Path("t", name, f"{number}.txt").write_text(f"the text {number}")
    for given in (None, "t/unlabelled"):
        assert read("t", unlabelled=given).unlabelled.x.tolist() == [["the text 4"]]
    with pytest.raises(InputError, match=r"lies inside data\.source, where it counts as a class"):
        read("t", unlabelled="t/b")


X = np.random.default_rng(0).normal(size=(40, 3))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0, 1] * 15 + [np.nan] * 10),
        ["a", "b"] * 15 + [None] * 10,
        ["a", "b"] * 15 + [np.nan] * 10,
        ["a", "b"] * 15 + [""] * 10,
        pd.Series([0, 1] * 15 + [pd.NA] * 10, dtype="Int64"),
        pd.Categorical(["a", "b"] * 15 + [None] * 10),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_gap_among_the_labels_of_arrays_is_no_class(labels, form):
    data = split_data((form(X), labels)).data
    assert data.classes in (["0", "1"], ["a", "b"])
    np.testing.assert_array_equal(data.unlabelled.x, X[30:])


def test_minus_one_stays_a_class_and_a_note_says_so():
    study = plain({"data": {"source": (X, [0, 1] * 6 + [-1] * 28)}, "methods": ["raw"]})
    (facts,) = prepared(study).ledger.header.data.values()
    assert facts.classes == ["0", "1", "-1"]
    assert any("-1 counts as a class" in note for note in facts.notes)


def test_a_line_of_totals_does_not_stop_the_study_but_a_bad_second_file_does():
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(label=[*"xy"] * 20)
    Path("d.csv").write_text(frame.to_csv(index=False) + "1,2,3,\n4,twelve,5,\n")
    data = read("d.csv")
    assert data.unlabelled.x.tolist() == [[1, 2, 3]]
    assert "unreadable: 1. " in data.notes[-1]
    assert 'row 43, column "b"' in data.notes[-1]
    Path("more.csv").write_text("a,b,c\n1,2,3\n4,twelve,5\n")
    with pytest.raises(InputError, match=r'more\.csv: row 3, column "b"'):
        read("d.csv", unlabelled="more.csv")


def test_none_leaves_them_out_and_a_test_sets_own_never_come_in():
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(split=["train", "test"] * 20)
    frame.assign(label=[*"xxyy"] * 7 + [""] * 12).to_csv("d.csv", index=False)
    np.testing.assert_allclose(read("d.csv").unlabelled.x, X[28::2])
    assert read("d.csv", unlabelled="none").unlabelled is None


def test_beyond_the_limit_a_sample_is_drawn_and_a_note_says_so(monkeypatch):
    monkeypatch.setattr("drtstudy.inputs.unlabelled.MAX_UNLABELLED", 4)
    data = split_data((X, [0, 1] * 15 + [None] * 10)).data
    assert data.unlabelled_count == 4
    assert "Of 10 unlabelled rows, 4 are drawn at random." in data.notes


def test_a_second_file_must_name_the_groups_that_the_study_keeps_together():
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(patient=np.arange(40) // 2)
    frame.assign(label=[*"xxyy"] * 10).to_csv("d.csv", index=False)
    frame.drop(columns="patient").to_csv("more.csv", index=False)
    with pytest.raises(InputError, match=r"more\.csv lacks `patient`"):
        split_data("d.csv", unlabelled="more.csv")


@pytest.mark.parametrize(
    ("names", "worded"),
    [
        (["card_lost", "TopUp", "refund"], True),
        (["退款", "丢卡"], True),
        (["class_1", "class_2"], False),
        (["A", "B"], False),
        (["0", "1"], False),
    ],
)
def test_names_are_words_if_words_tell_them_apart(names, worded):
    assert are_words(names) == worded


def test_a_name_becomes_words_apart():
    assert list(map(in_words, ["card_lost", "PlayMusic", "a-b/c"])) == [
        "card lost",
        "Play Music",
        "a b c",
    ]


def test_a_loose_file_that_is_no_text_does_not_stop_a_study_of_texts(tmp_path):
    for name in ("a/1.txt", "a/2.txt", "b/1.txt", "b/2.txt", "unsorted.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"the words of {name}")
    (tmp_path / "index").write_bytes(b"\x01\x00\x02\x00\x00\x07\x03")
    data = read(tmp_path)
    assert data.unlabelled.items.tolist() == ["the words of unsorted.txt"]
    assert any("left out as unreadable: 1" in note for note in data.notes)
