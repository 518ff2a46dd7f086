"""What the pick gains or loses when the unlabelled rows are not what the labelled ones promise.

    python benchmarks/unlabelled_harm.py [--out docs/results/unlabelled-harm.csv]

Each draw has five labels in each of half of the classes, and runs a study without unlabelled rows
and one with each kind. They have the default methods at their first settings, less the networks
that take no unlabelled rows. What the file already holds is not run again.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cases import table
from harness import ROOT
from sklearn.datasets import load_digits

import drtstudy

SOURCES = ("digits", "texture", "mfeat_factors")
DRAWS = 3
PER_CLASS = 5
LEFT_OUT = ("drt", "robust-drt", "dml", "softmax", "mcml")
Rows = tuple[np.ndarray, np.ndarray]


def rows_of(name: str) -> Rows:
    if name == "digits":
        return load_digits(return_X_y=True)
    frame, _ = table(name)
    return frame.drop(columns="target").to_numpy(float), frame["target"].to_numpy()


def drawn(x: np.ndarray, y: np.ndarray, seed: int) -> tuple[Rows, Rows, dict[str, np.ndarray]]:
    """The labelled rows, the test rows, and each kind of unlabelled rows."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.unique(y))
    known = [rng.permutation(np.flatnonzero(y == label)) for label in classes[: len(classes) // 2]]
    parts = [np.split(rows, [PER_CLASS, len(rows) // 3]) for rows in known]
    given, test, rest = (np.concatenate(part) for part in zip(*parts, strict=True))
    strangers = rng.permutation(np.flatnonzero(np.isin(y, classes[len(known) :])))[: len(rest)]
    common = parts[0][2]
    rare = rng.permutation(np.setdiff1d(rest, common))[: round(len(common) * 5 / 95)]
    noise = rng.normal(x.mean(axis=0), x.std(axis=0), x[rest].shape)
    unlabelled = {
        "none": x[:0],
        "alike": x[rest],
        "unknown classes": x[np.concatenate([rest, strangers])],
        "imbalance": x[np.concatenate([common, rare])],
        "half noise": np.concatenate([x[rest], noise]),
        "only noise": noise,
    }
    return (x[given], y[given]), (x[test], y[test]), unlabelled


def picked(given: Rows, test: Rows, unlabelled: np.ndarray) -> tuple[str, float]:
    study = {
        "data": {"source": given, "test": test, "unlabelled": unlabelled},
        "replicates": 1,
        "search": {"trials": 0, "repeats": 1},
        "stress": {},
    }
    without = [f"methods.{label}=" for label in LEFT_OUT]
    quietly = {"in_process": True, "progress": False, "report": False}
    with tempfile.TemporaryDirectory() as scratch:
        board = drtstudy.run(
            study, Path(scratch, "study"), overrides=without, **quietly
        ).leaderboard()
    return board.index[board.index != "pick"][0], board["accuracy"].iloc[0]


def cases(done: set[tuple[str, int]]) -> Iterator[list[dict[str, object]]]:
    for seed, name in itertools.product(range(DRAWS), SOURCES):
        if (name, seed) not in done:
            given, test, kinds = drawn(*rows_of(name), seed)
            found = {kind: picked(given, test, rows) for kind, rows in kinds.items()}
            yield [
                {"dataset": name, "draw": seed, "unlabelled": kind, "pick": best, "accuracy": score}
                for kind, (best, score) in found.items()
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    usual = ROOT / "docs" / "results" / "unlabelled-harm.csv"
    parser.add_argument("--out", type=Path, default=usual)
    out = parser.parse_args().out
    rows = pd.read_csv(out).to_dict("records") if out.exists() else []
    for found in cases({(row["dataset"], row["draw"]) for row in rows}):
        rows += found
        pd.DataFrame(rows).to_csv(out, index=False, float_format="%.5g")
        print(pd.DataFrame(found).to_string(header=False, index=False), flush=True)


if __name__ == "__main__":
    main()
