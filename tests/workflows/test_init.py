import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import drtstudy
from drtstudy.datasets.downloads import cache_folder
from drtstudy.settings.forms import Choices
from drtstudy.study.parse import read_study
from tests.own_data import birds, call, faces
from tests.studies import prepared


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def initialised(capsys, frame, *arguments):
    frame.to_csv("birds.csv", index=False)
    status, said, errors = call(capsys, "init", "birds.csv", *arguments)
    assert status == 0, errors
    return read_study("study.yaml"), said


@pytest.mark.long
def test_init_then_run_is_enough(capsys):
    study, said = initialised(capsys, birds(), "--label", "species")
    assert "Read 60 rows of 4 features" in said
    assert 'Columns left out (an id): "id"' in said
    assert '"NA" (20)' in said
    raw = study.datasets[0].methods[0]
    assert raw.label == "raw"
    assert isinstance(raw.space["evaluate.k"], Choices)
    smaller = ("splits=1", "replicates=1", "search.trials=1", "training.steps=5")
    assert call(capsys, "run", "--in-process", *(f"--set={s}" for s in smaller))[0] == 0
    summary = drtstudy.load("runs/birds").summary()
    assert list(summary.method[:5]) == ["raw", "logistic", "svm", "extra_trees", "nearest_mean"]
    assert list(summary.method[5:]) == [
        "lda",
        "drt",
        "robust-drt",
        "dml",
        "softmax",
        "mcml",
        "ensemble",
    ]
    assert (summary.test_accuracy > 0.4).all()
    assert (summary["test_attack/0.25"] <= summary.test_accuracy).all()


@pytest.mark.parametrize(
    ("rows", "trials", "repeats", "in_all"), [(24, 0, 1, 120), (60, 12, 1, 780), (3000, 12, 5, 780)]
)
def test_the_search_suits_the_labels_and_init_counts_its_trials(
    rows, trials, repeats, in_all, capsys
):
    np.savez("rows.npz", X=np.random.default_rng(0).normal(size=(rows, 8)), y=np.arange(rows) % 3)
    assert f"a study of {in_all} trials" in call(capsys, "init", "rows.npz")[2]
    assert f"{in_all} trials" in call(capsys, "run", "--dry-run")[1]
    search = read_study("study.yaml").search
    assert (search.trials, search.repeats) == (trials, repeats)


def test_the_stresses_suit_the_data(capsys, tmp_path):
    faces(tmp_path / "faces", people=10)
    birds().to_csv("birds.csv", index=False)
    birds()[["habitat", "species"]].to_csv("categories.csv", index=False)
    np.savez("vectors.npz", X=np.random.default_rng(0).normal(size=(60, 8)), y=np.arange(60) % 3)
    for source, expected in {
        "birds.csv": ["attack", "noise", "missing"],
        "categories.csv": ["missing"],
        "vectors.npz": ["attack", "noise"],
        "faces": ["attack", "noise", "blur", "shift", "occlusion"],
    }.items():
        assert call(capsys, "init", source, "--out", f"{source}.yaml")[0] == 0
        (plan,) = prepared(f"{source}.yaml").ledger.header.study.datasets
        assert [stress.name for stress in plan.stresses] == expected


@pytest.mark.parametrize(
    ("rows", "splits", "validation", "sample"),
    [(60, 5, "cv", "all"), (1500, 5, "holdout", "all"), (60_000, "auto", "holdout", 3333)],
)
def test_the_protocol_suits_the_number_of_rows(capsys, rows, splits, validation, sample):
    study, _ = initialised(capsys, birds(rows))
    plan = study.datasets[0]
    assert (plan.protocol.splits, plan.protocol.validation) == (splits, validation)
    assert plan.methods[0].space["train_per_class"].value == sample
    assert plan.data.test_fraction * rows <= 5000
    assert study.search.metric == ["brier"]


def test_it_warns_of_what_would_flatter_the_scores(capsys):
    wine = load_wine(as_frame=True).frame.assign(cellar=lambda f: f.target.map("c{}".format))
    near = wine[:9].assign(alcohol=lambda f: f.alcohol + 0.01)
    odd = wine[20:22].assign(target=9, cellar="c9", ash=[1.0, 3.5])
    study, said = initialised(capsys, pd.concat([wine, wine[30:33], near, odd]))
    assert 'Columns that alone give the label away: "cellar".' in said
    assert "Duplicates of an earlier row: 3." in said
    assert "with their copies or near-copies: 26." in said
    assert 'Classes of fewer than 5 rows, whose scores mean little: "9".' in said
    assert study.search.metric == ["balanced_brier"]


def test_clean_data_gets_no_warning(capsys):
    _, said = initialised(capsys, load_wine(as_frame=True).frame, "--label", "target")
    assert "\n- " not in said


def test_a_column_that_may_be_an_id_is_pointed_out(capsys):
    _, said = initialised(capsys, birds().assign(ring=np.arange(60) * 7919 % 9973 + 500_000))
    assert 'long whole numbers that never repeat: "ring"' in said


def test_a_group_or_split_column_is_taken_up(capsys):
    frame = birds(90).assign(patient=np.arange(90) % 30)
    frame["part"] = np.where(frame.patient < 21, "train", "test")
    study, said = initialised(capsys, frame)
    assert (study.datasets[0].data.group, study.datasets[0].data.split_column) == (
        "patient",
        "part",
    )
    assert '"patient" is taken as data.group' in said
    assert len(prepared("study.yaml").split_datasets["birds"].splits[0].test) == 27


@pytest.mark.parametrize("name", ["null", "a: b # c", 'say "x"\\', "two\nlines", "*[é]", "1e3"])
def test_odd_names_stay_text_and_paths_start_from_the_study_file(capsys, name):
    birds().rename(columns={"species": name}).to_csv("my #1: birds.csv", index=False)
    status, _, errors = call(
        capsys, "init", "my #1: birds.csv", "--label", name, "--out", "a/s.yml"
    )
    assert status == 0, errors
    assert read_study("a/s.yml").datasets[0].data.label == name
    assert prepared("a/s.yml").ledger.header.data["my #1: birds"].classes[1] == "NA"


def test_a_folder_of_faces_can_be_split_by_person(capsys, tmp_path):
    faces(tmp_path / "faces", people=10)
    assert "40 grey images of 20×16" in call(capsys, "init", "faces", "--split-by", "class")[1]
    assert prepared("study.yaml").split_datasets["faces"].unseen_classes


def test_bad_input_gets_one_message_and_no_file(capsys, tmp_path):
    birds().rename(columns={"species": "bird"}).to_csv("birds.csv", index=False)
    for arguments, message in [
        (["birds.csv"], 'Name one of "habitat", "bird" as data.label (--label)'),
        (["birds.csv", "--label", "brid"], 'Did you mean "bird"?'),
        (["birds.csv", "--label", "mass g"], "continuous numbers"),
        (["birds.csv", "--set", "data.shet=1"], "Did you mean sheet?"),
        (["birds.csv", "--split-by", "person"], "must be auto, row or class"),
        (["birds.csv", "--label", "bird", "--split-by", "class"], "a split by class needs"),
        (["absent.csv"], "there is no file or folder"),
        (["birds.csv", "--out", "birds.csv"], "already exists"),
    ]:
        status, said, errors = call(capsys, "init", *arguments)
        assert (status, said, errors.count("\n")) == (2, "", 1)
        assert message in errors
    assert [path.name for path in tmp_path.iterdir()] == ["birds.csv"]


def test_test_rows_choose_nothing(capsys, tmp_path):
    rng, train = np.random.default_rng(0), birds().assign(part="train", patient=np.arange(60))
    kinds = [f"c{i}" for i in range(6)]
    train[kinds] = rng.choice(list("abc"), (60, 6))
    tame = birds(seed=1).assign(part="test", patient=np.arange(60) + 100, **train[kinds])
    wild = birds(120, seed=2).assign(part="test", patient=np.arange(120) // 10 + 100)
    wild[kinds] = [[f"v{row}"] * 6 for row in range(120)]
    first, _ = initialised(capsys, pd.concat([train, tame]))
    (tmp_path / "study.yaml").unlink()
    assert initialised(capsys, pd.concat([train, wild]))[0] == first
    assert first.datasets[0].data.split_column == "part"


def test_a_real_file_without_a_header_and_with_gaps(capsys):
    if not (path := cache_folder() / "uci/soybean-large.data").is_file():
        pytest.skip(f"{path.name} is not in the data cache")
    status, said, errors = call(capsys, "init", path)
    assert status == 0, errors
    for fact in ("Read 307 rows of 35 features", "no header", "19 classes", "Missing values"):
        assert fact in said
    assert read_study("study.yaml").search.metric == ["balanced_brier"]
