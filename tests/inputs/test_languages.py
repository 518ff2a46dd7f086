"""Texts in other scripts than a backbone's own, and in scripts without spaces."""

import random

import numpy as np
import pandas as pd
import pytest

import drtstudy
from drtstudy.inputs.backbones.languages import ENGLISH, MULTILINGUAL, suggested_backbone
from drtstudy.measures.stresses.text import DroppedWords
from tests.own_data import call, questions, read, tiny_text_backbone
from tests.studies import only, prepared, run

QUICK = only("raw", splits=1, replicates=1, search={"trials": 0}, train_per_class="all")
WORDS = {  # of two topics, and of neither
    "Thai": ("บัตร หาย ขโมย อายัด", "เงินกู้ ดอกเบี้ย ผ่อน ยืม", "ฉัน ช่วย หน่อย ครับ อยาก ทำไม"),
    "Chinese": ("银行卡 丢失 被盗 冻结", "贷款 利息 还款 借钱", "我的 请问 怎么 可以 今天 谢谢"),
    "Khmer": ("កាត បាត់ លួច បិទ", "កម្ចី ការប្រាក់ សង ខ្ចី", "ខ្ញុំ សូម ជួយ ចង់ ថ្ងៃនេះ អរគុណ"),
}


def unspaced(language, rows=60):
    rng, (*topics, fillers) = np.random.default_rng(0), map(str.split, WORDS[language])
    words = ([*rng.choice(topics[row % 2], 4), *rng.choice(fillers, 2)] for row in range(rows))
    texts = ["".join(rng.permutation(own)) for own in words]
    return pd.DataFrame({"question": texts, "intent": ["card", "loan"] * (rows // 2)})


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    return str(tiny_text_backbone(tmp_path_factory.mktemp("english")))


def study_of(frame, **data):
    return QUICK | {"data": {"source": frame, "text": "question"} | data}


@pytest.mark.parametrize("language", WORDS)
def test_a_backbone_that_cannot_read_the_texts_is_refused(english, language):
    frame = unspaced(language)
    with pytest.raises(drtstudy.InputError, match="cannot read 60 of 60 texts") as refusal:
        prepared(study_of(frame, backbone=english))
    for part in ("[UNK]", frame.question[0], MULTILINGUAL):
        assert part in str(refusal.value)


@pytest.mark.parametrize("other", ["my card บัตรของฉันหาย", "😀😀"])
def test_a_mixed_file_is_refused_but_not_for_a_stray_text(english, other):
    frame = questions(120)
    frame.loc[7, "question"], frame.loc[8, "question"] = other, "my card 😀😀😀😀"
    assert prepared(study_of(frame, backbone=english)).split_datasets
    frame.loc[20:28, "question"] = other
    with pytest.raises(drtstudy.InputError, match=r"10 of 120 texts\. In text 8,") as refusal:
        prepared(study_of(frame, backbone=english))
    assert f'of "{other.split()[-1]}".' in str(refusal.value)


def test_the_data_of_a_stored_study_still_opens(english, tmp_path):
    unspaced("Thai").to_csv(tmp_path / "thai.csv", index=False)
    assert len(read(tmp_path / "thai.csv", text="question", backbone=english).x) == 60


@pytest.mark.parametrize("language", WORDS)
def test_tfidf_reads_a_script_without_spaces(tmp_path, language):
    unspaced(language).to_csv(tmp_path / "q.csv", index=False)
    model = run(study_of(str(tmp_path / "q.csv")), tmp_path / "out").model("raw")
    topics = [words.replace(" ", "") for words in WORDS[language][:2]]
    assert model.predict(topics).tolist() == ["card", "loan"]


@pytest.mark.parametrize("language", WORDS)
def test_words_are_dropped_from_a_script_without_spaces(language):
    text = "".join(unspaced(language).question)
    left = DroppedWords().rewritten(text, 0.4, random.Random(0))
    assert (len(left) / len(text), " " in left) == (pytest.approx(0.6, abs=0.08), False)


def test_no_english_model_is_suggested_for_another_script():
    for texts in (unspaced("Thai").question, ["Я потерял карту", *questions(30).question]):
        assert suggested_backbone(np.array(texts)) == MULTILINGUAL
    assert suggested_backbone(np.array(questions().question)).startswith(f"{ENGLISH} for English")


@pytest.mark.parametrize("language", WORDS)
def test_init_finds_texts_without_spaces_and_suggests_no_english_model(tmp_path, capsys, language):
    unspaced(language).to_csv(tmp_path / "q.csv", index=False)
    status, out, _ = call(capsys, "init", tmp_path / "q.csv", "--out", tmp_path / "s.yaml")
    assert (status, MULTILINGUAL in out, ENGLISH in out) == (0, True, False)


def test_new_texts_that_the_backbone_cannot_read_are_refused(english, tmp_path):
    questions().to_csv(tmp_path / "q.csv", index=False)
    model = run(study_of(str(tmp_path / "q.csv"), backbone=english), tmp_path / "out").model("raw")
    with pytest.raises(drtstudy.InputError, match=r"cannot read 1 of 2 texts\. In text 2,"):
        model.predict(["my card", "บัตรหาย"])
    notes = model.reader.read(["my card"] * 150 + ["บัตรหาย"]).notes
    assert notes == ["Texts that the backbone cannot read, by their number: 151."]
