"""The shipped study files, cut down, on whichever of their data is in the cache."""

import pytest
import yaml

import drtstudy
from tests.datasets.test_sources import need
from tests.own_data import faces, questions, tiny_text_backbone
from tests.studies import ROOT, run_in_memory

SMALL = {"replicates": 1, "dim": 2, "train_per_class": 6, "search": {"trials": 0}}
ON_DIGITS = {"data": "digits", "network": "linear", "training": {"steps": 2}}
ONE_ATTACK = {"stress": {"attack": {"size": 0.25, "rows": 2}}}
USPS = ["usps/zip.train.gz", "usps/zip.test.gz"]


@pytest.mark.parametrize(
    ("name", "changes", "files"),
    [
        ("moons", {"training": {"solver": "descent", "steps": 30, "step_size": 1e-4}}, []),
        (
            "uci",
            {"splits": 1},
            ["uci/ionosphere.data", "uci/balance-scale.data"],
        ),
        ("mnist-lambda", ON_DIGITS, []),
        (
            "thresholds",
            {"datasets": {"wine": {}}, "training": {"steps": 2}},
            [],
        ),
        ("regularisers", ON_DIGITS, []),
        ("mnist-table", ON_DIGITS, []),
        ("mnist-robust", ON_DIGITS | ONE_ATTACK, []),
        ("mnist-unlabelled", ON_DIGITS | {"sweeps": {}, "stress": {}}, []),
        ("mnist-certified", ON_DIGITS | ONE_ATTACK | {"network": "lipschitz"}, []),
        (
            "tables-robust",
            ONE_ATTACK | {"datasets": {"wine": {}}, "splits": 1, "training": {"steps": 2}},
            [],
        ),
        (
            "lfw",
            {"data": "digits", "splits": 1, "preprocess": {"pca": 9}, "training": {"steps": 2}}
            | {"sweeps": {}},
            [],
        ),
        ("uci-classifiers", {"datasets": {"wine": {}}, "splits": 1, "training": {"steps": 2}}, []),
        ("calibration", {"datasets": {"wine": {}}, "training": {"steps": 2}}, []),
        ("usps", {}, USPS),
        ("yale", {"splits": 1}, ["yale/Yale_32x32.mat"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_small_run_gives_every_method_a_result(name, changes, files):
    need(*files)
    study = yaml.safe_load((ROOT / "studies" / f"{name}.yaml").read_text(encoding="utf-8"))
    for own in study["methods"].values() if name == "mnist-unlabelled" else []:
        own.pop("network", None)  # digits are too small for LeNet
        own |= {"iterations": 2, "per_class": 2} if "iterations" in own else {}
        own |= {"self_training": 2, "unlabelled": 100} if "self_training" in own else {}
        own.get("training", {}).pop("steps", None)
    results = drtstudy.Results(run_in_memory(study | SMALL | changes))
    assert results.complete
    assert set(results.trials.dropna(subset="test_knn_accuracy").method) == set(study["methods"])


def test_the_omniglot_study_runs_on_other_images(tmp_path):
    study = yaml.safe_load((ROOT / "studies" / "omniglot.yaml").read_text(encoding="utf-8"))
    study["data"] |= {"source": str(faces(tmp_path, people=20)), "split_by": "class"}
    study["methods"]["supcon"]["training"]["steps"] = 2
    study |= {"measures": {"ways": 2, "episodes": 10}, "replicates": 1}
    trials = drtstudy.Results(run_in_memory(study)).trials
    assert set(trials.dropna(subset="test_episode_accuracy").method) == {"raw", "supcon"}


@pytest.mark.parametrize("name", ["banking77", "banking77-unlabelled", "fine-tuning"])
def test_a_study_of_a_backbone_runs_on_a_tiny_one(name, tmp_path):
    study = yaml.safe_load((ROOT / "studies" / f"{name}.yaml").read_text(encoding="utf-8"))
    data = {"source": questions(), "backbone": str(tiny_text_backbone(tmp_path))}
    study |= SMALL | {"data": data, "datasets": None}
    study["training"] = study.get("training", {}) | {"steps": 2}
    if name == "banking77":  # whose tuned methods have steps of their own
        for method in study["methods"].values():
            method.get("training", {}).pop("steps", None)
    trials = drtstudy.Results(run_in_memory(study)).trials
    assert set(trials.dropna(subset="test_accuracy").method) == set(study["methods"])
