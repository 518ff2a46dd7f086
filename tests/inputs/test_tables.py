import csv
import gzip
import re
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from drtstudy.errors import InputError
from drtstudy.inputs.tables import delimited
from drtstudy.models.fitting import fit_preprocessing
from drtstudy.settings.shared import PreprocessSettings
from tests.own_data import birds, read
from tests.studies import only, prepared

BIRDS = birds()
CLEAN = BIRDS.to_csv(index=False)


def written(folder, content, name="birds.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_is_birds(data):
    assert data.classes == ["wren", "NA", "mésange"]
    np.testing.assert_array_equal(data.labels, np.arange(60) % 3)
    np.testing.assert_array_equal(data.x[:, [0, 1, 3]], BIRDS[["wing_mm", "mass g", "eggs"]])
    assert data.intake.categorical == [2]
    np.testing.assert_array_equal(pd.factorize(data.x[:, 2])[0], pd.factorize(BIRDS.habitat)[0])


def thousands(pattern):
    return BIRDS.assign(**{"mass g": BIRDS["mass g"].map(pattern)})


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{name: CLEAN.encode(name) for name in ("utf-16-be", "utf-32")},
    "fenced": f"```csv\n{CLEAN}```\n",
    "NUL after text": CLEAN.replace("wren", "wren\0").encode("cp1252"),
    "DOS": CLEAN + "\x1a",
    "tabs": BIRDS.to_csv(index=False, sep="\t"),
    "pipes": BIRDS.to_csv(index=False, sep="|"),
    "decimal commas": BIRDS.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": BIRDS.to_csv(index=False, decimal=","),
    "sep line": "sep=;\n" + BIRDS.to_csv(index=False, sep=";"),
    "all quoted": BIRDS.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "thousands": thousands("{:,.2f}".format).to_csv(index=False),
    "german thousands": thousands(
        lambda v: f"{v:,.2f}".translate(str.maketrans(",.", ".,"))
    ).to_csv(index=False, sep=";", decimal=","),
    "titles": "Bird survey,,,,,\nSpring 2024\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n", 5),
    "total and remark": CLEAN + "Total,,,,213,\n\nSource: ringing station\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index": BIRDS.to_csv(),
    "R": BIRDS.to_csv(index_label=False, na_rep="NA"),
    "question marks": BIRDS.to_csv(index=False, na_rep="?"),
    "padded": re.sub(r",(?! wet)", ", ", CLEAN),
    "header twice": CLEAN.replace("\n131,", "\n" + CLEAN.partition("\n")[0] + "\n131,"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_saved_in_any_ordinary_way_gives_the_clean_files_data(tmp_path, way):
    assert_is_birds(read(written(tmp_path, SAVED[way]), label="species"))


def labelled(classes):
    rows = (f"{classes[row % len(classes)]},{row % 7}.5,{row % 5}\n" for row in range(60))
    return "label,size,eggs\n" + "".join(rows)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        *(("cp1252", name) for name in ("mésange", "forêt", "Müller", "Zoë", "España", "Tromsø")),
        *(("cp1252", name) for name in ("città", "cm³", "it’s", "€5")),
        ("cp1252", "Bøe"),
        ("cp1250", "kůň dítě řeka příliš žluťoučký"),
        ("cp1251", "синица воробей"),
        ("cp932", "東京 大阪"),
        ("cp932", "すずめ メジロ カラス ツバメ"),
        ("gb18030", "麻雀 种类"),
        ("cp949", "고양이 참새"),
    ],
)
def test_a_few_words_tell_the_code_page_and_a_note_names_it(tmp_path, page, names):
    classes = ["wren", *names.split()]
    data = read(written(tmp_path, labelled(classes).encode(page)))
    assert data.classes == classes
    assert re.search(rf"read as {page}\b.*data\.encoding", data.notes[0])


@pytest.mark.parametrize(("page", "name"), [("cp1250", "Kočka"), ("mac-roman", "mésange")])
def test_a_code_page_is_called_a_guess_and_the_setting_settles_it(tmp_path, page, name):
    path = written(tmp_path, labelled(["wren", name]).encode(page))
    assert re.search(r"guessed.*data\.encoding overrides", read(path).notes[0])
    assert read(path, encoding=page).classes == ["wren", name]
    with pytest.raises(InputError, match=r"is not utf-8 text\. Set data\.encoding"):
        read(path, encoding="utf-8")


def test_a_files_only_accent_may_be_its_last_byte(tmp_path):
    content = "size,label\n" + "1.5,tea\n2.5,milk\n" * 9000 + "3.5,café"
    assert read(written(tmp_path, content.encode("cp1252"))).classes == ["tea", "milk", "café"]


def test_backticks_in_a_cell_are_data(tmp_path):
    data = read(written(tmp_path, labelled(["```", "```python", '"a\n```\nb"'])))
    assert (len(data.x), data.classes) == (60, ["```", "```python", "a\n```\nb"])


@pytest.mark.parametrize("label", ["6", "last", None])
def test_without_a_header_columns_go_by_number_and_no_row_is_lost(tmp_path, label):
    frame = BIRDS if label else BIRDS.drop(columns="habitat")
    data = read(written(tmp_path, frame.to_csv(index=False, header=False)), label=label)
    assert (len(data.x), data.classes) == (60, ["wren", "NA", "mésange"])
    np.testing.assert_array_equal(data.x[:, 0], BIRDS.wing_mm)


def test_parquet_and_dataframes_give_the_same_data(tmp_path):
    typed = BIRDS.astype({"habitat": "category", "eggs": "Int8"}).set_axis(BIRDS.id * 3)
    typed.rename_axis(None).to_parquet(tmp_path / "birds.parquet")
    assert_is_birds(read(tmp_path / "birds.parquet"))
    x, y = BIRDS.drop(columns="species"), BIRDS.species
    for data in ({"source": typed, "label": "species"}, (x, y), {"X": x, "y": list(y)}):
        assert_is_birds(prepared(only("raw", data=data)).split_datasets["data"].data)


def test_a_column_of_vectors_is_precomputed_embeddings(tmp_path):
    z = np.random.default_rng(0).normal(size=(60, 5))
    pd.DataFrame({"vector": list(z), "label": BIRDS.species}).to_parquet(tmp_path / "z.parquet")
    np.testing.assert_array_equal(read(tmp_path / "z.parquet").x, z)


def test_a_workbook_with_a_cover_a_title_margins_and_numbers_as_text(tmp_path):
    with pd.ExcelWriter(tmp_path / "birds.xlsx") as writer:
        pd.DataFrame(["About this file"]).to_excel(writer, sheet_name="Read me", index=False)
        BIRDS.astype({"eggs": str}).to_excel(
            writer, sheet_name="Data", index=False, startrow=3, startcol=2
        )
        writer.sheets["Data"]["C1"] = "Bird survey"
        writer.sheets["Data"].merge_cells("C1:H1")
    data = read(tmp_path / "birds.xlsx", label="species")
    assert_is_birds(data)
    assert data.notes[:2] == ['Read the sheet "Data".', "Left out as a title: row 1."]


def test_two_tables_in_a_workbook_need_a_sheet_and_a_formula_needs_its_value(tmp_path):
    path = tmp_path / "birds.xlsx"
    with pd.ExcelWriter(path) as writer:
        birds(seed=1).to_excel(writer, sheet_name="2023", index=False)
        BIRDS.to_excel(writer, sheet_name="2024", index=False)
    with pytest.raises(InputError, match=r'"2023", "2024". Name one as data\.sheet'):
        read(path)
    assert_is_birds(read(path, sheet="2024"))
    book = openpyxl.load_workbook(path)
    book["2024"]["B7"] = "=B6+1"
    book.save(path)
    with pytest.raises(InputError, match="cell B7 holds a formula that was never calculated"):
        read(path, sheet="2024")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.partition("\n")[0], "has no rows of data|no column"),
        (CLEAN.replace("\n110,", "\n110,1,"), "row 11 has 7 cells, but the table has 6"),
        (CLEAN + '161,70,1200,"field,3,wren\n', "row 62 has a quotation mark"),
        (CLEAN + "161,7o.5,1200,field,3,wren\n", 'row 62, column "wing_mm" holds "7o.5"'),
        (CLEAN.replace("eggs", "wing_mm"), 'columns 2, 5 are all called "wing_mm"'),
        (CLEAN.replace("species", "specie"), 'Did you mean "specie"'),
        (gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
        (bytes(range(256)) * 9, "is not a table"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"PAR1 cut short", "not a readable Parquet file"),
        (bytes(5000), "is not a table"),
        ("".encode("utf-16"), "is empty"),
    ],
    ids=range(13),
)
def test_a_broken_table_is_refused_with_its_place_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"birds\.csv.*({message})"):
        read(written(tmp_path, content), label="species")


def test_an_ambiguous_number_names_the_setting_that_settles_it(tmp_path):
    path = written(
        tmp_path, "size;label\n" + "".join(f"1.{200 + 7 * i};c{i % 2}\n" for i in (3, 1, 2, 8))
    )
    with pytest.raises(InputError, match=r'row 2, column "size" holds "1.221".*data\.decimal'):
        read(path)
    assert [read(path, decimal=mark).x[0, 0] for mark in ("point", "comma")] == [1.221, 1221]


def test_ids_row_numbers_dates_and_free_text_are_no_features_unless_kept(tmp_path):
    rng = np.random.default_rng(0)
    extra = {
        "n": np.arange(60),
        "stacked": np.arange(60) % 25,
        "Index": rng.permutation(60) // 2,
        "ring": [f"R{number}" for number in rng.permutation(60)],
        "PatientID": rng.integers(1000, 1020, 60),
        "seen": pd.date_range("2024-01-01", periods=60),
    }
    path = written(tmp_path, BIRDS.assign(**extra).to_csv(index=False))
    data = read(path)
    assert_is_birds(data)
    assert all(f'"{name}"' in " ".join(data.notes) for name in ["id", *extra])
    chosen = read(path, keep=["n"], ignore=["mass g"], categorical=["eggs"]).intake.table.columns
    assert [(c.name, c.categorical) for c in chosen] == [
        ("wing_mm", False),
        ("habitat", True),
        ("eggs", True),
        ("n", False),
    ]


def test_categories_and_gaps_are_fitted_on_training_rows_alone(tmp_path):
    frame = BIRDS.copy()
    frame.loc[40:, ["habitat", "wing_mm"]] = "moor", 500.0
    x = read(written(tmp_path, frame.to_csv(index=False))).x
    stages = fit_preprocessing(x[:40], False, PreprocessSettings(scale="none"), [2])
    z = stages.transform(x).numpy()
    assert z.shape[1] == 3 + 3
    assert z[4, 0] == pytest.approx(BIRDS.wing_mm[:40].mean())
    np.testing.assert_array_equal(z[:, 3:].sum(axis=1), np.arange(60) < 40)


def test_a_test_file_or_a_split_column_gives_the_same_pools(tmp_path):
    train = written(tmp_path, BIRDS[:45].to_csv(index=False), "train.csv")
    test = written(tmp_path, BIRDS[45:].iloc[:, ::-1].to_csv(index=False, sep=";"), "test.csv")
    marked = BIRDS.assign(part=["Train"] * 45 + ["test"] * 15).iloc[np.r_[45:60, 0:45]]
    both = written(tmp_path, marked.to_csv(index=False))
    for data in (read(train, test=str(test)), read(both, split_column="part")):
        assert_is_birds(data)
        assert data.test_rows == 15
    written(tmp_path, BIRDS[45:].drop(columns="eggs").to_csv(index=False), "test.csv")
    with pytest.raises(InputError, match=r'test\.csv lacks the column "eggs"'):
        read(train, test=str(test))


def test_files_past_a_limit_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.filelist[0].file_size = 5 * 2**30  # as its directory announces it
    with pytest.raises(InputError, match="unpacks to more than 4 GiB"):
        read(tmp_path / "big.xlsx")
    with pytest.raises(InputError, match="200,001 columns; the limit is 200,000"):
        read(written(tmp_path, ("1," * 200_000 + "a\n") * 2))
    with pytest.raises(InputError, match="a line of more than 16 MiB"):
        read(written(tmp_path, gzip.compress(b"1," * 2**23, 1)))
    monkeypatch.setattr("drtstudy.inputs.tables.frames.MAX_CELLS", 99)
    pd.DataFrame({"z": [np.zeros(49)] * 2, "y": [0, 1]}).to_parquet(tmp_path / "z.parquet")
    with pytest.raises(InputError, match="more than 99 cells"):
        read(tmp_path / "z.parquet")
    monkeypatch.setattr(delimited, "MAX_TEXT_GIB", 1e-6)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(written(tmp_path, SAVED["gzip"]))


def test_a_long_table_is_never_held_as_python_objects(tmp_path, monkeypatch):
    monkeypatch.setattr("drtstudy.inputs.tables.layout.BLOCK_CELLS", 5000)
    monkeypatch.setattr(delimited, "MAX_LINE_MIB", 1)
    x = np.random.default_rng(0).normal(size=(20_000, 10)).round(4)
    path = written(tmp_path, pd.DataFrame(x).add_prefix("x").assign(y="a").to_csv(index=False))
    read(written(tmp_path, CLEAN, "imports.csv"))
    tracemalloc.start()
    try:
        data, peak = read(path, label="y"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(data.x, x)
    assert peak < 4 * x.nbytes  # a string for each cell would take eight times


def test_a_plain_split_column_holds_its_test_rows_out_or_is_warned_of(tmp_path):
    marked = BIRDS.assign(part=["train"] * 45 + ["test"] * 15)
    path = written(tmp_path, marked.to_csv(index=False))
    assert (read(path).test_rows, read(path, ignore=["part"]).test_rows) == (15, 0)
    data = read(written(tmp_path, marked.assign(other=marked.part).to_csv(index=False)))
    assert data.test_rows == 0
    assert any("trained on" in note and "data.split_column" in note for note in data.notes)
