"""Frames that speak Arrow go by their columns' names, and by what their schema declares."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from drtstudy.errors import InputError
from drtstudy.inputs.examples import read_examples
from drtstudy.inputs.new_rows import RowReader
from drtstudy.settings.data import DataOptions
from tests.own_data import birds, face, faces, questions, read
from tests.studies import only, prepared

BIRDS = birds()
Y = np.arange(12) % 3
NAMES = ["cat", "dog", "emu"]


class OnlyAStream:
    """Of a library that drtstudy has never heard of."""

    def __init__(self, frame):
        self.table = pa.table(frame)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


every_library = pytest.mark.parametrize(
    "library", [pl.from_pandas, pa.table, pa.record_batch, OnlyAStream]
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(source, **options):
    study = only("raw", data={"source": source, **options}, train_per_class="all")
    (found,) = prepared(study).split_datasets.values()
    return found.data


def reader_of(data):
    return RowReader(data.shape, False, data.intake)


def classes_of(data):
    return [data.classes[label] for label in data.labels]


@every_library
def test_any_frame_is_read_by_name_as_a_source_and_as_new_rows(library):
    expected, features = loaded(BIRDS), BIRDS.drop(columns="species")
    for source in (library(BIRDS), (library(features), pl.Series(BIRDS.species))):
        data = loaded(source)
        assert data.fingerprint() == expected.fingerprint()
        assert data.intake.names == expected.intake.names
    np.testing.assert_array_equal(reader_of(data).rows(library(BIRDS.iloc[:, ::-1])), expected.x)
    with pytest.raises(InputError, match='lacks the column "eggs"'):
        reader_of(data).rows(library(BIRDS.drop(columns="eggs")))
    assert len(reader_of(data).rows(library(BIRDS[:0]))) == 0


def test_polars_types_count_and_survive_rows_without_a_label():
    frame = pl.from_pandas(BIRDS).with_columns(
        pl.col("eggs").cast(pl.String).cast(pl.Categorical),
        pl.col("habitat").cast(pl.Enum(sorted({*BIRDS.habitat}))),
        species=pl.Series([None, *np.arange(59) % 3], dtype=pl.Int16),
        tags=pl.Series([["a"], ["b", "c"]] * 30),
        place=pl.struct("habitat", "species"),
    )
    data = loaded(frame, ignore=["tags", "place"])
    assert (len(data.x), data.intake.categorical, data.intake.label_type) == (59, [2, 3], "int16")
    with pytest.raises(InputError, match=r"Call its collect\(\) first"):
        reader_of(data).rows(frame.lazy())


@every_library
def test_models_of_texts_and_of_arrays_take_any_frame(library):
    asked = questions().assign(reply=questions(seed=1).question)
    reader, expected = reader_of(loaded(library(asked), text="question")), asked.question.tolist()
    for given in (library(asked.iloc[:, ::-1]), pl.Series(expected), pa.chunked_array([expected])):
        assert reader.rows(given)[:, 0].tolist() == expected
    numbers = BIRDS[["wing_mm", "eggs"]]
    reader = reader_of(loaded((numbers.to_numpy(), BIRDS.species)))
    np.testing.assert_array_equal(reader.rows(library(numbers)), numbers)


def png(person, shot):
    face(person, shot).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def pictures(paths=False):
    cells = [
        {"bytes": png(y, row // 3), "path": f"{row}.png" if paths else None}
        for row, y in enumerate(Y)
    ]
    return pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()}))


def shared(path, features, **columns):
    """As `datasets` writes a Parquet file."""
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns).replace_schema_metadata(about), path)
    return path


def class_label(names=NAMES):
    return {"_type": "ClassLabel", "names": names}


def test_embedded_images_and_named_classes_in_training_testing_and_predicting(tmp_path):
    features = {"img": {"_type": "Image"}, "animal": class_label()}
    others = {"boxes": [{"area": [1.5] * y} for y in Y], "shop": ["a", "b"] * 6}
    shared("train.parquet", features, img=pictures(True), animal=[-1, *Y[1:]], **others)
    features["animal"] = class_label(NAMES[::-1])
    shared("test.parquet", features, animal=2 - Y, img=pictures(True))
    shared("new.parquet", features, animal=[-1] * 12, img=pictures())
    from_files = read(faces(tmp_path / "faces"))
    pixels = from_files.x.reshape(3, 4, -1).swapaxes(0, 1).reshape(12, -1)

    data = read("train.parquet", test="test.parquet")
    np.testing.assert_array_equal(data.x, np.r_[pixels[1:], pixels])
    assert classes_of(data) == [NAMES[y] for y in np.r_[Y[1:], Y]]
    assert (data.shape, data.names[0]) == ((1, 20, 16), "1.png")
    frame = pd.read_parquet("new.parquet")
    for given in ("new.parquet", frame, frame.img, pl.read_parquet("new.parquet")):
        for model in (data, from_files):
            np.testing.assert_array_equal(reader_of(model).rows(given), pixels)
    _, labels = read_examples(tmp_path / "test.parquet", reader_of(from_files), DataOptions())
    assert labels.tolist() == [NAMES[y] for y in Y]
    with pytest.raises(InputError, match=r"new\.parquet: .* no row has one"):
        read("train.parquet", test="new.parquet")


def test_an_image_may_be_a_path_and_a_damaged_one_is_named_by_its_row(tmp_path):
    cells = pictures().to_pylist()
    (tmp_path / "first.png").write_bytes(cells[0]["bytes"])
    whole = read(shared("t.parquet", {}, image=cells, label=Y))
    cells[0] = {"bytes": None, "path": "first.png"}
    assert read(shared("t.parquet", {}, image=cells, label=Y)).fingerprint() == whole.fingerprint()
    for cell, problem in (({"bytes": png(0, 0)[:90]}, "is not a readable image"), (None, "holds")):
        cells[4] = cell
        with pytest.raises(InputError, match=rf't\.parquet: row 5, column "image" {problem}'):
            read(shared("t.parquet", {}, image=cells, label=Y))


def test_audio_is_not_taken_for_images():
    text = questions(12).question
    shared("t.parquet", {"sound": {"_type": "Audio"}}, sound=pictures(), said=text, label=Y)
    with pytest.raises(InputError, match=r'"sound" holds struct<Audio.*data\.ignore'):
        read("t.parquet")
    assert read("t.parquet", text="said").x[:, 0].tolist() == text.tolist()


@pytest.mark.parametrize(
    ("names", "classes", "kind"),
    [
        (["0", "1", "2"], ["0", "1", "2"], "int64"),
        (["crane", "emu", "crane"], ["crane (0)", "emu", "crane (2)"], "str"),
        (["1", "2", "3"], ["1", "2", "3"], "str"),
    ],
)
def test_declared_classes_stay_apart_and_declared_arrays_are_features(names, classes, kind):
    x = np.random.default_rng(0).normal(size=(12, 2, 3))
    features = {"label": class_label(names), "ward": class_label(["east", "west"])}
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(x)
    for grid in (x.tolist(), tensor):
        data = read(shared("t.parquet", features, grid=grid, ward=[0, 1] * 6, label=Y))
        assert (data.classes, data.intake.label_type) == (classes, kind)
        assert data.intake.categorical == [6]
        np.testing.assert_array_equal(data.x[:, :6], x.reshape(12, 6))
    with pytest.raises(InputError, match="a number that none of its 2 names has"):
        read(shared("t.parquet", features, ward=Y, label=Y))
