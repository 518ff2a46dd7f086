"""A label is one class, which goes by its value, and a row keeps the place that it came from."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from drtstudy.errors import InputError
from drtstudy.inputs.examples import read_examples
from drtstudy.inputs.new_rows import RowReader
from drtstudy.settings.data import DataOptions
from tests.own_data import read
from tests.studies import only, prepared, run

X = np.random.default_rng(0).normal(size=(60, 2)).round(3)
FRAME = pd.DataFrame(X, columns=["a", "b"])
SEVERAL = "one class for each row, not several labels"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(source, **options):
    return only("raw", data={"source": source, **options}, train_per_class="all", replicates=1)


def saved(labels, name="t.csv"):
    FRAME.assign(label=(labels * 60)[:60]).to_csv(name, index=False)
    return name


@pytest.mark.parametrize(
    "labels",
    [
        ["['billing']", "['billing', 'urgent']"],
        ['["a","b"]', '["c","d"]'],
        ["['a' 'b']", "['c' 'd']"],
        ["{'a', 'b'}", "c"],
        ["[0, 1, 1]", "[1, 0, 0]"],
        ["[0. 1. 1.]", "[1. 0. 0.]"],
        ["[3]", "[3, 7]", "[7]"],
        ["billing", "urgent", "billing|urgent"],
        ["billing, urgent", "urgent, billing"],
    ],
    ids=str,
)
def test_several_labels_in_a_text_are_refused_unless_declared_a_class(labels):
    with pytest.raises(InputError, match=rf't\.csv: row \d, column "label" holds .*{SEVERAL}'):
        read(saved(labels))
    with pytest.raises(InputError, match=rf"test\.csv.*{SEVERAL}"):
        read(saved(["x", "y"]), test=saved(labels, "test.csv"))
    with pytest.raises(InputError, match=SEVERAL):
        prepared(study((X, (labels * 60)[:60])))
    assert read(saved(labels), test="t.csv", categorical=["label"]).classes == labels


@pytest.mark.parametrize(
    "labels",
    [
        ["Smith, John", "Smith, Ann", "Smith"],
        ["[0, 10]", "[10, 20]", "(20, 30]", "[30, 40)"],
        ["1", "5", "1,5"],
        ["tench, Tinca tinca", "cock", "hen, a, b"],
        ["[unknown]", "(other)", "Wang Li", "Li Wang"],
    ],
    ids=str,
)
def test_a_class_may_have_commas_and_brackets_in_its_name(labels):
    assert read(saved(labels)).classes == labels


@pytest.mark.parametrize("lists", [[[0, 1, 1], [1, 0, 0]], [["a"], ["a", "b"]], ["a", ["a", "b"]]])
def test_lists_of_labels_are_refused_in_any_container(lists):
    frame = FRAME.assign(labels=lists * 30)
    Path("t.jsonl").write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    sources = ("t.jsonl", frame, (X, lists * 30), (FRAME, frame.labels))
    for data in (*map(study, sources), study("t.jsonl", label="labels")):
        with pytest.raises(InputError, match=SEVERAL):
            prepared(data)


def test_a_list_of_one_label_is_that_label():
    FRAME.assign(labels=[["a"], ["b"], []] * 20).to_parquet("t.parquet")
    for data in (read("t.parquet"), read("t.parquet", label="labels", test="t.parquet")):
        assert (data.classes, len(data.x) - data.test_rows) == (["a", "b"], 40)


@pytest.mark.parametrize("form", ["%.18e", "%e", "%f", "%.1f", "%.3f", "%.2E"])
def test_whole_numbers_are_classes_however_they_are_spelled(form):
    x, y = np.random.default_rng(0).normal(size=(150, 2)), np.arange(150) % 25
    np.savetxt("t.csv", np.c_[x, y], ["%f", "%f", form], ",")
    data = read("t.csv")
    assert data.labels.tolist() == y.tolist()
    assert data.classes[3] == ("3.000" if form == "%.3f" else "3")  # which could be 3000
    np.savetxt("t.csv", np.c_[x, y + 0.1 * (y % 2)], ["%f", "%f", form], ",")
    with pytest.raises(InputError, match="holds continuous numbers"):
        read("t.csv", label="last")


def test_a_gap_that_numpy_wrote_is_no_class():
    np.savetxt("t.csv", np.c_[X, [0.5, 1, np.nan] * 20], delimiter=",")
    data = read("t.csv", label="last")
    assert (data.classes, len(data.x)) == (["0.5", "1"], 40)


def test_a_libsvm_files_label_is_its_first_column():
    y = np.arange(60) % 3
    dump_svmlight_file(X, y, "t.svm")
    for label in ("first", "1"):
        data = read("t.svm", label=label, test="t.svm")
        assert data.fingerprint() == read("t.svm", test="t.svm").fingerprint()
    reader = RowReader(data.shape, False, data.intake)
    rows, labels = read_examples(Path("t.svm"), reader, DataOptions())
    assert (rows.x.tolist(), labels.tolist()) == (X.tolist(), y.tolist())
    with pytest.raises(InputError, match="whose label comes first"):
        read("t.svm", label="last")
    np.savez("t.npz", X=X, y=y)
    with pytest.raises(InputError, match=r'no array "first", for data\.label\. It holds X, y'):
        read("t.npz", label="first")
    dump_svmlight_file(X, np.c_[y > 0, y < 2].astype(int), "t.svm", multilabel=True)
    with pytest.raises(InputError, match=rf"line 2 .*{SEVERAL}"):
        read("t.svm")


GAPPY = FRAME.assign(label=["x", None, "y", "y", "x"] * 12)


def assert_rows_are_the_users(results, frame, **data):
    found = results.predictions("raw")
    assert found.label.tolist() == frame.label[found.row].tolist()
    assert results.outcomes("raw").index.tolist() == found.row.tolist()
    model = results.model("raw", **data)
    trained = frame.loc[model.gallery.names]
    assert model.details(trained).nearest.tolist() == trained.index.tolist()


@pytest.mark.parametrize("index", [range(100, 160), [f"r{n}" for n in range(60)]], ids=["n", "r"])
def test_rows_go_by_a_frames_index(index):
    frame = GAPPY.set_axis(index)
    assert_rows_are_the_users(run(study(frame), "out"), frame, data=frame)


def test_a_continued_study_goes_by_a_frames_new_index():
    frame = GAPPY.set_axis(range(100, 160))
    run(study(GAPPY), "out")
    assert_rows_are_the_users(run(study(frame), "out"), frame, data=frame)


def test_rows_of_a_file_go_by_the_position_that_pandas_gives_them():
    text = GAPPY.assign(part=["test", "train", "train"] * 20).to_csv(index=False)
    Path("t.csv").write_text("Birds\n" + text.replace("train\n", "train\n\n,,,\n", 3))
    assert_rows_are_the_users(run(study("t.csv"), "out"), pd.read_csv("t.csv", skiprows=1))


def test_rows_of_a_test_file_go_by_their_position_in_it():
    GAPPY[:40].to_csv("train.csv", index=False)
    GAPPY[40:].to_excel("test.xlsx", index=False, startrow=2)
    results = run(study("train.csv", test="test.xlsx"), "out")
    assert results.predictions("raw").row.tolist() == [n for n in range(20) if n % 5 != 1]
    names = read("train.csv", test="test.xlsx").names
    assert names[[0, 1, 32, 33]].tolist() == [0, 2, "test:0", "test:2"]
