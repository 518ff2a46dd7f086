"""Whole trials of every kind of method on CUDA, against the same trials on the CPU.

Other rounding, and other random numbers for noise, lead a training elsewhere. So a GPU must repeat
the CPU's first loss, and reach most of what the CPU gains over an untrained network.
"""

import functools
from dataclasses import replace

import numpy as np
import pytest

from drtstudy.ledger.records import GPU_WARNING
from drtstudy.ledger.status import candidate
from drtstudy.methods import METHODS
from drtstudy.models.reading import from_files
from drtstudy.study.cells import cells_of
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from tests.studies import only, prepared

pytestmark = pytest.mark.cuda

CLASSES, SIDE = 4, 16
LEAST_GAIN = 0.2  # of accuracy on the CPU, or the data could not show a fault
ROBUST = {"isometry": "worst_case"}
SMALL = {"training": {"batch_size": 32}}
PACKED = {
    "drt": {},
    "dml": {},
    "softmax": {},
    "mcml": {},
    "drt-minibatches": {"objective": "drt", **SMALL},
    "smooth-dml-minibatches": {"objective": "dml", "form": "smooth", **SMALL},
    "robust-drt": {"objective": "drt", **ROBUST},
    "robust-softmax-minibatches": {"objective": "softmax", **ROBUST, **SMALL},
    "lenet": {"objective": "softmax", "network": {"kind": "lenet"}, **SMALL},
}
ALONE = {
    "adversarial": {"objective": "softmax", "training": {"adversarial": 0.05}},
    "unlabelled": {"objective": "drt", **ROBUST, "unlabelled": 50, **SMALL},
    "self-trained": {"objective": "softmax", "self_training": 2, "surest": 0.1},
    "bfloat16": {"objective": "softmax", "training": {"precision": "bfloat16"}},
    "noisy": {"objective": "softmax", "training": {"dropout": 0.1, "input_noise": 0.1}},
    "warped": {"objective": "softmax", "training": {"augment": "affine"}},
    "lipschitz": {"objective": "softmax", "network": {"kind": "lipschitz"}},
    "residual": {"objective": "softmax", "network": {"kind": "residual"}},
    "convblocks": {"objective": "softmax", "network": {"kind": "convblocks"}, **SMALL},
}
OWN_DRAWS = {"noisy", "warped", "bfloat16", "self-trained"}  # or coarse rounding, or guesses
NO_NETWORK = sorted(METHODS.keys() - {*PACKED, "ensemble"})


@functools.cache
def images():
    """A faint band tells the class. Strong random stripes hide it from an untrained network."""
    rng = np.random.default_rng(0)
    labels = np.arange(600) % CLASSES
    bands = np.arange(SIDE) * CLASSES // SIDE == labels[:, None]
    stripes = rng.normal(size=(len(labels), 1, SIDE))
    x = 0.5 * bands[:, :, None] + stripes + 0.2 * rng.normal(size=(len(labels), SIDE, SIDE))
    return x.astype(np.float32), labels


def cells_and_workspace(methods, **changes):
    study = only(
        methods=methods,
        data={"source": images(), "duplicates": "independent"},
        train_per_class=25,
        dim="auto",
        network={},
        training={"steps": 60, "lr": 0.01, "batch_size": "full"},
        search={"trials": 0},
    )
    ready = prepared(study | changes)
    study = ready.ledger.header.study
    return cells_of(study), make_workspace(study, ready.split_datasets)


def replicates(cell, count=1):
    return [cell.trial(0, "replicate", number, cell.start(), 0) for number in range(count)]


def on(device, workspace, specs):
    outcomes = TrialRunner(workspace, device).run_pack(specs)
    for record in (outcome.record for outcome in outcomes):
        assert record.state == "complete", record.traceback or record.cause
        assert record.environment["device"] == device
    return outcomes


def accuracy(outcome):
    return outcome.record.measures["test_accuracy"]


def first_loss(outcome):
    return sum(curve[0] for curve in outcome.record.losses.values())


def assert_its_model_works_on_the_cpu(outcome):
    x, labels = images()
    predicted = np.asarray(from_files(outcome.model).predict(x)).astype(int)
    assert (predicted == labels).mean() > accuracy(outcome) - 0.15


@pytest.mark.parametrize(
    ("name", "packs"),
    [*((name, True) for name in PACKED), *((name, False) for name in PACKED | ALONE)],
)
def test_a_network_learns_as_on_the_cpu_and_repeats_itself(gpu, name, packs):
    (cell,), workspace = cells_and_workspace({name: (PACKED | ALONE)[name]})
    workspace = replace(workspace, packs=packs)
    specs = replicates(cell, 2 if packs else 1)
    last = specs[-1]
    idle = replace(last, settings=last.settings | {"training.steps": 1, "training.lr": 1e-9})
    (untrained,) = on("cpu", workspace, [idle])
    (expected,) = on("cpu", replace(workspace, packs=False), [last])
    found = on("cuda", workspace, specs)[-1]

    gain = accuracy(expected) - accuracy(untrained)
    assert gain > LEAST_GAIN
    assert accuracy(found) - accuracy(untrained) > gain / 2
    if name not in OWN_DRAWS:
        assert first_loss(found) == pytest.approx(first_loss(expected), rel=0.02)
    assert_its_model_works_on_the_cpu(found)
    warning = found.record.environment.get(GPU_WARNING, "")
    assert "CUDA graphs" not in warning
    if not warning:  # which says that an operation cannot repeat
        assert on("cuda", workspace, specs)[-1].record.losses == found.record.losses


@pytest.mark.parametrize("name", NO_NETWORK)
def test_any_other_method_scores_as_on_the_cpu(gpu, name):
    """An ensemble or a refit may bring any of them to a GPU."""
    if name in ("svm", "forest", "extra_trees", "boosting"):
        pytest.importorskip("skops")
    (cell,), workspace = cells_and_workspace([name], dim=3, preprocess={"pca": 24})
    (expected,), (found,) = (on(device, workspace, replicates(cell)) for device in ("cpu", "cuda"))
    assert accuracy(found) == pytest.approx(accuracy(expected), abs=0.1)
    assert_its_model_works_on_the_cpu(found)


def test_an_ensemble_of_networks_and_a_classifier_is_validated_by_folds(gpu):
    methods = ["drt", "softmax", "logistic", "ensemble"]
    (*cells, ensemble), workspace = cells_and_workspace(methods, validation="cv", folds=2)
    members = [candidate(*replicates(cell)) for cell in cells]
    (found,) = on("cuda", workspace, [replace(*replicates(ensemble), members=members)])
    assert accuracy(found) > 0.8
    assert_its_model_works_on_the_cpu(found)


def test_a_pack_across_splits_is_pruned_where_its_cutoffs_say(gpu):
    (cell,), workspace = cells_and_workspace(["softmax"], splits=2)
    specs = [
        replace(cell.trial(split, "search", 0, cell.start(), 0), rungs=[0.5], cutoffs=[cutoff])
        for split, cutoff in enumerate((0.0, 2.0))
    ]
    kept, ended = (o.record for o in TrialRunner(workspace, "cuda").run_pack(specs))
    assert (kept.state, ended.state) == ("complete", "pruned")
    assert kept.measures["val_accuracy"] > 0.8


@pytest.mark.parametrize("method", [{"network": {"kind": "linear"}}, {}])
def test_stresses_cost_what_they_cost_on_the_cpu(gpu, method):
    stresses = {"attack": {"size": [0.15], "rows": 100}, "noise": 2, "blur": 1, "occlusion": 0.3}
    (cell,), workspace = cells_and_workspace({"softmax": method}, stress=stresses)
    (expected,), (found,) = (on(device, workspace, replicates(cell)) for device in ("cpu", "cuda"))
    stressed = {name: score for name, score in expected.record.measures.items() if "/" in name}
    assert stressed["test_attack/0.15"] < accuracy(expected) - 0.2
    for name in (name for name in stressed if name.startswith("test_")):
        assert found.record.measures[name] == pytest.approx(stressed[name], abs=0.15), name
