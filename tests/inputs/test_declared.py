"""What a source declares wins over a guess, and a value counts, not its spelling or order."""

import numpy as np
import pandas as pd
import pytest

from drtstudy.data.checks import giveaway_notes
from drtstudy.errors import InputError
from drtstudy.inputs.new_rows import RowReader
from drtstudy.serving import ServedModel
from tests.own_data import read
from tests.studies import only, prepared, run

RNG = np.random.default_rng(0)
Y = np.arange(60) % 2
X = RNG.normal(size=(60, 4)).round(3) + 9 * Y[:, None] * [1, -1, 0, 2]
FRAME = pd.DataFrame(X).add_prefix("f")


def study(data):
    return only("raw", data=data, train_per_class="all", replicates=1)


def loaded(source, **options):
    (found,) = prepared(study({"source": source, **options})).split_datasets.values()
    return found.data


def exported(source, folder):
    return run(study({"source": source}), folder / "study").model("raw", data=source)


def kinds(data):
    return {column.name: column.categorical for column in data.intake.table.columns}


def through_csv(frame, folder, **options):
    frame.to_csv(folder / "t.csv", index=False)
    return read(folder / "t.csv", **options)


@pytest.mark.parametrize(
    ("trained", "given"),
    [([1, 2, 3, 4], [0, 1, 2, 3, 4]), ([2, 0, 1], [0, 1, 2]), ([0, 1, 2, 3], [3, 1, 0, 2])],
)
def test_columns_with_numbers_for_names_go_by_name(trained, given):
    frame = pd.DataFrame(RNG.normal(size=(60, 5)))
    data = loaded((frame[trained], Y))
    found = RowReader(data.shape, False, data.intake).rows(frame[given])
    np.testing.assert_array_equal(found, frame[trained])


def test_default_names_count_when_the_label_is_among_them():
    frame = pd.DataFrame(np.c_[Y, X])
    data = loaded(frame, label="0")
    found = RowReader(data.shape, False, data.intake).rows(frame[[4, 2, 3, 1]])
    np.testing.assert_array_equal(found, X)
    assert "pandas calls 0" in loaded(frame, label="1").notes[0]


@pytest.mark.parametrize("rows", [X, FRAME], ids=["array", "frame"])
@pytest.mark.parametrize(
    "y",
    [
        Y > 0,
        (Y > 0).astype(object),
        Y.astype(str),
        np.array(["1.0", "007"])[Y],
        Y + 0.5,
        np.float32(Y + 0.1),
        pd.Categorical(Y + 3),
    ],
    ids=["bool", "objects", "digits", "spelled", "floats", "float32", "categorical"],
)
def test_labels_come_back_in_their_own_type(rows, y, tmp_path):
    found = exported((rows, y), tmp_path).predict(rows)
    assert (found == np.asarray(y)).all()
    assert type(found.tolist()[0]) is type(np.asarray(y).tolist()[0])


@pytest.mark.parametrize("stored", [None, "parquet", "feather"])
def test_declared_categories_and_text_are_not_numbers(stored, tmp_path):
    codes = RNG.choice([3, 10, 200], 60)
    source = FRAME.assign(ward=pd.Categorical(codes), zip=codes.astype(str), n=codes, label=Y > 0)
    if stored:
        getattr(source, f"to_{stored}")(source := str(tmp_path / f"t.{stored}"))
    data = loaded(source)
    assert [name for name, categorical in kinds(data).items() if categorical] == ["ward", "zip"]
    assert data.intake.label_type == "bool"


def test_text_that_nobody_chose_stays_numbers():
    assert not any(kinds(loaded(FRAME.assign(n=Y % 7 + 1, label=Y).astype(str))).values())
    gaps = FRAME.assign(n=["?", *map(str, RNG.integers(20, size=59))], label=Y)
    assert not kinds(loaded(gaps))["n"]


def test_the_order_of_the_rows_decides_no_columns_role(tmp_path):
    income = 900 + np.sort(RNG.choice(8000, 60, replace=False))
    frame = FRAME.assign(income=income, line=np.delete(np.arange(64), [3, 9, 30, 41]), label=Y)
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        assert list(kinds(through_csv(rows, tmp_path)))[4:] == ["income"]


@pytest.mark.parametrize(
    ("name", "first", "is_date"),
    [
        ("date", 45475, True),
        ("Visit Date", 45475.25, True),
        ("dob", 19840101, True),
        ("created_at", 1_700_000_000, True),
        ("price", 45475, False),
        ("sales_to_date", 45475, False),
    ],
)
def test_dates_that_are_written_as_numbers_are_dates(name, first, is_date, tmp_path):
    frame = FRAME.assign(**{name: first + RNG.integers(25, size=60)}, label=Y)
    data = through_csv(frame, tmp_path)
    assert (f'Columns left out (dates): "{name}".' in data.notes) == is_date
    assert kinds(through_csv(frame, tmp_path, keep=[name]))[name] is False


@pytest.mark.parametrize("fenced", [False, True])
def test_a_cell_of_backticks_is_data(fenced, tmp_path):
    rows = "label,a\n```py,1\n```,\nx,2\n```py,3\n```,4\nx,5\n"
    (tmp_path / "t.csv").write_text(f"```csv\n{rows}```\n" if fenced else rows)
    data = read(tmp_path / "t.csv", keep=["a"])
    assert (data.classes, len(data.x)) == (["```py", "```", "x"], 6)


def test_a_guessed_code_page_is_named_and_can_be_overridden(tmp_path):
    text = FRAME.assign(label=np.array(["Kočka", "Pes"])[Y]).to_csv(index=False)
    (tmp_path / "t.csv").write_bytes(text.encode("cp1250"))
    assert "It was read as cp125" in read(tmp_path / "t.csv").notes[0]
    assert read(tmp_path / "t.csv", encoding="cp1250").classes == ["Kočka", "Pes"]


@pytest.mark.parametrize(("wrong", "warned"), [(0, True), (6, True), (60, False)])
def test_a_column_that_nearly_equals_the_label_gives_it_away(wrong, warned, tmp_path):
    y = np.arange(300) % 2
    paid = np.where(y ^ (np.arange(300) < wrong), "yes", "no")
    data = through_csv(pd.DataFrame({"a": RNG.normal(size=300), "paid": paid, "y": y}), tmp_path)
    assert ('away: "paid"' in "".join(giveaway_notes(data))) == warned


@pytest.mark.system
def test_a_served_category_that_pandas_may_have_emptied_is_refused(tmp_path):
    from mlflow.exceptions import MlflowException
    from mlflow.pyfunc import scoring_server

    frame = FRAME.assign(region=RNG.choice(["NA", "EU"], 60))
    model = exported((frame, Y), tmp_path)
    served = ServedModel(model)
    np.testing.assert_array_equal(served.predict(frame.to_dict("records")), model.transform(frame))
    frame.to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(MlflowException, match=r'its category "NA"\. Send JSON'):
        served.predict(scoring_server.parse_csv_input(tmp_path / "new.csv"))


def test_a_test_set_of_only_unknown_classes_is_refused():
    names = np.array(["a", "b"])[Y]
    with pytest.raises(InputError, match=r'It has "a\.", "b\.", and training has "a", "b"'):
        loaded((X, names), test=(X + 1, np.char.add(names, ".")))
