"""`suggest` and `audit` beside scikit-activeml and cleanlab, on data that set no default.

    python benchmarks/labelling.py strategies|audit PEERS_PYTHON

PEERS_PYTHON is the interpreter of a venv that has those two. What the file in docs/results already
holds is not run again.
"""

import argparse
import json
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from labelling_cases import KIND_OF, extend, numbers, settings_for
from labelling_peers import ROUNDS, Predictor, accuracies

import drtstudy
from drtstudy.learning.coverage import covering_rows, doubt
from drtstudy.workflows.candidates import RANDOM_SHARE

SEEDS = 3
POOL_ROWS, POOL_ROWS_OF_A_CLASS, TEST_ROWS = 2000, 50, 2000
AUDITED_ROWS, AUDITED_ROWS_OF_A_CLASS = 600, 15
FLIPPED = 0.05


def asked(python: str, work: str, case: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(Path(scratch, "case.npz"), **case)
        command = [python, Path(__file__).with_name("labelling_peers.py"), work, "case.npz"]
        return json.loads(subprocess.check_output(command, cwd=scratch))


def strategies(python: str, name: str, seed: int) -> list[dict[str, Any]]:
    """Each round labels two rows for each class, or at least 20."""
    x, y = numbers(name)
    classes = int(y.max()) + 1
    size = min(max(POOL_ROWS, POOL_ROWS_OF_A_CLASS * classes), round(0.7 * len(y)))
    pool, test = np.split(
        np.random.default_rng(seed).permutation(len(y))[: size + TEST_ROWS], [size]
    )
    batch = min(max(2 * classes, 20), size // (2 * ROUNDS))
    case = {"x": x[pool], "y": y[pool], "test_x": x[test], "test_y": y[test], "seed": seed}
    case |= {"classes": classes, "batch": batch, "is_table": KIND_OF[name] == "table"}
    points = torch.tensor(x[pool])

    def at_random(labelled: np.ndarray, count: int, model: Predictor | None) -> np.ndarray:
        return np.setdiff1d(np.arange(size), labelled)[:count]

    def covering(labelled: np.ndarray, count: int, model: Predictor | None) -> np.ndarray:
        return covering_rows(points, count, labelled)

    def doubting(labelled: np.ndarray, count: int, model: Predictor | None) -> np.ndarray:
        return covering_rows(points, count, labelled, doubt(model(x[pool])) if model else None)

    tested: list[int] = []

    def mixed(labelled: np.ndarray, count: int, model: Predictor | None) -> np.ndarray:
        drawn = at_random(labelled, round(RANDOM_SHARE * count), model)
        tested.extend(drawn)
        weights = doubt(model(x[pool])) if model else None
        trained = np.setdiff1d(labelled, tested)
        return np.append(
            drawn, covering_rows(points, count - len(drawn), trained, weights, None, tested)
        )

    longer = accuracies(case, at_random, 2 * ROUNDS)
    found = {"random": longer[:ROUNDS], "random, twice as many": longer[1::2]}
    ours = {"coverage": covering, "coverage and doubt": doubting, "with random rows": mixed}
    found |= {label: accuracies(case, strategy) for label, strategy in ours.items()}
    found |= asked(python, "strategies", case)
    return [
        {"strategy": label, "batch": batch} | {f"round_{n}": a for n, a in enumerate(own, 1)}
        for label, own in found.items()
    ]


def audit(python: str, name: str, seed: int) -> list[dict[str, Any]]:
    """The share of flipped labels among as many top suspects. The study runs its first round."""
    x, truth = numbers(name)
    classes = int(truth.max()) + 1
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(truth))[: max(AUDITED_ROWS, AUDITED_ROWS_OF_A_CLASS * classes)]
    flipped = np.arange(round(FLIPPED * len(rows)))
    y = truth[rows]
    y[flipped] = (y[flipped] + rng.integers(1, classes, len(flipped))) % classes
    order = rng.permutation(len(rows))
    x, y, wrong = x[rows][order], np.unique(y[order], return_inverse=True)[1], order < len(flipped)
    settings = settings_for(name)
    study = {"data": {"source": (x, y)}, "splits": 1} | settings
    with tempfile.TemporaryDirectory() as scratch:
        quietly = {"in_process": True, "progress": False, "report": False}
        ranked = drtstudy.run(study, Path(scratch, "study"), budget=0.01, **quietly).suspects()
    tops = {"audit": ranked.index.to_numpy()}
    theirs = asked(python, "suspicions", {"x": x, "y": y, "is_table": KIND_OF[name] == "table"})
    tops |= {f"cleanlab, {label}": np.argsort(own)[::-1] for label, own in theirs.items()}
    return [
        {"ranking": label, "flipped": len(flipped), "precision": wrong[top[: len(flipped)]].mean()}
        for label, top in tops.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", choices=["strategies", "audit"])
    parser.add_argument("python")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    work = {"strategies": strategies, "audit": audit}[arguments.work]
    cases = [(name, seed) for seed in range(SEEDS) for name in KIND_OF]
    file = f"labelling-{arguments.work}.csv"
    extend(file, cases, lambda name, seed: work(arguments.python, name, seed))


if __name__ == "__main__":
    main()
