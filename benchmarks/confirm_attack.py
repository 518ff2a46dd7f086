"""Has Foolbox attack the models of a finished MNIST study, on the same rows.

python benchmarks/confirm_attack.py runs/mnist-robust robust-drt [--steps 500] [--replicates 1]
"""

import argparse
import sys

import numpy as np
import torch
from attack_library import NearestNeighbour, foolbox_survivors
from harness import Sheet
from torch import Tensor, nn

import drtstudy
from drtstudy.models.fitted import Model

SIZE = 0.25


class OnUnitPixels(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.module = model.to_torch()

    def forward(self, x: Tensor) -> Tensor:
        return self.module(255 * x)


def as_classifier(model: Model, pixels: Tensor, labels: Tensor) -> nn.Module:
    if model.stages.classifier:
        return OnUnitPixels(model)
    train = model.training_rows
    means = model.description.rule == "mean"
    return NearestNeighbour(OnUnitPixels(model), pixels[train], labels[train], means)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("method")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--replicates", type=int, default=1)
    arguments = parser.parse_args()
    results = drtstudy.load(arguments.folder)
    data = drtstudy.load_data(results)
    pixels = torch.tensor(data.x / 255).float()
    labels = torch.tensor(data.labels)
    outcomes = results.outcomes(arguments.method, f"attack/{SIZE}")
    rows = data.rows_at(outcomes.index)
    radius = SIZE * results.view.header.data["mnist"].neighbour["l2"]

    def survivors(replicate: int) -> np.ndarray:
        model = results.model(arguments.method, replicate=replicate)
        classifier = as_classifier(model, pixels, labels)
        attacked = pixels[rows], labels[rows]
        return foolbox_survivors(classifier, *attacked, 2, radius, arguments.steps).numpy()

    theirs = np.stack([*map(survivors, range(arguments.replicates))], axis=1)
    ours = outcomes.to_numpy()[:, : arguments.replicates] == 1
    sheet = Sheet()
    sheet.note("the study's attack leaves", f"{ours.mean():.1%}", f"{len(rows)} rows, {radius:.3f}")
    sheet.note("Foolbox's PGD and DDN leave", f"{theirs.mean():.1%}")
    sheet.note("rows that only Foolbox fools", f"{100 * (ours & ~theirs).mean():.2f}%")
    sheet.same("the attacked accuracy", ours.mean() <= theirs.mean() + 0.01)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
