"""New data is read as the study's was, and row for row."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from drtstudy.data.schema import InputSchema
from drtstudy.errors import InputError
from drtstudy.inputs.new_rows import RowReader
from drtstudy.models.fitting import fit_preprocessing
from drtstudy.models.stages.encode import known_levels
from drtstudy.settings.shared import PreprocessSettings
from tests.own_data import read

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "q": ["good", "average", "None"] * 10,
        "a": RNG.normal(size=30).round(2),
        "b": RNG.normal(size=30).round(2),
        "label": ["x", "y"] * 15,
    }
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def studied(frame=FRAME, sep=",", **options):
    frame.to_csv("old.csv", index=False, sep=sep)
    data = read("old.csv", **options)
    return data, RowReader(data.shape, False, InputSchema.from_json(data.intake.to_json()))


def new(text):
    with open("new.csv", "w") as file:  # noqa: PTH123
        file.write(text)
    return "new.csv"


def test_the_studys_decimal_mark_settles_what_a_new_file_does_not():
    frame = FRAME.assign(a=["3.686", "1.250"] * 15, b=[1, 5, 3] * 10)
    data, reader = studied(frame, "\t", decimal="comma")
    np.testing.assert_array_equal(reader.read("old.csv").x, data.x)
    own = reader.read(new("q,a,b\ngood,3.686,0.5\n"))
    assert own.x[0, 1] == 3.686
    assert "decimal points" in own.notes[0]
    data, reader = studied(frame.assign(b=["0,5", "2"] * 15), ";")
    assert reader.read(new("q;a;b\ngood;3.686;2\n")).x[0, 1] == 3686
    stored = data.intake.to_json()
    del stored["table"]["decimal"]
    assert InputSchema.from_json(stored).table.decimal == "auto"
    with pytest.raises(InputError, match=r"Set data\.decimal"):
        studied()[1].read("new.csv")


@pytest.mark.parametrize(
    ("text", "a"),
    [
        ("q,a,b\n,,\ngood,1,2\n,,\n\ngood,3,4\n,,\n", [np.nan, 1, np.nan, 3]),
        ("q,a,b\ngood,1,2\ngood,2,2\ngood,3,4\naverage,4,1\n", [1, 2, 3, 4]),
        ("q,a,b\ngood,1,2\nvery good,,\n", [1, np.nan]),
        ("good,,\ngood,1,2\ngood,2,2\ngood,3,4\n", [np.nan, 1, 2, 3]),
        ("New birds,,\n,,\nq,a,b\ngood,1,2\ngood,2,2\n,,\n\nSource: us\n", [1, 2]),
    ],
)
def test_every_row_of_a_new_file_is_kept_and_padding_is_not(text, a):
    np.testing.assert_array_equal(studied()[1].read(new(text)).x[:, 1], a)


@pytest.mark.parametrize(
    ("row", "message"), [("good,high,low", ', column "a" holds "high"'), ("good", " has 1 cell,")]
)
def test_a_bad_row_is_refused(row, message):
    with pytest.raises(InputError, match=rf"new\.csv: row 2{message}"):
        studied()[1].read(new(f"q,a,b\n{row}\ngood,1,2\ngood,3,4\n"))


def test_an_empty_row_of_a_sheet_is_kept_and_python_is_told(caplog):
    FRAME[:3].reindex([0, 9, 2]).to_excel("new.xlsx", index=False, startrow=2)
    assert len(studied()[1].rows("new.xlsx")) == 3
    assert "new.xlsx: Kept as data, though it looks like an empty row: row 5." in caplog.text


def test_one_colour_image_is_one_sample():
    reader = RowReader([3, 8, 8], False, InputSchema(images=True))
    image = RNG.integers(0, 255, (40, 30, 3), dtype=np.uint8)
    np.save("one.npy", image)
    for given in (image, image.tolist(), image[None], "one.npy"):
        np.testing.assert_array_equal(reader.read(given).x, reader.read([image]).x)
    assert len(reader.read(np.stack([image[..., 0]] * 5)).x) == 5
    with pytest.raises(InputError, match="one colour image or three grey ones"):
        reader.read(image.transpose(2, 0, 1))


def test_unknown_categories_are_counted_and_numbers_find_their_category():
    frame = FRAME.assign(z=["01", "02", "1.50"] * 10, w=["7", "07"] * 15)
    data, reader = studied(frame, categorical=["z", "w"])
    stages = fit_preprocessing(data.x, False, PreprocessSettings(), data.intake.categorical)
    reader = dataclasses.replace(reader, levels=known_levels(stages))
    found = reader.read(pd.read_csv("old.csv"))
    np.testing.assert_array_equal(found.x[:, 3], data.x[:, 3])
    for part in ('"q" in 10 of 30 rows', 'its category "None"', '7 could be "07", "7"'):
        assert part in " ".join(found.remarks)
    found = reader.read(pd.read_csv("old.csv", dtype=str, keep_default_na=False))
    np.testing.assert_array_equal(found.x, data.x)
    assert not found.notes


@pytest.mark.parametrize("gap", ["", "#N/A"])
def test_gaps_are_counted_and_a_wholly_empty_column_is_refused(gap):
    _, reader = studied(FRAME.assign(rare=[1.5, 2.5, *[np.nan] * 28]))
    lines = ["q,a,b,rare", *[f"good,{gap},{n}.5," for n in range(20)]]
    (note,) = reader.read(new("\n".join(lines[:4]))).notes
    assert note == 'Missing values, filled with the training mean: 3 in "a", 3 in "rare".'
    with pytest.raises(InputError, match='column "a" is empty in all 20 rows'):
        reader.read(new("\n".join(lines)))


def test_gaps_in_arrays_are_counted_too():
    reader, x = RowReader((2,), False, InputSchema()), np.array([[1, np.nan]] * 20)
    assert '19 in "2"' in reader.read(x[1:]).notes[0]
    with pytest.raises(InputError, match='column "2" is empty'):
        reader.read(x)


@pytest.mark.parametrize("options", [{}, {"label": "label"}])
def test_a_header_whose_names_are_also_values_is_still_the_header(options):
    cells = np.random.default_rng(0).choice(["c0", "c1"], (40, 4))
    frame = pd.DataFrame(cells, columns=["c1", "c2", "c3", "c4"])
    _, reader = studied(frame.assign(label=["a", "b"] * 20), **options)
    assert reader.intake.names == list(frame)
    assert len(reader.read(new(frame.to_csv(index=False))).x) == 40
    mostly_names = frame.assign(c2="c2", c3="c3")
    assert len(reader.read(new(mostly_names.to_csv(index=False))).x) == 40
