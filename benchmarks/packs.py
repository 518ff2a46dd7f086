"""Fits in packs against fits one by one, and the sizes on which the rule for packs rests.

    python benchmarks/packs.py [--sizes]

One by one is the plain training loop, which `resources.pack: 0` selects. Both sides include each
fit's set-up, and no scoring.
"""

import argparse
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from harness import Sheet, medians
from sklearn.datasets import load_digits

from drtstudy.learning.batches import Sample
from drtstudy.learning.fit import Fit
from drtstudy.learning.knn import Points, knn_predict
from drtstudy.learning.packs.pack import train_together
from drtstudy.methods import packing
from drtstudy.methods.base import Task
from drtstudy.methods.config import TrialConfig

QUICK_START = {"dim": 32, "network.kind": "mlp", "network.hidden": [256], "training.steps": 120}
DIGITS = load_digits()
X, Y = torch.tensor((DIGITS.data - 5) / 6).float(), torch.tensor(DIGITS.target)


def drawn(rows: int, seed: int) -> torch.Tensor:
    order = torch.randperm(len(Y), generator=torch.Generator().manual_seed(seed))
    return torch.cat([order[Y[order] == label][: rows // 10] for label in range(10)])


def fits(config: TrialConfig, rows: int, members: int, packed: bool) -> list[Fit]:
    started = []
    for seed in range(members):
        x, shape = X[own := drawn(rows, seed)], (1, 8, 8)
        if config.architecture["kind"] == "lenet":
            x = torch.nn.functional.interpolate(x.view(-1, *shape), 28).flatten(1)
            shape = (1, 28, 28)
        task = Task(Sample(x, Y[own], shape), config, seed, torch.device("cpu"), packs=packed)
        started.append(config.method.fit(task))
        if not packed:
            started[-1].finish()
    train_together(stop for fit in started for stop in fit.stops())
    return [fit.finish() for fit in started]


def accuracy(found: list[Fit], rows: int) -> float:
    right = []
    for seed, fit in enumerate(found):
        points = Points(fit.network.embed(X), Y, torch.arange(len(Y)))
        right.append((knn_predict(points, points.take(drawn(rows, seed))) == Y).float().mean())
    return float(torch.stack(right).mean())


def race(
    objective: str, values: dict[str, Any], rows: int, members: int, rounds: int
) -> tuple[float, str]:
    config = TrialConfig.of(objective, {"network.activation": "relu"} | QUICK_START | values)
    packed, plain = medians(
        lambda: fits(config, rows, members, True),
        lambda: fits(config, rows, 1, False),
        rounds=rounds,
    )
    work = packing.step_work(config, (1, 28, 28) if "lenet" in values.values() else (64,), rows)
    detail = f"{1000 * packed / members:.0f} ms a fit against {1000 * plain:.0f}; step {work:.0e}"
    return members * plain / packed, detail


def sizes() -> Iterator[tuple[str, str, dict[str, Any], int, int]]:
    for members in (1, 2, 4, 16, 32):
        yield f"a pack of {members}", "drt", {}, 100, members
    for rows in (50, 300, 500):
        yield f"{rows} rows", "drt", {}, rows, 10
    yield "batches of 64", "drt", {"training.batch_size": 64}, 300, 10
    for objective in ("dml", "softmax", "mcml"):
        yield objective, objective, {}, 100, 10
    yield "robust DRT", "drt", {"isometry": "worst_case"}, 100, 10
    wide = {"network.hidden": [1024, 512], "dim": 128, "training.steps": 30}
    for rows in (100, 300):
        yield f"hidden [1024, 512], {rows} rows", "drt", wide, rows, 4
    yield "LeNet", "drt", {"network.kind": "lenet", "training.steps": 10}, 100, 4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", action="store_true", help="also other sizes and objectives")
    options, sheet = parser.parse_args(), Sheet()
    torch.set_num_threads(1)
    ratio, detail = race("drt", {}, 100, 10, rounds=9)
    sheet.note("ten fits of DRT on digits, 10 per class", f"{ratio:.2f}×", detail)
    config = TrialConfig.of("drt", {"network.activation": "relu"} | QUICK_START)
    packed, plain = (accuracy(fits(config, 100, 10, own), 100) for own in (True, False))
    sheet.note("their accuracy", f"{packed:.2%}", f"{plain:.2%} one by one")
    sheet.same("the accuracy", abs(packed - plain) < 0.002)
    with mock.patch("drtstudy.methods.network.packs", return_value=True):  # beyond the rule too
        for name, *case in sizes() if options.sizes else ():
            ratio, detail = race(*case, rounds=2)
            sheet.note(name, f"{ratio:.2f}×", detail)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
