"""Learns robust DRT's first trials on some image sets, and holds it against raw pixels on others.

    python benchmarks/robust_defaults.py --learn
    python benchmarks/robust_defaults.py

A setting's merit is the lesser of its two leads over the raw pixels, clean and under attack. The
pixels get their best decision rule for each.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cases import pixels
from replay import PORTFOLIOS
from replay_rules import STARTUP
from replay_table import value_at
from replay_trials import TABLE
from scipy.stats import qmc

import drtstudy
from drtstudy.data.splits import draw_sample
from drtstudy.models.fitted import Model
from drtstudy.study.cells import cells_of
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.scoring import score
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request

# Each with its training rows per class, and its network.
TEACHING = [("mnist", 10, "lenet"), ("usps", 10, "mlp"), ("yale", 5, "mlp"), ("lfw", 10, "mlp")]
HELD_OUT = [("digits", 10, "mlp"), ("orl", 5, "mlp"), ("omniglot", 5, "lenet")]
HELD_OUT += [("clothing", 10, "mlp"), ("clothing", 10, "lenet")]
DRAWN = 20
RULES = ("knn", "mean", "logistic")
MEASURES = ("accuracy", "attack/0.25")
ROBUST = {"objective": "drt", "isometry": "worst_case"}


def study_of(name: str, size: int, network: str, **changes: Any) -> dict[str, Any]:
    return {
        "data": pixels(name) | {"test_fraction": 0.3, "split_by": "row"},
        "methods": {"raw": {}, "robust-drt": ROBUST},
        "splits": 1,
        "validation": "holdout",
        "train_per_class": size,
        "network": {"kind": network},
        "training": {"steps": 300 if network == "lenet" else 100},
        "stress": {"attack": {"size": 0.25, "rows": 200}},
    } | changes


def tried_on(name: str, size: int, network: str) -> Iterator[dict[str, Any]]:
    """On a teaching set, whose test pool serves as validation rows here."""
    study = study_of(name, size, network, portfolio="none", evaluate={"rule": "knn", "k": 1})
    ready = prepare(read_request(study, Path("never-written"), []))
    (data,) = ready.split_datasets.values()
    runner = TrialRunner(make_workspace(ready.ledger.header.study, ready.split_datasets))
    rows = draw_sample(data.splits[0].test, data.data.labels, 40, seed=0)
    for cell in cells_of(ready.ledger.header.study):
        drawn = (
            qmc.LatinHypercube(len(cell.searched), seed=0).random(DRAWN) if cell.searched else []
        )
        for point in [None, *drawn]:
            shares = {} if point is None else dict(zip(cell.searched, point, strict=True))
            settings = cell.resolve(
                lambda key, form, at=shares: value_at(form, at[key]) if at else form.start
            )
            spec = cell.trial(0, "replicate", 0, settings, 0)
            with runner.isolated(spec):
                trial = runner.trial(spec)
                fit = trial.fit(trial.sample)
                for rule in RULES:
                    about = replace(fit.model.description, rule=rule)
                    model = Model.of(about, fit.model.stages, fit.model.gallery)
                    on = replace(fit, model=model).on(rows)
                    own = {key: settings[key] for key in cell.searched} | {"evaluate.rule": rule}
                    found = score(on, [trial.measures[key] for key in MEASURES]).measures
                    yield {"method": cell.label, "settings": own} | found


def learn() -> None:
    merits = []
    for case in TEACHING:
        path = TABLE / "robust-{}-{}-{}.json".format(*case)
        if not path.exists():
            path.write_text(json.dumps(list(tried_on(*case))))
        tried = pd.DataFrame(json.loads(path.read_text()))
        raw = tried[tried["method"] == "raw"]
        robust = tried[tried["method"] != "raw"]
        merits.append(np.min([robust[name] - raw[name].max() for name in MEASURES], axis=0))
    best = robust["settings"].iloc[np.argsort(-np.mean(merits, axis=0), stable=True)[:STARTUP]]
    stored = json.loads(PORTFOLIOS.read_text())
    stored["pixels"]["robust-drt"] = [own | {"evaluate.k": 1} for own in best]
    PORTFOLIOS.write_text(json.dumps(stored, indent=1) + "\n")


def held_against_raw() -> Iterator[dict[str, Any]]:
    methods = {
        "raw": {},
        "raw, logistic": {"objective": "raw", "evaluate": {"rule": "logistic"}},
        "robust-drt": ROBUST,
    }
    for name, size, network in HELD_OUT:
        study = study_of(name, size, network, methods=methods, search={"trials": 0}, replicates=2)
        with tempfile.TemporaryDirectory() as folder:
            results = drtstudy.run(study, folder, in_process=True, progress=False, report=False)
            for row in results.summary().to_dict("records"):
                scores = {key: round(100 * row[f"test_{key}"], 1) for key in MEASURES}
                yield {"data": name, "network": network, "method": row["method"]} | scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--learn", action="store_true", help="write the package's portfolio")
    if parser.parse_args().learn:
        learn()
        return
    frame = pd.DataFrame(held_against_raw())
    print(frame.to_string(index=False))


if __name__ == "__main__":
    main()
