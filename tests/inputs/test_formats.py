"""The formats in which the field shares data, each against the arrays that were written."""

import bz2
import gzip
import json
import lzma
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from sklearn.datasets import dump_svmlight_file

from drtstudy.errors import InputError
from drtstudy.inputs.new_rows import RowReader
from tests.own_data import read

RNG = np.random.default_rng(0)
Y = np.arange(30) % 3
X = RNG.normal(size=(30, 5)).round(3) * (RNG.random((30, 5)) < 0.7)
IMAGES = RNG.integers(256, size=(30, 6, 5), dtype=np.uint8)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_holds(data, x, y=Y):
    np.testing.assert_array_equal(data.x, x.reshape(len(x), -1))
    assert [data.classes[label] for label in data.labels] == [str(label) for label in y]


def new_rows(data, path):
    return RowReader(data.shape, False, data.intake).read(path)


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_libsvm_lines_give_their_numbers(tmp_path, zero_based, pack):
    dump_svmlight_file(X, Y, "plain", zero_based=zero_based, comment="made here")
    (tmp_path / "train.txt").write_bytes(pack((tmp_path / "plain").read_bytes()))
    inner = X * [0, 1, 1, 1, 0]  # which shows neither where the indices start nor where they end
    dump_svmlight_file(inner, Y, "test.t", zero_based=zero_based)
    data = read("train.txt", test="test.t")
    assert_holds(data, np.r_[X, inner], np.r_[Y, Y])
    np.testing.assert_array_equal(new_rows(data, "test.t").x, inner)


def test_libsvm_names_a_bad_line_and_counts_unknown_features(tmp_path):
    (tmp_path / "a.svm").write_text("+1 1:2 2:3\n-1 2:1\n+1 1:4\n")
    (tmp_path / "b.svm").write_text("0 1:2 9:3\n")
    assert "indices 1 to 2: 1 of 2." in new_rows(read("a.svm"), "b.svm").notes[0]
    (tmp_path / "b.svm").write_text("0 0:2 1:3\n")
    with pytest.raises(InputError, match="counts its features from 1"):
        new_rows(read("a.svm"), "b.svm")
    (tmp_path / "a.svm").write_text("+1 1:2 2:3\n-1 2:x\n+1 1:4\n")
    with pytest.raises(InputError, match="line 2 is not in LIBSVM's form"):
        read("a.svm")
    (tmp_path / "a.svm").write_text("1 1:2 2000000000:3\n" * 9)
    with pytest.raises(InputError, match="more than 32 GiB"):
        read("a.svm")


def idx(array):
    head = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return head + array.astype(np.uint8).tobytes()


@pytest.mark.parametrize(("mark", "end", "pack"), [("-", ".gz", gzip.compress), (".", "", bytes)])
def test_idx_files_are_read_as_a_folder_or_one_by_one(tmp_path, mark, end, pack):
    for part, rows in (("train", slice(20)), ("t10k", slice(20, None))):
        for kind, array in (("images", IMAGES[rows]), ("labels", Y[rows])):
            name = f"{part}-{kind}{mark}idx{array.ndim}-ubyte{end}"
            (tmp_path / name).write_bytes(pack(idx(array)))
    train, test = (f"{part}-images{mark}idx3-ubyte{end}" for part in ("train", "t10k"))
    for data in (read(tmp_path), read(train, test=test)):
        assert_holds(data, IMAGES)
        assert (data.shape, data.test_rows) == ((1, 6, 5), 10)
    np.testing.assert_array_equal(new_rows(data, test).x, data.x[20:])
    (tmp_path / train).write_bytes(pack(idx(IMAGES)[:-1]))
    with pytest.raises(InputError, match="not a whole IDX file"):
        read(tmp_path)


def test_arff_keeps_its_nominal_columns(tmp_path):
    rows = [f"{a},{1 + n % 2},{y}" for n, (a, y) in enumerate(zip(X[:, 0], Y, strict=True))]
    head = "% a remark\n@RELATION r\n@attribute 'a b' real\n@attribute c {1,2}\n"
    text = head + "@attribute class {0,1,2}\n@data\n" + "\n".join(rows)
    (tmp_path / "t.arff").write_text(text)
    data = read("t.arff")
    assert (data.intake.names, data.intake.categorical) == (["a b", "c"], [1])
    np.testing.assert_array_equal(data.x[:, 0], X[:, 0])
    (tmp_path / "t.arff").write_text(text + "\n1,7%s,0")
    with pytest.raises(InputError, match=r"t\.arff is not a readable ARFF file.*line 37"):
        read("t.arff")


def test_json_hdf5_arrow_and_safetensors(tmp_path):
    records = [{"v": x.tolist(), "label": int(y)} for x, y in zip(X, Y, strict=True)]
    (tmp_path / "t.json").write_text(json.dumps(records, indent=1))
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    pd.DataFrame(records).to_feather("t.feather")
    safetensors.numpy.save_file({"embeddings": X, "labels": Y}, "t.safetensors")
    with h5py.File("t.h5", "w") as file:
        file.update({"train/data": X[:20], "train/target": Y[:20]})
        file.update({"test/data": X[20:], "test/target": Y[20:]})
    for suffix in ("json", "jsonl", "feather", "safetensors", "h5"):
        assert_holds(read(f"t.{suffix}"), X)
    assert read("t.h5").test_rows == 10


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (lambda path: path.write_bytes(gzip.compress(pickle.dumps(X))), "a Python pickle"),
        (lambda path: torch.save(torch.ones(2), path), "a PyTorch file"),
        (lambda path: pd.DataFrame({"a": Y}).to_stata(path, version=117), "a Stata file"),
        (lambda path: path.write_text("<!DOCTYPE html>\n<p>a, b</p>"), "HTML"),
    ],
)
def test_any_other_format_is_refused_by_its_name(tmp_path, save, name):
    save(tmp_path / "batch.bin")
    with pytest.raises(InputError, match=name):
        read("batch.bin")
