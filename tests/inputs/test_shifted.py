"""Further test sets under `stress`."""

import numpy as np
import pytest

import drtstudy
from tests.own_data import birds, face, faces
from tests.studies import only, prepared, run


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    birds().to_csv("birds.csv", index=False)


def study(data="birds.csv"):
    return only("raw", data=data, train_per_class=2, replicates=1)


def test_its_score_is_what_the_model_predicts_whatever_the_order_of_columns_and_classes(tmp_path):
    other = birds(45, seed=3).assign(wing_mm=lambda frame: frame.wing_mm + 1)[::-1]
    other.loc[[4, 24, 44], "species"] = "crow"
    other.loc[[7, 8], "habitat"] = "MARSH"
    other[other.columns[::-1]].to_csv("other.csv", index=False)
    results = run(study() | {"stress": {"far": {"data": "other.csv"}}}, tmp_path / "o")
    known = other[other.species != "crow"]
    right = results.model("raw").predict(known.drop(columns="species")) == known.species
    assert results.outcomes("raw", "far").iloc[:, 0].tolist() == right.tolist()
    cell = results.summary().iloc[0]
    assert cell.test_far_ci_low < cell.test_far == pytest.approx(right.mean())
    assert any('lacks their class: 3, of "crow"' in note for note in results.notes)
    assert any("category that the study's data lacks: 2 of 42" in note for note in results.notes)


def test_images_of_another_size_and_colour_are_brought_to_the_studys(tmp_path):
    faces(tmp_path / "faces", shots=8)
    for person in range(3):
        (folder := tmp_path / "large" / f"p{person}").mkdir(parents=True)
        face(person, 99, (40, 32)).convert("RGB").save(folder / "0.png")
    results = run(study("faces") | {"stress": {"far": {"data": "large"}}}, tmp_path / "out")
    assert results.summary().test_far[0] == 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda frame: frame.drop(columns="eggs"), "eggs"),
        (lambda frame: frame.drop(columns="species"), "species"),
        (lambda frame: frame.assign(species="crow"), "no class that the study knows"),
    ],
)
def test_a_file_with_other_columns_or_no_known_class_is_refused(edit, message):
    edit(birds(seed=1)).to_csv("other.csv", index=False)
    with pytest.raises(drtstudy.InputError, match=rf"stress\.far\.data.*other\.csv.*{message}"):
        prepared(study() | {"stress": {"far": {"data": "other.csv"}}})


def test_arrays_of_another_width_are_refused():
    for name, width in (("a", 4), ("b", 5)):
        np.savez(name, X=np.random.default_rng(0).normal(size=(30, width)), y=np.arange(30) % 2)
    with pytest.raises(drtstudy.InputError, match=r"b\.npz"):
        prepared(study("a.npz") | {"stress": {"far": {"data": "b.npz"}}})


def test_only_a_second_file_lets_a_search_aim_at_it(tmp_path):
    birds(seed=1).to_csv("test.csv", index=False)
    birds(30, seed=2).to_csv("tune.csv", index=False)

    def searching(**far):
        more = {"evaluate": {"k": {"choices": [1, 3]}}, "search": {"trials": 2, "metric": "far"}}
        return study() | more | {"stress": {"far": {"data": "test.csv"} | far}}

    with pytest.raises(drtstudy.InputError, match="test data must not choose"):
        prepared(searching())
    with pytest.raises(drtstudy.InputError, match="mostly the same rows"):
        prepared(searching(validation="test.csv"))
    before = run(searching(validation="tune.csv"), tmp_path / "before").trials
    birds(seed=9).to_csv("test.csv", index=False)
    after = run(searching(validation="tune.csv"), tmp_path / "after").trials
    assert after.val_far.equals(before.val_far)
    assert not after.test_far.equals(before.test_far)


def test_the_studys_own_test_rows_cannot_serve_as_validation():
    birds(seed=1).to_csv("test.csv", index=False)
    birds().iloc[prepared(study()).split_datasets["birds"].splits[0].test].to_csv(
        "tune.csv", index=False
    )
    with pytest.raises(drtstudy.InputError, match="12 of its 12 rows in the study's test pool"):
        prepared(study() | {"stress": {"far": {"data": "test.csv", "validation": "tune.csv"}}})


def test_more_splits_do_not_make_a_few_shifted_rows_certain(tmp_path):
    birds(seed=1)[:12].to_csv("other.csv", index=False)
    more = {"methods": ["raw", "lda"], "dim": 2, "train_per_class": "all", "search": {"trials": 0}}
    results = run(
        study() | more | {"splits": 8, "stress": {"far": {"data": "other.csv"}}}, tmp_path / "o"
    )
    cells, (gap,) = results.summary(), results.compare(metric="far").itertuples()
    assert (cells.test_far_ci_high - cells.test_far_ci_low > 0.35).all()
    assert gap.ci_high - gap.ci_low > 0.35
