"""Checks CUDA against the CPU, and times each objective alone and packed on one GPU.

    python benchmarks/gpu.py [--packed 4] [--steps 100] [--rows 300]

It needs only torch and numpy, and runs from a clone without installing anything. The work is the
DRT paper's network on seeded 28×28 images. The exit status is 1 if a check fails.
"""

import argparse
import multiprocessing
import os
import sys
import time
from pathlib import Path

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # as in a study's workers
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import torch
from torch import Tensor

from drtstudy.learning.knn import Points, knn_predict
from drtstudy.learning.networks import build_network
from drtstudy.learning.training import fit
from drtstudy.methods import METHODS
from drtstudy.settings.shared import TrainingSettings

NAMES = ("drt", "dml", "softmax", "mcml")
SHAPE = (1, 28, 28)
CHECK_STEPS = 5  # rounding differences grow with every step, on any device
LOSS_TOLERANCE = 1e-2  # relative; Adam's first steps magnify any rounding of a small gradient
LEAST_AGREEMENT = 0.98  # of the 1-NN predictions


def images(rows: int, seed: int) -> Points:
    centres = torch.randn(10, 784, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(rows) % 10
    noise = torch.randn(rows, 784, generator=torch.Generator().manual_seed(seed))
    return Points(centres[labels] + 0.5 * noise, labels, seed * rows + torch.arange(rows))


def trial(name: str, device: str, rows: int, steps: int) -> tuple[Tensor, Tensor]:
    """The loss curve, and the 1-NN predictions for fresh rows."""
    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.manual_seed(0)
    train, test, method = images(rows, 1), images(3 * rows, 2), METHODS[name]()
    network = build_network({"kind": "lenet", "activation": "relu"}, SHAPE, 128)
    objective = method.objective()
    x, training = train.z.view(-1, *SHAPE), TrainingSettings(steps=steps, batch_size="full")
    curves = fit(network, objective, x, train.labels, training, 0, torch.device(device))
    predicted = knn_predict(*(part.moved_to(network.embed(part.z)) for part in (test, train)))
    return torch.tensor(list(curves.terms.values())).sum(dim=0), predicted.cpu()


def check(name: str, device: str, rows: int) -> bool:
    (loss, labels), (expected, on_cpu), (again, _) = (
        trial(name, where, rows, CHECK_STEPS) for where in (device, "cpu", device)
    )
    error = float(((loss - expected).abs() / expected.abs().max()).max())
    agreement, repeats = float((labels == on_cpu).float().mean()), torch.equal(loss, again)
    passed = error <= LOSS_TOLERANCE and agreement >= LEAST_AGREEMENT and repeats
    verdict = "ok" if passed else "FAILED"
    print(f"{name:8} {error:10.1e} {agreement:12.1%} {repeats!s:>8}  {verdict}", flush=True)
    return passed


def seconds(name: str, device: str, rows: int, steps: int) -> float:
    trial(name, device, rows, 2)  # start-up is no trial's time
    if _together:
        _together.wait()
    began = time.perf_counter()
    trial(name, device, rows, steps)  # which ends by reading from the device
    return time.perf_counter() - began


_together = None


def _join(barrier: object) -> None:
    global _together
    _together = barrier


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", help="cpu tries out the script itself")
    parser.add_argument("--packed", type=int, default=4, help="trials at once")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rows", type=int, default=300)
    options = parser.parse_args()
    device, rows, packed = options.device, options.rows, options.packed
    if device != "cpu" and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no CUDA device.")
    hardware = "the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    print(f"torch {torch.__version__} on {hardware}; {rows} rows, {options.steps} steps\n")
    print(f"{'':8} {'loss error':>10} {'same 1-NN':>12} {'repeats':>8}")
    passed = [check(name, device, rows) for name in NAMES]

    print(f"\n{'':8} {'1 CPU, s':>10} {'alone, s':>10} {'packed, s':>10} {'packed/alone':>13}")
    context = multiprocessing.get_context("spawn")  # one process per trial, as under Ray
    with context.Pool(packed, _join, [context.Barrier(packed)]) as pool:
        for name in NAMES:
            on_cpu, alone = (seconds(name, where, rows, options.steps) for where in ("cpu", device))
            work = [(name, device, rows, options.steps)] * packed
            together = max(pool.starmap(seconds, work, chunksize=1))
            rate = packed * alone / together
            print(f"{name:8} {on_cpu:10.2f} {alone:10.2f} {together:10.2f} {rate:12.1f}×")
    print(f"\nThe last column is the trials per second of {packed} at once, over those of one.")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
