import os
import subprocess
import sys

import pytest

from drtstudy.methods import METHODS
from drtstudy.seeds import seed_for
from drtstudy.study.catalogue import Catalogue, short_name
from drtstudy.study.cells import cells_of
from drtstudy.study.document import Node
from drtstudy.study.parse import read_study


def cells(**study):
    return {cell.name: cell for cell in cells_of(read_study({"data": "iris"} | study))}


def test_a_method_runs_once_along_an_axis_it_ignores():
    network = {"kind": {"grid": ["linear", "mlp"]}, "hidden": {"grid": [[4], [4, 4]]}}
    assert list(cells(network=network, methods=["mcml", "raw"])) == [
        "mcml network=linear",
        "mcml network=mlp hidden=[4]",
        "mcml network=mlp hidden=[4, 4]",
        "raw",
    ]


def test_a_cell_keeps_its_identity_when_the_study_grows():
    alone = cells(train_per_class=5, methods=["drt"])
    grown = cells(train_per_class={"grid": [3, 5]})
    assert alone["drt"].id == grown["drt train_per_class=5"].id != grown["drt train_per_class=3"].id


def test_a_sweep_changes_only_its_own_settings():
    found = cells(sweeps={"t": {"from": "drt", "t_init": {"grid": ["class_mean", "quantile"]}}})
    chosen = found["drt"].start() | {"lambda": 0.3, "training.lr": 0.004}
    assert found["t t_init=class_mean"].frozen_from(chosen) == chosen
    quantile = {"t_init": "quantile", "t_pos_quantile": 0.25, "t_neg_quantile": 0.75}
    assert found["t t_init=quantile"].frozen_from(chosen) == chosen | quantile


def test_a_sweep_over_an_axis_of_its_method_says_which_cell_it_froze():
    sweep = {"from": "drt", "train_per_class": {"grid": [9]}}
    found = cells(train_per_class={"grid": [3, 5]}, methods=["drt"], sweeps={"s": sweep})
    assert (
        found["s from_train_per_class=3 train_per_class=9"].source == found["drt train_per_class=3"]
    )


@pytest.mark.system
def test_seeds_are_the_same_in_another_process():
    code = "from drtstudy.seeds import seed_for; print(seed_for(0, 'trial', {'a': 1, 'b': 2}))"
    output = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert int(output) == seed_for(0, "trial", {"b": 2, "a": 1})


def test_short_names_are_unique_and_defaults_lie_in_their_ranges():
    for objective in METHODS:
        declared = Catalogue(None).settings_for(objective, ["mlp"], Node(None, objective))
        assert len({short_name(name) for name in declared}) == len(declared)
        assert all(s.default_form().start == s.default for s in declared.values() if s.search)


def test_a_threshold_given_as_a_number_is_not_rescaled_by_the_search():
    sweep = {"from": "drt", "t_init": "fixed", "t_pos": {"grid": [1]}, "t_neg": 9}
    found = cells(sweeps={"t": sweep})
    assert (
        found["t t_pos=1"].frozen_from(found["drt"].start() | {"t_pos_scale": 0.4})["t_pos_scale"]
        == 1
    )
