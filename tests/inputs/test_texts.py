"""Texts from tables and folders, through TF-IDF and through a backbone."""

import random
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import yaml
from sklearn.feature_extraction.text import TfidfVectorizer

import drtstudy
from drtstudy.measures.stresses.text import DroppedWords, Typos
from drtstudy.study.cells import cells_of
from drtstudy.study.parse import read_study
from tests.own_data import birds, call, questions, read, tiny_text_backbone
from tests.studies import essence, plain, prepared, records_of, run

QUICK = plain({"methods": ["logistic", "raw"], "search": {"trials": 0}, "replicates": 1})
QUICK["preprocess"] = {"pca": "none"}


def modules(*names):
    paths = {"Transformer": "", "Pooling": "1_Pooling"}
    return [{"path": paths.get(n, n), "type": f"sentence_transformers.models.{n}"} for n in names]


@pytest.fixture
def table(tmp_path):
    questions().to_csv(tmp_path / "q.csv", index=False)
    return tmp_path / "q.csv"


@pytest.fixture
def folder(tmp_path):
    for row, (text, intent) in enumerate(questions().sort_values("intent", kind="stable").values):
        (tmp_path / "q" / intent).mkdir(parents=True, exist_ok=True)
        encoding = ("utf-8", "utf-8-sig", "utf-16")[row % 3]
        (tmp_path / "q" / intent / f"{row}.txt").write_text(text + "\r\n", encoding)
    return tmp_path / "q"


def test_a_table_a_folder_and_an_archive_hold_the_same_texts(table, folder, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", folder)
    for data in map(read, (table, folder, archive)):
        found = zip(data.x[:, 0], np.array(data.classes)[data.labels], strict=True)
        assert sorted(found) == sorted(map(tuple, questions().values))


def test_free_text_beside_other_columns_is_used_only_if_asked_for(tmp_path):
    birds().assign(remark=questions().question).to_csv(path := tmp_path / "b.csv", index=False)
    assert 'To learn from "remark" instead, name it as data.text.' in read(path).notes
    assert read(path, text="remark").x[:, 0].tolist() == questions().question.tolist()
    assert any("scores at chance" in note for note in read(path, keep=["remark"]).notes)
    questions().assign(answer=questions(seed=1).question).to_csv(path, index=False)
    with pytest.raises(drtstudy.InputError, match=r"all hold free text. Name one as data\.text"):
        read(path)


def test_tfidf_is_fitted_on_the_training_sample_alone(table, tmp_path):
    study = QUICK | {
        "data": str(table),
        "train_per_class": 2,
        "preprocess": {"scale": "none", "pca": "none"},
        "training": {"class_names": False},
    }
    model, texts = run(study, tmp_path / "out").model("raw"), questions().question
    peer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    expected = peer.fit(texts[model.training_rows]).transform(texts).toarray()
    np.testing.assert_allclose(model.transform(texts), expected, atol=1e-6)
    assert expected.shape[1] < len(peer.fit(texts).idf_)


def test_a_model_takes_texts_in_any_container(table, folder, tmp_path, monkeypatch):
    results = run(QUICK | {"data": str(table)}, tmp_path / "out")
    model, texts = results.model("logistic"), ["my card, is it lost?", "loan", "euro rate please"]
    frame = pd.DataFrame({"id": [7, 8, 9], "question": texts})
    frame.to_csv(tmp_path / "new.csv", index=False)
    frame[["question"]].to_csv(tmp_path / "column.csv", index=False)
    frame[["question"]].to_csv(tmp_path / "bare.csv", index=False, header=False)
    (tmp_path / "lines.txt").write_text("\n".join(texts) + "\n")
    files = [tmp_path / name for name in ("new.csv", "column.csv", "bare.csv", "lines.txt")]
    for given in (texts, np.array(texts), frame, frame.question, frame.to_dict("records"), *files):
        assert model.predict(given).tolist() == ["card", "loan", "rate"]
    assert model.predict(str(files[0])).tolist() == ["card", "loan", "rate"]
    with pytest.raises(drtstudy.InputError, match="there is no file or folder"):
        model.predict("absent.csv")
    monkeypatch.chdir(folder)  # which has a folder of that name
    assert model.predict("loan").tolist() == ["loan"]
    assert len(model.predict(folder)) == 60
    with pytest.raises(drtstudy.InputError, match="entry 1 is int, but the model takes texts"):
        model.predict([3, 4])
    pipeline = results.estimator("logistic").fit(*(questions()[c] for c in ("question", "intent")))
    assert pipeline.predict(texts).tolist() == ["card", "loan", "rate"]


@pytest.mark.parametrize(
    ("files", "prefix", "pool"),
    [
        ({}, "", lambda h: h.mean(dim=0)),
        (
            {
                "modules.json": modules("Transformer", "Pooling", "Normalize"),
                "1_Pooling/config.json": {"pooling_mode_cls_token": True},
            },
            "",
            lambda h: h[0] / h[0].norm(),
        ),
        (
            {
                "modules.json": modules("Transformer", "Pooling"),
                "1_Pooling/config.json": {
                    "pooling_mode": ["max", "lasttoken"],
                    "include_prompt": False,
                },
                "config_sentence_transformers.json": {
                    "prompts": {"q": "query: "},
                    "default_prompt_name": "q",
                },
            },
            "query: ",
            lambda h: torch.cat([h[3:].amax(dim=0), h[-1]]),
        ),
    ],
)
def test_a_backbone_pools_and_prefixes_its_own_way(table, tmp_path, files, prefix, pool):
    folder = tiny_text_backbone(tmp_path / "b", files=files)
    data = read(table, backbone=str(folder))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    for text, found in zip(data.items[:8], data.x, strict=False):
        hidden = model(**tokenizer(prefix + text, return_tensors="pt")).last_hidden_state[0]
        np.testing.assert_allclose(found, pool(hidden).detach(), atol=1e-5)


def test_the_prefix_of_e5_and_a_prefix_of_ones_own(table, tmp_path):
    folder = str(tiny_text_backbone(tmp_path / "e5-small-v2"))
    e5, own, none = (
        read(table, backbone=folder, text_prefix=p) for p in ("auto", "query: ", "none")
    )
    assert e5.fingerprint() == own.fingerprint() != none.fingerprint()
    assert not np.allclose(e5.x, none.x)


def test_a_module_that_would_be_skipped_is_refused(table, tmp_path):
    files = {"modules.json": modules("Transformer", "Pooling", "Dense")}
    with pytest.raises(drtstudy.InputError, match="it has a Dense module"):
        read(table, backbone=str(tiny_text_backbone(tmp_path / "b", files=files)))


def test_a_new_table_without_its_texts_is_refused(table, tmp_path):
    model = run(QUICK | {"data": str(table)}, tmp_path / "out").model("raw")
    for rows, message in (
        (questions()[["intent"]], "question"),
        (questions().assign(question=""), "all 60 texts are empty"),
    ):
        rows.to_csv(tmp_path / "new.csv", index=False)
        with pytest.raises(drtstudy.InputError, match=message):
            model.predict(tmp_path / "new.csv")


def test_empty_and_long_texts_are_counted(tmp_path):
    frame = questions()
    frame.loc[[3, 4], "question"], frame.loc[9, "question"] = "", "my card " * 8
    frame.to_csv(tmp_path / "q.csv", index=False)
    notes = read(tmp_path / "q.csv", backbone=str(tiny_text_backbone(tmp_path / "b"))).notes
    assert notes[-2:] == [
        "Empty texts, which all get the same features: 2.",
        "Texts of which the backbone reads only the first 16 tokens: 1.",
    ]


def test_typos_and_dropped_words_come_at_their_rate():
    text, words = "abcdefghij" * 300, " ".join(map(str, range(2000)))
    assert Typos().rewritten("a  b.", 0, random.Random(0)) == "a  b."
    slips = [Typos().rewritten("xy", 0.1, random.Random(seed)) != "xy" for seed in range(3000)]
    assert np.mean(slips) == pytest.approx(1 - 0.9**2, abs=0.02)
    assert abs(len(Typos().rewritten(text, 0.3, random.Random(0))) - len(text)) < 100
    few, many = (
        set(DroppedWords().rewritten(words, s, random.Random(0)).split()) for s in (0.1, 0.4)
    )
    assert many < few
    assert len(many) == pytest.approx(1200, abs=70)
    assert len(DroppedWords().rewritten(words, 1, random.Random(0)).split()) == 1


@pytest.mark.parametrize("backbone", [False, True])
def test_stresses_change_the_held_out_texts(table, tmp_path, backbone):
    questions(300).to_csv(table, index=False)
    data = {"source": str(table)} | (
        {"backbone": str(tiny_text_backbone(tmp_path))} if backbone else {}
    )
    stress = {"typos": [0, 0.9], "dropped_words": 1, "again": {"data": str(table)}}
    found = run(QUICK | {"data": data, "stress": stress}, tmp_path / "out").summary().iloc[0]
    assert found["test_typos/0"] == found.test_accuracy > found["test_typos/0.9"]
    assert found["test_dropped_words/1"] < found.test_accuracy <= found.test_again


def test_a_stress_must_suit_the_data(table):
    with pytest.raises(drtstudy.InputError, match="noise needs numbers, but it has texts"):
        prepared({"data": str(table), "stress": {"noise": 1}})
    with pytest.raises(drtstudy.InputError, match="typos changes texts, but it has none"):
        prepared({"data": "wine", "stress": {"typos": 0.1}})


def test_test_texts_change_no_search():
    def searched(test):
        data = {"source": questions(), "test": test, "text": "question"}
        study = QUICK | {"data": data, "search": {"trials": 2}, "stress": {"typos": 0.2}}
        return essence({k: r for k, r in records_of(study).items() if r.spec.phase == "search"})

    other = questions(30, seed=1)
    assert searched(other) == searched(other.assign(question=other.question + " quite new words"))


def test_init_takes_the_text_and_says_what_to_install(tmp_path, capsys):
    questions().assign(stars=np.arange(60) % 5).to_csv(tmp_path / "q.csv", index=False)
    status, out, _ = call(capsys, "init", tmp_path / "q.csv", "--out", tmp_path / "s.yaml")
    study = yaml.safe_load((tmp_path / "s.yaml").read_text(encoding="utf-8"))
    assert (status, study["data"]["text"], [*study["stress"]]) == (
        0,
        "question",
        ["typos", "dropped_words"],
    )
    assert "pip install 'drtstudy[pretrained]'" in out


def test_the_fine_tuning_that_init_suggests_searches_nothing(table, tmp_path, capsys):
    out = tmp_path / "s.yaml"
    call(capsys, "init", table, "--backbone", tiny_text_backbone(tmp_path / "b"), "--out", out)
    head, _, body = out.read_text(encoding="utf-8").partition("\n\n")
    suggested = head[head.index("# tuned:") :].replace("#", "").replace("\n", "")
    out.write_text(body.replace("methods:\n", f"methods:\n {suggested}\n"), encoding="utf-8")
    tuned = cells_of(read_study(out))[0]
    assert (tuned.fine_tunes, tuned.searched) == (True, [])
