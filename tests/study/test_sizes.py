"""Settings that are each within their range, but whose product no machine could run."""

import pytest
import torch

import drtstudy
from drtstudy.learning.networks import build_network
from drtstudy.study.sizes import _layers
from tests.own_data import call
from tests.studies import only, prepared, write

PLAIN = {"splits": 1, "validation": "holdout", "search": {"trials": 1, "repeats": 1}}
LAMBDAS = {"drt": {"lambda": {"grid": [n / 100 for n in range(1, 101)]}}}
WIDE = {"kind": "convblocks", "filters": [4096, 4096, 4096]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"replicates": 100_000, "splits": 100}, "10,000,100 trials; the limit is 200,000"),
        (
            {"methods": LAMBDAS, "search": {"trials": 500, "repeats": 5}, "replicates": 5},
            "250,500 trials; the limit is 200,000",
        ),
        (
            {"validation": "cv", "folds": 100, "search": {"trials": 20_000, "repeats": 1}},
            "2,000,200 fits; the limit is 1,000,000",
        ),
        (
            {"search": {"metric": ["accuracy", "map_at_r"], "front": 100}, "replicates": 5000},
            "trials; the limit is 200,000",
        ),
        ({"measures": {"pairs": 10**6}, "splits": 1000}, "test pairs; the limit is 100,000,000"),
        ({"measures": {"episodes": 10**5, "ways": 1000}}, "episodes .* the limit is 1,000,000"),
        ({"network": {"hidden": [16384] * 12}}, "2,953,969,664 weights; the limit is 500,000,000"),
        ({"network": {"hidden": {"choices": [[8], [16384] * 4]}}}, "weights; the limit"),
        ({"network": {"kind": "residual", "hidden": [2048] * 200}}, "weights; the limit"),
        (
            {"network": {"hidden": [16384] * 2}, "dim": {"low": 2, "high": 16384}},
            "weights; the limit",
        ),
    ],
)
def test_a_study_that_is_too_large_is_refused_with_its_limit(tmp_path, changes, message):
    study = only("drt", **PLAIN) | changes
    with pytest.raises(drtstudy.InputError, match=message):
        prepared(study)


def test_an_embedding_that_is_too_large_is_refused():
    rows = torch.arange(130_000).numpy()
    data = {"source": (rows[:, None].astype(float), rows % 2), "duplicates": "independent"}
    with pytest.raises(drtstudy.InputError, match=r"2,129,920,000 values; the limit .* Lower dim"):
        prepared(only("drt", **PLAIN, data=data, dim=16384))


def test_a_batch_that_is_too_large_is_refused():
    images = torch.rand(80, 1, 128, 128).numpy()
    data = {"source": (images, torch.arange(80).numpy() % 2)}
    study = only("drt", **PLAIN, data=data, network=WIDE, train_per_class="all")
    with pytest.raises(drtstudy.InputError, match="values for a batch; the limit"):
        prepared(study)


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--estimate"]])
@pytest.mark.parametrize(
    "changes", [{"replicates": 100_000, "splits": 100}, {"network": {"hidden": [16384] * 12}}]
)
def test_the_command_refuses_and_writes_nothing(tmp_path, capsys, changes, flags):
    study = write(only("drt", **PLAIN) | changes, tmp_path)
    status, _, said = call(capsys, "run", study, "--out", tmp_path / "out", *flags)
    assert (status, "the limit is" in " ".join(said.split())) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_large_network_that_fits_is_accepted():
    assert prepared(only("drt", **PLAIN, network={"hidden": [16384] * 2})).split_datasets


@pytest.mark.parametrize("kind", ["linear", "mlp", "residual", "lipschitz", "convblocks"])
def test_the_weights_that_are_counted_are_those_of_the_network(kind):
    shape, filters, hidden = (3, 16, 12), [6, 10], [20, 14]
    architecture = {"kind": kind, "filters": filters, "hidden": hidden, "activation": "relu"}
    dim = 3 * 16 * 12 if kind == "residual" else 7
    matrices = (p for p in build_network(architecture, shape, dim).parameters() if p.ndim > 1)
    counted = sum(weights for weights, _ in _layers(kind, shape, filters, hidden, dim))
    assert counted == sum(matrix.numel() for matrix in matrices)


def test_an_estimator_that_is_too_large_is_refused():
    with pytest.raises(drtstudy.InputError, match="weights; the limit is 500,000,000"):
        drtstudy.DRT(hidden=[16384] * 12).fit([[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1])
