"""What tuning is worth when labels are few: default settings, `cv`, and a holdout of more labels.

    python benchmarks/few_labels.py [--out docs/results/few-labels.csv] [DATA ...]

Each draw is one small training sample and one test pool, which all three protocols share. The
first two use no label outside that sample. What the file already holds is not run again.
"""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from harness import ROOT, fixed

from drtstudy.data.splits import draw_sample
from drtstudy.ledger.folder import Ledger
from drtstudy.search.schedule import Schedule
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request

# Much as the defaults are for a table.
TABLE = {
    "methods": ["drt", "softmax", "logistic", "svm"],
    "network": {"hidden": [128]},
    "training": {"steps": 100},
    "evaluate": {"rule": {"choices": ["knn", "mean", "logistic"]}, "k": {"choices": [1, 3]}},
    "search": {"metric": "accuracy", "trials": 12, "startup": 6, "batch": 3},
}
# As studies/mnist-table.yaml.
MNIST = {
    "methods": {"drt": {"kappa": 7}},
    "network": {"kind": "lenet"},
    "training": {"steps": 250, "batch_size": 100},
    "search": {"metric": "accuracy", "trials": 12, "prune": True},
}
SIZES = {
    "wine": [5, 20],
    "ionosphere": [5, 20, 60],
    "balance_scale": [5, 20],
    "soybean_large": [5],
    "spambase": [5, 20, 200],
    "usps": [5, 30],
    "mnist": [30],
}
DRAWS, MNIST_DRAWS, FOLDS = 10, 6, 3


def study_of(name: str, protocol: str) -> dict[str, Any]:
    study: dict[str, Any] = (MNIST if name == "mnist" else TABLE) | {"replicates": 1}
    data = {"source": name, "validation_fraction": 0.05 if name == "mnist" else 0.2}
    search = study["search"] | ({"trials": 0} if protocol == "defaults" else {})
    splits = {} if name in ("mnist", "usps") else {"splits": DRAWS}
    return fixed(study | splits | {"data": data, "search": search})


def scores(name: str, per_class: int, protocol: str) -> Iterator[dict[str, Any]]:
    """No study file can cut a training pool down to one sample, so this puts its own in place."""
    ready = prepare(read_request(study_of(name, protocol), Path("never-written"), []))
    header, whole, splits = ready.ledger.header, ready.split_datasets[name], []
    for draw in range(MNIST_DRAWS if name == "mnist" else DRAWS):
        pools = whole.splits[draw % len(whole.splits)]
        sample = draw_sample(pools.train, whole.data.labels, per_class, draw)
        more = pools.validation if protocol == "holdout" else sample[:0]
        splits.append(dataclasses.replace(pools, train=sample, validation=more))
    data = dataclasses.replace(whole, splits=splits, folds=FOLDS * (protocol != "holdout"))
    sizes = [{pool: len(rows) for pool, rows in split.pools().items()} for split in splits]
    sizes = [{"validation": 0} | each for each in sizes]
    facts = {name: dataclasses.replace(header.data[name], pools=sizes)}
    ledger = Ledger(ready.ledger.folder, dataclasses.replace(header, data=facts), {})
    schedule, runner = Schedule(ledger), TrialRunner(make_workspace(header.study, {name: data}))
    while pack := schedule.next_pack():
        ledger.records |= {o.record.spec.key: o.record for o in runner.run_pack(pack.trials)}
        schedule.finished(*pack.trials)
    for status in schedule.statuses:
        (record,), pools = status.replicates, sizes[status.split]
        yield {
            **{"dataset": name, "per_class": per_class, "protocol": protocol},
            **{"method": record.spec.method, "draw": status.split},
            **{"labels": pools["train"], "extra_labels": pools["validation"]},
            **{key: record.measures[key] for key in ("val_accuracy", "test_accuracy")},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="DATA", help=f"of {', '.join(SIZES)}")
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "results" / "few-labels.csv")
    options = parser.parse_args()
    rows = pd.read_csv(options.out).to_dict("records") if options.out.exists() else []
    done = {(row["dataset"], row["per_class"], row["protocol"]) for row in rows}
    for name in options.names or SIZES:
        for case in ((name, n, p) for n in SIZES[name] for p in ("defaults", "cv", "holdout")):
            if case not in done:
                rows += (found := list(scores(*case)))
                pd.DataFrame(rows).to_csv(options.out, index=False, float_format="%.5g")
                print(*case, f"{pd.DataFrame(found).test_accuracy.mean():.1%}", flush=True)


if __name__ == "__main__":
    main()
