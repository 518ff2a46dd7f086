"""The shipped study files, cut down, on whichever of their data is in the cache."""

import pytest
import yaml

import drtstudy
from tests.datasets.test_sources import need
from tests.studies import ROOT, run_in_memory

SMALL = {"replicates": 1, "dim": 2, "train_per_class": 6, "search": {"trials": 0}}


@pytest.mark.parametrize(
    ("name", "changes", "files"),
    [
        ("moons", {"training": {"solver": "descent", "steps": 30, "step_size": 1e-4}}, []),
        (
            "uci",
            {"splits": 1},
            ["uci/ionosphere.data", "uci/balance-scale.data"],
        ),
        ("mnist-lambda", {"data": "digits", "network": "linear", "training": {"steps": 2}}, []),
        (
            "thresholds",
            {"datasets": {"wine": {}}, "training": {"steps": 2}},
            [],
        ),
        ("regularisers", {"data": "digits", "network": "linear", "training": {"steps": 2}}, []),
        ("mnist-table", {"data": "digits", "network": "linear", "training": {"steps": 2}}, []),
        ("mnist-decay", {"data": "digits", "network": "linear", "training": {"steps": 2}}, []),
        ("mnist-best", {"data": "digits", "network": "linear", "training": {"steps": 2}}, []),
        (
            "lfw",
            {"data": "digits", "splits": 1, "preprocess": {"pca": 9}, "training": {"steps": 2}}
            | {"sweeps": {}},
            [],
        ),
        ("usps", {}, ["usps/zip.train.gz", "usps/zip.test.gz"]),
        ("yale", {"splits": 1}, ["yale/Yale_32x32.mat"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_small_run_gives_every_method_a_result(name, changes, files):
    need(*files)
    study = yaml.safe_load((ROOT / "studies" / f"{name}.yaml").read_text(encoding="utf-8"))
    results = drtstudy.Results(run_in_memory(study | SMALL | changes))
    assert results.complete
    assert set(results.trials.dropna(subset="test_knn_accuracy").method) == set(study["methods"])
