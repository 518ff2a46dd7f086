"""The attack's speed against Foolbox's at equal strength, and its memory against the rows.

    python benchmarks/attacks.py

It needs MNIST and Linux.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from attack_library import NearestNeighbour, foolbox_survivors
from harness import Sheet, in_new_process, megabytes_now, peak_megabytes
from torch import Tensor

import drtstudy
from drtstudy.attacks import Targets, Victim, attack
from drtstudy.datasets import LOADERS
from drtstudy.learning.knn import Points
from drtstudy.models.heads.neighbours import NearestExamples

RADIUS, ROWS, STEPS = 1.58, 300, (25, 50, 100, 200, 400)
Network = Callable[[Tensor], Tensor]


def mnist(rows: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """30 training images of each class with their labels, and other images with theirs."""
    data = LOADERS["mnist"]()
    train = np.concatenate([np.flatnonzero(data.labels == label)[:30] for label in range(10)])
    parts = (
        (torch.tensor(data.x[at] / 255, dtype=torch.float32), torch.tensor(data.labels[at]))
        for at in (train, np.arange(10_000, 10_000 + rows))
    )
    return tuple(tensor for part in parts for tensor in part)


def trained(train: Tensor, labels: Tensor, **options: object) -> Network:
    estimator = drtstudy.DRT(isometry="worst_case", lr=0.005, t_pos_scale=0.7, **options)
    return (
        estimator.fit(train.numpy(), labels.numpy()).network_.float().eval().requires_grad_(False)
    )


def our_survivors(
    network: Network, train: Tensor, train_labels: Tensor, x: Tensor, labels: Tensor
) -> Tensor:
    references = Points(network(train), train_labels, torch.arange(len(train)))
    scale = torch.ones(x.shape[1], dtype=torch.float64)
    vote = NearestExamples(references)
    model = Victim(lambda rows: network(rows.float()), vote, references, train, scale)
    rows = Targets(x.double(), labels, torch.full_like(labels, -1), -x, 1 - x)
    right = ~model.fooled_by(rows, torch.zeros_like(x))
    return attack(model, rows, right, 2, [RADIUS], seed=0).robust[0]


def timed(survivors: Callable[[], Tensor]) -> tuple[float, float]:
    """The accuracy that is left in per cent, and the seconds."""
    began = time.process_time()
    return 100 * survivors().float().mean().item(), time.process_time() - began


def race(sheet: Sheet) -> None:
    """Foolbox gets more and more steps, until it is within a point of drtstudy or gives up."""
    data = mnist(ROWS)
    lenet = {"network": "lenet", "shape": (1, 28, 28), "dim": 128, "weight_decay": 3}
    network = trained(*data[:2], steps=250, batch_size=80, **lenet)
    left, seconds = timed(partial(our_survivors, network, *data))
    sheet.note("drtstudy", f"{seconds:.1f} s", f"leaves {left:.1f}%")
    classifier = NearestNeighbour(network, *data[:2])
    for kind in ("PGD", "DDN"):
        for steps in STEPS:
            theirs, taken = timed(
                partial(foolbox_survivors, classifier, *data[2:], 2, RADIUS, steps, (kind,))
            )
            if theirs <= left + 1:
                break
        sheet.same(kind, left <= theirs + 1)
        detail = f"{steps} steps leave {theirs:.1f}% in {taken:.1f} s"
        sheet.note(f"faster than Foolbox's {kind}", f"{taken / seconds:.2f}×", detail)


def memory(rows: int) -> float:
    """Megabytes that the attack adds to those of the data and the network."""
    torch.set_num_threads(1)
    data = mnist(rows)
    network = trained(*data[:2], steps=20, hidden=[64])
    our_survivors(network, *data[:2], data[2][:10], data[3][:10])
    before = megabytes_now()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    our_survivors(network, *data)
    return peak_megabytes() - before


def main() -> int:
    torch.set_num_threads(1)
    race(sheet := Sheet())
    few, many = (in_new_process(memory, rows) for rows in (2000, 8000))
    detail = f"{few:.0f} MB for 2,000 rows, {many:.0f} MB for 8,000"
    sheet.note("memory for four times the rows", f"{many / few:.2f}×", detail)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
