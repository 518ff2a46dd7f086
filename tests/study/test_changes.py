import dataclasses

import pytest

from drtstudy.errors import InputError
from drtstudy.settings.forms import Fixed, Range
from drtstudy.study.cells import cells_of
from drtstudy.study.changes import continue_study, telling_changes
from drtstudy.study.parse import read_study

STUDY = {
    "data": "iris",
    "train_per_class": 5,
    "methods": {"drt": {"t_init": {"choices": ["class_mean", "quantile"]}, "kappa": 3}},
}


def continued(*overrides, stored=None):
    stored = stored or read_study(STUDY)
    return continue_study(stored, stored.datasets, read_study(STUDY, overrides), "runs/a")


@pytest.mark.parametrize(
    "override",
    [
        "search.trials=50",
        "replicates=20",
        "methods.dml={}",
        "train_per_class={grid: [5, 10]}",
        "sweeps.s={from: drt, kappa: {grid: [1, 2]}}",
        "resources.workers=1",
    ],
)
def test_an_extension_keeps_the_stored_cells(override):
    assert continued(override) == read_study(STUDY, [override])
    assert cells_of(read_study(STUDY))[0].id in {cell.id for cell in cells_of(continued(override))}


@pytest.mark.parametrize(
    ("override", "field"),
    [
        ("methods.drt.t_init.choices=[quantile]", "methods.drt.t_init"),
        ("methods.drt.kappa=4", "methods.drt.kappa"),
        ("methods.drt.kappa=", "methods.drt.kappa"),
        ("methods.drt={objective: dml}", "methods.drt.objective"),
        ("training.steps=7", "training.steps"),
        ("seed=1", "seed"),
        ("data.source=wine", "data.source"),
        ("data.test_fraction=0.3", "data.test_fraction"),
        ("search.metric=balanced_accuracy", "search.metric"),
        ("search.batch=2", "search.batch"),
        ("validation=cv", "validation"),
        ("measures.far=0.1", "measures.far"),
    ],
)
def test_a_change_that_invalidates_results_is_refused_by_name(override, field):
    with pytest.raises(InputError, match=f"runs/a holds this study with {field} = "):
        continued(override)


def test_a_study_continues_on_the_defaults_it_began_with():
    stored = read_study(STUDY)
    stored.datasets[0].methods[0].space["lambda"] = Range(0.2, 0.4, start=0.3)
    stored = dataclasses.replace(stored, search=dataclasses.replace(stored.search, batch=3))
    assert continued(stored=stored) == stored


@pytest.mark.parametrize(
    "stated", [[], ["training.dropout=0"], ["training.dropout={grid: [0, 0.5]}"]]
)
def test_a_setting_that_a_later_release_adds_renames_no_cell_and_no_trial(stated):
    stored = read_study(STUDY)
    del stored.datasets[0].methods[0].space["training.dropout"]
    (before,) = cells_of(stored)
    after, *others = cells_of(continued(*stated, stored=stored))
    assert (after.id, after.start()) == (before.id, before.start())
    assert after.fixed["training.dropout"] == 0
    assert all(o.id != before.id and o.start()["training.dropout"] == 0.5 for o in others)
    with pytest.raises(InputError, match=r"training\.dropout = 0, but it is now 0\.5"):
        continued("training.dropout=0.5", stored=stored)


def test_a_method_that_joins_later_gets_the_stored_shared_defaults():
    stored = read_study(STUDY)
    stored.datasets[0].methods[0].space["training.steps"] = Fixed(50)
    added = continued("methods.mcml={}", stored=stored).datasets[0].methods[1]
    assert added.space["training.steps"] == Fixed(50)


def test_a_shared_change_names_every_stale_method_at_once():
    stored, new = (
        read_study({"data": "iris", "dim": dim, "methods": ["drt", "mcml", "raw"]})
        for dim in (2, 3)
    )
    with pytest.raises(InputError, match="Add --redo drt --redo mcml to"):
        continue_study(stored, stored.datasets, new, "runs/a")
    assert telling_changes(stored, new) == ["changed drt, mcml"]


def test_a_setting_applies_under_a_value_that_the_stored_release_did_not_have():
    strong = ["training.augment=both", "training.augment_strength=2"]
    stored = read_study(STUDY, strong)
    stored.datasets[0].methods[0].conditions["training.augment_strength"].remove("handwriting")
    wider = continued(*strong, "training.augment={grid: [both, handwriting]}", stored=stored)
    assert [cell.start()["training.augment_strength"] for cell in cells_of(wider)] == [2, 2]
