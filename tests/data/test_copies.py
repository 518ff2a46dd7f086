"""On random labels, only a leak can beat chance."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import drtstudy
from drtstudy.data import copies
from drtstudy.data.dataset import from_arrays
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from tests.studies import prepared, run, run_in_memory

RNG = np.random.default_rng(0)
SOURCES = np.repeat(np.arange(100), 3)
LABELS = RNG.permutation(np.arange(100) % 2)[SOURCES]
WORDS = ["".join(RNG.choice(list("abcdefghijklmnop"), 6)) for _ in range(2000)]
MEMORY = {"methods": ["raw"], "search": {"trials": 0}, "replicates": 1, "stress": {}}
MEMORY |= {"validation": "holdout", "preprocess": {"pca": "none"}}  # which saves time
MEMORY |= {"portfolio": "none"}  # so that the nearest row decides
MEMORY |= {"measures": {"pairs": 100}}  # as does this


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(noise):
    x = RNG.normal(size=(100, 12))[SOURCES] + noise * RNG.normal(size=(300, 12))
    return pd.DataFrame(x).add_prefix("x").assign(label=LABELS)


def texts(changed):
    words = RNG.choice(WORDS, (100, 10))[SOURCES]
    words[:, :changed] = RNG.choice(WORDS, (300, changed))
    return pd.DataFrame({"text": map(" ".join, words), "label": LABELS})


def images(noise, subjects=False):
    pixels = RNG.normal(128, 30, (100, 12, 12))[SOURCES] + RNG.normal(0, noise, (300, 12, 12))
    for row, image in enumerate(pixels.clip(0, 255).astype(np.uint8)):
        folder = Path("images", str(LABELS[row]))
        folder = folder / f"subject{SOURCES[row]}" if subjects else folder
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{row}.png")
    return "images"


def with_patients(frame):
    return frame.assign(patient_id=SOURCES)


def accuracy(source, **data):
    study = MEMORY | {"data": {"source": source, **data}}
    return drtstudy.Results(run_in_memory(study)).trials.test_accuracy.mean()


@pytest.mark.parametrize(
    "make",
    [
        *(lambda: table(0), lambda: table(0.1)),
        *(lambda: texts(0), lambda: texts(1)),
        *(lambda: images(0), lambda: images(5)),
    ],
    ids=[f"{kind} {how}" for kind in ("table", "texts", "images") for how in ("exact", "near")],
)
def test_copies_do_not_beat_chance(make):
    source = make()
    assert accuracy(source) < 0.65
    assert accuracy(source, duplicates="independent") > 0.8


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_patients(table(0.45)),
        lambda: with_patients(texts(5)),
        lambda: images(25, subjects=True),
        lambda: with_patients(table(0.45)).assign(visit_id=np.arange(300) * 2 // 3),
        lambda: table(0.45).assign(patient_id=np.where(SOURCES < 3, "", SOURCES.astype(str))),
    ],
    ids=["table", "texts", "images", "two id columns", "ids with gaps"],
)
def test_repeated_subjects_do_not_beat_chance(make):
    assert accuracy(make(), duplicates="independent") < 0.65


def test_an_ignored_column_is_no_group():
    frame = with_patients(table(0.45))
    assert accuracy(frame, duplicates="independent", ignore=["patient_id"]) > 0.8


def test_an_array_of_subjects_is_a_group():
    x = table(0.45).drop(columns="label")
    np.savez("rows.npz", X=x, y=LABELS, subject=SOURCES)
    assert accuracy("rows.npz", duplicates="independent") < 0.65


def test_a_shifted_set_leaves_out_copies_of_training_rows():
    rows = table(0)[::3]
    both = pd.concat([rows, table(0)[:30]])
    study = MEMORY | {"data": rows, "splits": 1, "stress": {"later": {"data": both}}}
    (split_data,) = prepared(study).split_datasets.values()
    assert len(split_data.shifted["later", "data"].x) == 130 - len(split_data.splits[0].train)


def test_copies_do_not_narrow_an_interval():
    sure = table(0).assign(x0=lambda rows: rows.x0 + 50 * rows.label).filter(["x0", "x1", "label"])
    lows = [
        drtstudy.Results(run_in_memory(MEMORY | {"data": rows})).summary().test_accuracy_ci_low[0]
        for rows in (sure, sure[::3])
    ]
    assert lows[0] == pytest.approx(lows[1], abs=0.005)


def test_copies_stay_in_one_fold():
    (split_data,) = prepared({"data": table(0.1)}).split_datasets.values()
    folds = split_data.sample(0, "all", seed=1)[1]
    assert len(folds) == 3
    for train, held_out in folds:
        assert not set(SOURCES[train]) & set(SOURCES[held_out])


def test_a_copy_is_no_match_among_unseen_classes():
    frame = table(0.05).assign(label=SOURCES // 4)
    study = MEMORY | {"data": {"source": frame, "split_by": "class"}}
    assert drtstudy.Results(run_in_memory(study)).trials.test_accuracy.mean() < 0.4


def test_copies_of_training_rows_in_a_given_test_set_are_scored_apart():
    rows = table(0.05)
    train, test = rows[:150:3], pd.concat([rows[1:150:3], rows[150::3]])
    results = run(MEMORY | {"data": {"source": train, "test": test}}, "out")
    (cell,) = results.summary().itertuples()
    assert len(results.predictions("raw")) == 50
    assert cell.test_accuracy < 0.7 < cell.test_copies_accuracy
    assert any("repeat a training row: 50." in note for note in results.notes)
    with pytest.raises(InputError, match="every row of its test set repeats a training row"):
        prepared({"data": {"source": train, "test": train}})


def test_a_given_test_set_does_not_change_which_training_rows_are_copies():
    train = table(0.25).drop(columns="label").to_numpy()  # so near that some are found
    found = []
    for test in (train[:60] + 0.01, RNG.normal(40, 30, (60, 12))):
        data = from_arrays(np.concatenate([train, test]), np.r_[LABELS, LABELS[:60]], 60)
        found.append(copies.find_copies(data, np.arange(360) >= 300, by_class=False).groups[:300])
    assert 100 < len(set(found[0])) < 300
    np.testing.assert_array_equal(*found)


def test_subjects_on_both_sides_of_a_given_test_set_are_refused():
    rows = with_patients(table(0.45))
    data = {"source": rows[rows.index % 3 > 0], "test": rows[::3]}
    with pytest.raises(InputError, match=r'shares groups.*"patient_id".*data\.ignore'):
        prepared({"data": data})


def test_near_copies_are_found_across_blocks(monkeypatch):
    monkeypatch.setattr(copies, "BLOCK_ROWS", 80)
    data = from_arrays(table(0.02).drop(columns="label").to_numpy(), LABELS)
    np.testing.assert_array_equal(
        copies.find_copies(data, np.zeros(300, bool), by_class=False).groups, SOURCES
    )


def test_tight_classes_and_rows_that_repeat_by_chance_are_no_copies():
    tight = RNG.normal(size=(20, 12)).repeat(5, axis=0) + RNG.normal(0, 0.01, (100, 12))
    assert accuracy((tight, np.arange(100) // 5)) == 1
    answers = RNG.integers(3, size=(300, 3))
    assert accuracy((answers, answers.sum(axis=1) % 2)) == 1


def test_a_column_of_many_codes_and_a_common_row_are_no_copies():
    states = RNG.integers(50, size=1500)
    assert accuracy((np.c_[states, RNG.integers(2, size=1500)], states % 2)) > 0.99
    x = RNG.normal(size=(500, 4)) * (np.arange(500) % 5 > 2)[:, None]
    header = prepared({"data": (x, np.arange(500) % 2)}).ledger.header
    assert {pools["test"] for pools in header.data["data"].pools} == {100}


def test_too_few_independent_rows_are_refused_with_the_remedy():
    x = RNG.normal(size=(2, 8)).repeat(20, axis=0)
    with pytest.raises(InputError, match=r"copies or near-copies.*data\.duplicates"):
        prepared({"data": (x, np.arange(40) // 20)})


def test_a_folder_keeps_the_copies_that_it_found(monkeypatch):
    study = MEMORY | {"data": table(0.1)}
    run(study, "out")
    monkeypatch.setattr(copies, "GAP", 0)  # as if this processor rounded them apart
    assert run(study | {"replicates": 2}, "out").complete
    np.testing.assert_array_equal(Ledger.open("out").copies("data").groups, SOURCES)


def test_evenly_spaced_rows_are_no_chain_of_near_copies():
    line = np.arange(400.0).reshape(40, 10)
    found = copies.find_copies(from_arrays(line, np.arange(40) % 2), np.zeros(40, bool), False)
    assert len(set(found.groups)) == 40


def test_a_small_category_is_no_set_of_near_copies_but_hides_none():
    def groups(frame):
        (split_data,) = prepared(MEMORY | {"data": frame}).split_datasets.values()
        return len(np.unique(split_data.data.groups))

    frame = pd.DataFrame({"beak": RNG.normal(size=90), "mass": RNG.lognormal(0, 1.5, 90)})
    frame = frame.assign(habitat=RNG.choice([*"abcdefgh"], 90), label=np.arange(90) % 3)
    assert groups(frame) >= 88
    again = frame.assign(beak=frame.beak + 1e-4)
    assert 80 <= groups(pd.concat([frame, again], ignore_index=True)) <= 90
