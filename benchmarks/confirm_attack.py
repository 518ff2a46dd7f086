"""Exports a method of a finished MNIST study, and has Foolbox attack the same rows.

python benchmarks/confirm_attack.py runs/mnist-robust robust-drt [--steps 500]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import torch
from attack_library import foolbox_survivors
from harness import Sheet

import drtstudy

SIZE = 0.25


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("method")
    parser.add_argument("--steps", type=int, default=500)
    arguments = parser.parse_args()
    results, method = drtstudy.load(arguments.folder), arguments.method
    with tempfile.TemporaryDirectory() as scratch:
        drtstudy.export(arguments.folder, folder := Path(scratch, "model"), method=method)
        module = drtstudy.load_model(folder).to_torch()  # of the first replicate
    data, outcomes = drtstudy.load_data(results), results.outcomes(method, f"attack/{SIZE}")
    train, rows = results.model(method).training_rows, outcomes.index.to_numpy()
    radius = SIZE * results.view.header.data["mnist"].neighbour["l2"]
    theirs = foolbox_survivors(
        lambda x: module(255 * x),
        torch.tensor(data.x[train] / 255).float(),
        torch.tensor(data.labels[train]),
        torch.tensor(data.x[rows] / 255).float(),
        torch.tensor(data.labels[rows]),
        2,
        radius,
        arguments.steps,
    ).numpy()
    ours, sheet = outcomes.iloc[:, 0].to_numpy() == 1, Sheet()
    sheet.note("the study's attack leaves", f"{ours.mean():.1%}", f"{len(rows)} rows, {radius:.3f}")
    sheet.note("Foolbox's PGD and DDN leave", f"{theirs.mean():.1%}")
    sheet.note("rows that only Foolbox fools", f"{100 * (ours & ~theirs).mean():.2f}%")
    sheet.same("the attacked accuracy", ours.mean() <= theirs.mean() + 0.01)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
