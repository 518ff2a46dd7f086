"""A search on MNIST at 30 per class, with pruning and without.

python benchmarks/pruning.py [--keep DIR]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Sheet, fixed

import drtstudy
from drtstudy.results import Results

STEPS = 100
NOISE = 0.005  # the standard error of an accuracy on the 3,000 validation images that choose


def steps_and_seconds(results: Results, method: str | None = None) -> np.ndarray:
    trials = results.trials.query("phase == 'search'")
    trials = trials[trials.method == method] if method else trials
    steps = trials.reindex(columns=["pruned_at_step"]).pruned_at_step.fillna(STEPS)
    return np.array([steps.sum(), trials.seconds.sum()])


def accuracies(results: Results, method: str) -> np.ndarray:
    """On the test images. The two studies' replicates have the same samples, in the same order."""
    trials = results.trials
    return trials[
        (trials.phase == "replicate") & (trials.method == method)
    ].test_knn_accuracy.values


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--methods", nargs="+", default=["drt", "dml", "softmax", "mcml"])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--replicates", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder in which the studies can be continued")
    options, sheet = parser.parse_args(), Sheet()
    study = {
        "data": {"source": "mnist", "validation_fraction": 0.05},
        "train_per_class": 30,
        "network": "lenet",
        "training": {"steps": STEPS, "batch_size": 100},
        "methods": options.methods,
        "replicates": options.replicates,
    }
    with tempfile.TemporaryDirectory() as temporary:
        pruned, whole = (
            drtstudy.run(
                fixed(study | {"search": {"trials": options.trials, "prune": name == "pruned"}}),
                (options.keep or Path(temporary)) / name,
                progress=False,
                report=False,
            )
            for name in ("pruned", "whole")
        )
    for method in options.methods:
        share, _ = steps_and_seconds(pruned, method) / steps_and_seconds(whole, method)
        own, other = (accuracies(results, method) for results in (pruned, whole))
        detail = f"test {own.mean():.2%} against {other.mean():.2%}; "
        detail += f"by replicate, in points: {np.round(100 * (own - other), 2)}"
        sheet.note(f"{method}: steps", f"{share:.2f}×", detail)
        sheet.same(method, (own - other).mean() > -NOISE)
    steps, seconds = steps_and_seconds(pruned) / steps_and_seconds(whole)
    sheet.note("training steps of the searches", f"{steps:.2f}×", f"their seconds: {seconds:.2f}×")
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
