"""Stores a table of trials with their row outcomes, on which `replay.py` tries rules in seconds.

    python benchmarks/replay_table.py [DATA ...]

Each data set and training size gets one file. Every setting is fitted on each fold and on the whole
sample, and every embedding is decided by each head. What is already stored is not run again.
"""

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cases import CASES, Case, data_of
from replay_trials import TABLE
from scipy.stats import qmc

from drtstudy.data.splits import draw_sample, make_folds
from drtstudy.measures.evaluation import Evaluation
from drtstudy.models.fitted import Model
from drtstudy.settings.forms import Choices, Searched, Value, Values
from drtstudy.study.cells import Cell, cells_of
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.trial import completed
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request

OBJECTIVES = ("drt", "dml", "softmax", "mcml")
# How many settings of each method are drawn, besides its declared defaults under each scale.
DRAWN = dict.fromkeys(OBJECTIVES, 24) | {"logistic": 12, "svm": 16, "lda": 8}
DRAWN |= {"raw": 0, "nearest_mean": 0, "forest": 0, "extra_trees": 2, "robust-drt": 0}
SCALES = {"table": ["columns", "quantile", "bins"], "features": ["global"], "pixels": ["global"]}
TREES = ("forest", "extra_trees")  # which no scale can change
HEADS = [("knn", 1), ("knn", 5), ("mean", 1), ("logistic", 1)]
TEST_PER_CLASS = 100
TEST_ROWS = 600
RESHUFFLED_ROWS = 110  # up to here, a second set of folds is affordable


def study_of(case: Case, size: int) -> dict[str, Any]:
    methods = {name: {} for name in DRAWN}
    methods["robust-drt"] = {"objective": "drt", "isometry": "worst_case"}
    methods["logistic"] = {"preprocess": {"pca": "none"}}  # which wide data would have it search
    residual = case.kind == "features"
    return {
        "data": data_of(case) | {"test_fraction": 0.4},
        "methods": methods,
        "splits": 1,
        "validation": "cv",
        "train_per_class": size,
        "preprocess": {"scale": {"choices": SCALES[case.kind]}},
        "network": {"kind": "residual"} if residual else {"kind": "mlp", "hidden": [128]},
        "training": {"steps": 100},
        "evaluate": {"rule": "knn", "k": 1},
        "stress": {},
    }


def settings_of(cell: Cell, scales: list[str]) -> Iterator[Values]:
    """The same on every data set of a kind."""
    label = cell.method.label
    declared = cell.resolve(lambda _, form: form.start)
    scales = scales[:1] if label in (*TREES, "robust-drt") else scales
    yield from (declared | {"preprocess.scale": scale} for scale in scales)
    drawn = DRAWN[label] // (2 if cell.space.get("network.kind") and not scales[1:] else 1)
    for point in qmc.LatinHypercube(len(cell.searched), seed=0).random(drawn):
        shares = dict(zip(cell.searched, point, strict=True))
        settings = cell.resolve(lambda name, form, shares=shares: value_at(form, shares[name]))
        yield settings | ({"preprocess.scale": scales[0]} if label in TREES else {})


def value_at(form: Searched, share: float) -> Value:
    if isinstance(form, Choices):
        return form.choices[int(share * len(form.choices))]
    low, high = np.log([form.low, form.high]) if form.log else (form.low, form.high)
    value = low + share * (high - low)
    value = np.exp(value) if form.log else value
    return round(value) if isinstance(form.low, int) else float(f"{value:.2g}")


def cues_of(fit: Evaluation, head: tuple[str, int], pools: list[np.ndarray]) -> np.ndarray:
    """(rows, classes, 3), as `models.confidence` weighs them."""
    model = fit.model
    if not model.stages.classifier:
        about = replace(model.description, rule=head[0], k=head[1])
        fit = replace(fit, model=Model.of(about, model.stages, model.gallery))
    evidence = fit.on(np.concatenate(pools)).evidence[0]
    order = evidence.classes.argsort(dim=1)[..., None]
    return evidence.cues.take_along_dim(order, 1).numpy().astype(np.float16)


def table_of(case: Case, size: int) -> dict[str, Any]:
    ready = prepare(read_request(study_of(case, size), Path("never-written"), []))
    study = ready.ledger.header.study
    (data,) = ready.split_datasets.values()
    runner = TrialRunner(make_workspace(study, ready.split_datasets))
    labels = data.data.labels
    each = min(TEST_PER_CLASS, TEST_ROWS // len(data.data.classes))
    test = draw_sample(data.splits[0].test, labels, each, seed=0)
    found: dict[str, Any] = {"trials": [], "val": [], "test": []}
    for cell in cells_of(study):
        for settings in settings_of(cell, SCALES[case.kind]):
            spec = cell.trial(0, "search", 0, settings, study.options.seed)
            began = time.perf_counter()
            with runner.isolated(spec):
                trial = runner.trial(spec)
                sample = trial.sample
                fold_sets = [trial.folds]
                if len(sample) <= RESHUFFLED_ROWS:
                    fold_sets.append(make_folds(sample, data.units, len(trial.folds), seed=1))
                samples = [train for folds in fold_sets for train, _ in folds]
                fits = completed(trial.fits([sample, *samples]))
                seconds = (time.perf_counter() - began) / len(fits)
                for head in HEADS[: 1 if spec.config.method.classifies else None]:
                    found["test"].append(cues_of(fits[0], head, [test]))
                    found["val"].append(_out_of_fold(iter(fits[1:]), head, fold_sets))
                    own = {} if spec.config.method.classifies else {"evaluate.rule": head[0]}
                    own |= {"evaluate.k": head[1]} if own else {}
                    searched = {name: settings[name] for name in cell.searched if name in settings}
                    entry = {"method": cell.method.label, "seconds": seconds}
                    found["trials"].append(entry | {"settings": searched | own})
    held_out = np.sort(np.concatenate([rows for _, rows in fold_sets[0]]))
    folds = [sum(n * np.isin(held_out, rows) for n, (_, rows) in enumerate(s)) for s in fold_sets]
    return found | {
        "trials": json.dumps(found["trials"]),
        "val_labels": labels[held_out],
        "test_labels": labels[test],
        "folds": folds,
    }


def _out_of_fold(fits: Iterator[Evaluation], head: tuple[str, int], fold_sets: list) -> np.ndarray:
    """(sets of folds, rows, classes, 3), with the rows in rising order."""
    found = []
    for folds in fold_sets:
        cues = np.concatenate([cues_of(next(fits), head, [rows]) for _, rows in folds])
        found.append(cues[np.concatenate([rows for _, rows in folds]).argsort()])
    return np.stack(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="DATA")
    options = parser.parse_args()
    TABLE.mkdir(parents=True, exist_ok=True)
    for name in options.names or [case.name for case in CASES]:
        case = next(case for case in CASES if case.name == name)
        for size in case.sizes:
            path = TABLE / f"{case.name}-{size}.npz"
            if not path.exists():
                began = time.perf_counter()
                np.savez(path, **table_of(case, size))
                print(f"{path.name}: {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
