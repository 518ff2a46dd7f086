"""Separators and quotation marks count only where the file's writer meant them."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drtstudy.errors import InputError
from drtstudy.inputs.examples import read_examples
from drtstudy.inputs.new_rows import RowReader
from drtstudy.settings.data import DataOptions
from tests.own_data import questions, read


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, lines):
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def with_texts(texts):
    frame = questions(90)
    frame.loc[list(texts), "question"] = list(texts.values())
    return frame


def assert_holds(data, frame):
    assert data.x[:, 0].tolist() == frame.question.tolist()
    assert [data.classes[label] for label in data.labels] == frame.intent.tolist()


def reader_of(data):
    return RowReader(data.shape, False, data.intake)


def text_reader(**how):
    questions().to_csv("q.csv", index=False, **how)
    return reader_of(read("q.csv"))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mark", "\t|")
@pytest.mark.parametrize(
    "texts",
    [
        {10: '"Best card I ever had', 30: 'my screen is 15"'},
        {0: '"Best card I ever had', 1: 'my screen is 15"'},
        {10: '"Best card I ever had'},
        {3: '"Lost" is my card', 4: '"all of it in quotes"', 89: 'say ""hi"" to "me'},
    ],
    ids=range(4),
)
def test_quotation_marks_in_a_plain_file_are_text(texts, mark, order):
    frame = with_texts(texts).iloc[:, ::order]
    lines = [mark.join(row) for row in [frame.columns, *frame.to_numpy()]]
    assert_holds(read(written("t.tsv", lines)), frame)
    assert_holds(read(written("t.txt", ["Some questions", *lines, 'From "us"'])), frame)
    assert_holds(read(written("t.tsv", lines[1:]), text="first" if order > 0 else "last"), frame)
    lines = [f"q{row}{mark}{text}" for row, text in enumerate(frame.question)]
    found = text_reader().rows(written("new.tsv", [f"id{mark}question", *lines]))
    assert found[:, 0].tolist() == frame.question.tolist()


def test_an_unquoted_csv_file_loses_no_row_either():
    frame = with_texts({10: '"Best card I ever had', 30: 'my screen is 15"'})
    assert_holds(read(written("t.csv", map(",".join, [frame.columns, *frame.to_numpy()]))), frame)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mark", "\t,")
@pytest.mark.parametrize(
    "texts",
    [
        {10: '"Best card I ever had', 30: 'my screen is 15"'},
        {5: "two lines\nof one text"},
        {5: "a tab\tand, then\na line"},
        {5: "a line\nand, then\ta tab"},
        {5: 'a\tb, c\nd\te, "f"\ng'},
    ],
    ids=range(5),
)
def test_a_file_that_was_really_quoted_is_unquoted(texts, mark, order):
    frame = with_texts(texts).iloc[:, ::order]
    for how in ({}, {"quoting": csv.QUOTE_ALL}, {"lineterminator": "\r\n", "encoding": "utf-16"}):
        frame.to_csv("t.txt", sep=mark, index=False, **how)
        assert_holds(read("t.txt"), frame)


@pytest.mark.parametrize("name", ["new.csv", "new.tsv"])
@pytest.mark.parametrize("header", [[], ["question"]])
@pytest.mark.parametrize(
    "texts",
    [
        ["lost my card", "euro rate please", "repay the loan"],
        ["order 17 late", "order 3 lost", "card 5 blocked"],
        ["lost it; help", "rate; euro please", "a | b; c"],
        ["#lost my card", "#1 euro rate", "question of a loan"],
    ],
    ids=range(4),
)
def test_one_column_of_texts_is_not_split(name, header, texts):
    assert text_reader().rows(written(name, header + texts))[:, 0].tolist() == texts


def test_a_separator_is_still_found_where_the_file_shows_it():
    texts = ["lost, my card", "euro rate, please", "repay, the loan"]
    for name, lines in (("a.tsv", texts), ("a.csv", ["n;question", *(f"1;{t}" for t in texts)])):
        assert text_reader().rows(written(name, lines))[:, 0].tolist() == texts
    x = np.random.default_rng(0).normal(size=(30, 3))
    np.savetxt("t.csv", np.c_[x, np.arange(30) % 3])
    np.testing.assert_array_equal(read("t.csv").x, x)
    with pytest.raises(InputError, match='no column "3"'):
        read(written("t.csv", ["lost my card", "euro rate please", "repay the loan"]), label="3")


@pytest.mark.parametrize("name", ["q.txt", "q.train"])
@pytest.mark.parametrize("form", ["__label__{1} {0}", "{0} __label__{1}"])
def test_fasttext_lines_are_labelled_texts(name, form):
    frame = with_texts({0: "card", 1: '"euro, dollar;\tfee'})
    lines = [form.format(*row) for row in frame.to_numpy()]
    data = read(written(name, [*lines, "a text without a label"]), test=written("q.test", lines))
    assert_holds(data, pd.concat([frame, frame]))
    for reader in (reader_of(data), text_reader()):
        assert reader.rows(Path(written(name, lines)))[:, 0].tolist() == frame.question.tolist()
        assert read_examples(Path(name), reader, DataOptions())[1].tolist() == [*frame.intent]
    with pytest.raises(InputError, match=r"row 92, .*not several labels"):
        read(written(name, [*lines, "", "__label__card __label__rate both of them"]))


def test_a_csv_file_that_kept_fasttexts_prefix_is_a_table():
    frame = questions().iloc[:, ::-1].assign(intent=lambda f: "__label__" + f.intent)
    frame.to_csv("t.csv", index=False, header=False)
    assert_holds(read("t.csv"), frame)


@pytest.mark.parametrize(
    "cells",
    [[[1], [1, 2], []], [[1, 2], [3, 4], [5, 7]], [{"a": [1]}, {"b": "c"}, None], ["\ud83d"] * 3],
    ids=["uneven", "even", "objects", "half an emoji"],
)
def test_a_column_that_is_not_used_is_not_judged(cells):
    x = np.random.default_rng(0).normal(size=60)
    frame = questions().assign(a=x, extra=pd.Series(cells * 20, dtype=object))
    written("t.jsonl", map(json.dumps, frame.to_dict("records")))
    data = read("t.jsonl", test="t.jsonl", ignore=["extra"])
    np.testing.assert_array_equal(data.x[:, 0], np.r_[x, x])
    np.testing.assert_array_equal(reader_of(data).rows("t.jsonl"), x[:, None])
    assert_holds(read("t.jsonl", text="question"), frame)


def test_a_formula_without_a_value_matters_only_in_a_column_that_is_used():
    x = np.random.default_rng(0).normal(size=60).round(3)
    frame = pd.DataFrame({"a": x, "twice": "=2*A2", "label": ["x", "y"] * 30})
    frame.to_excel("t.xlsx", index=False)
    np.testing.assert_array_equal(read("t.xlsx", ignore=["twice"]).x[:, 0], x)
    with pytest.raises(InputError, match="cell B2 holds a formula that was never calculated"):
        read("t.xlsx")


def test_remarks_above_one_column_and_a_tab_in_it_add_no_text():
    lines = ["# Exported on Monday", "question", "lost\tmy card", "euro rate", "a loan"]
    assert text_reader().rows(written("new.csv", lines))[:, 0].tolist() == lines[2:]
    with pytest.raises(InputError, match=r"new\.txt is empty"):
        text_reader().rows(written("new.txt", []))


def test_a_file_that_is_named_as_json_is_judged_as_json():
    lines = [json.dumps(record) for record in questions().to_dict("records")]
    assert_holds(read(written("t.jsonl", ["```json", *lines, "```"])), questions())
    with pytest.raises(InputError, match="line 1 is not JSON"):
        read(written("t.jsonl", ["// exported on Monday", *lines]))
    with pytest.raises(InputError, match="has no rows of data"):
        read(written("t.csv", ["question,intent"]))


def test_a_short_vector_among_the_features_is_still_refused():
    records = [{"z": [row, 0.5][: 1 + (row > 0)], "label": row % 2} for row in range(9)]
    with pytest.raises(InputError, match=r'row 1, column "z" holds a list of 1 .*data\.ignore'):
        read(written("t.jsonl", map(json.dumps, records)))
