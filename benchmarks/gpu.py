"""Checks CUDA against the CPU, and times packs, attacks and fine-tuning on one GPU.

    python benchmarks/gpu.py [--packed 256] [--steps 120] [--rows 100]

It needs only torch and numpy, and runs from a clone without installing anything. The exit status
is 1 if a check fails.
"""

import argparse
import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # as in a study's workers
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import torch
from gpu_work import METHODS, NETWORKS, Found, attacked, fine_tuning, fits, training

from drtstudy.learning.packs import graphs

CHECK_STEPS = 5  # rounding differences grow with every step, on any device
TOLERANCE = 1e-2  # relative; Adam's first steps magnify any rounding of a small gradient
LEAST_AGREEMENT = 0.95  # of the decisions
LENETS = 8  # a pack of LeNets is this many times smaller
ALONE = 4  # fits that are timed one at a time


def check(name: str, work: Callable[[], Found], expected: Found) -> bool:
    found, again = work(), work()
    error = float((found.numbers - expected.numbers).abs().max() / expected.numbers.abs().max())
    agreement = float((found.decisions == expected.decisions).float().mean())
    repeats = all(map(torch.equal, found, again))
    passed = error <= TOLERANCE and agreement >= LEAST_AGREEMENT and repeats
    verdict = "ok" if passed else "FAILED"
    print(f"{name:28} {error:8.1e} {agreement:10.1%} {repeats!s:>8}  {verdict}", flush=True)
    return passed


def check_training(device: str, rows: int, steps: int) -> list[bool]:
    passed = []
    for kind in NETWORKS:
        for method in METHODS:
            work = partial(training, kind, method, rows, min(steps, CHECK_STEPS), 2)
            expected = work("cpu", False)
            for form, packed in (("alone", False), ("packed", True)):
                name = f"{kind}, {method}, {form}"
                passed.append(check(name, partial(work, device, packed), expected))
    return passed


def check_graphs(device: str, rows: int) -> list[bool]:
    """A fall-back counts as a failure here, though a study would go on."""
    passed = []
    for kind, method in ((kind, method) for kind in NETWORKS for method in METHODS):
        work = partial(training, kind, method, rows, 30, 2, device, True)
        with without_graphs():
            expected = work()
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            passed.append(check(f"{kind}, {method}, graph", work, expected))
        for text in {str(w.message) for w in warned if graphs.NO_GRAPH in str(w.message)}:
            print(f"  FAILED: {text}")
            passed.append(False)
    return passed


def without_graphs() -> mock._patch:
    return mock.patch.object(graphs, "cuda_graph", None)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """Each kind of work ends by reading from the device. The checks have warmed it up."""
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def time_packs(device: str, rows: int, steps: int, packed: int) -> None:
    heads = ("pack", "1 CPU", "alone", "packed", "no graph", "gain")
    print(f"\n{'ms for each fit':20}", *(f"{head:>9}" for head in heads))
    for kind in NETWORKS:
        members, few = (packed, ALONE) if kind == "mlp" else (max(1, packed // LENETS), 1)
        for method in METHODS:
            work = partial(fits, kind, method, rows, steps)
            on_cpu, alone = seconds(work, 1, "cpu", False), seconds(work, few, device, False) / few
            together = seconds(work, members, device, True) / members
            with without_graphs():
                eager = seconds(work, members, device, True) / members
            times = (f"{1000 * each:9.1f}" for each in (on_cpu, alone, together, eager))
            print(f"{f'{kind}, {method}':20} {members:9}", *times, f"{alone / together:8.1f}×")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", help="cpu tries out the script itself")
    parser.add_argument("--packed", type=int, default=256, help="trials in a pack")
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--rows", type=int, default=100)
    options = parser.parse_args()
    device, rows, steps = options.device, options.rows, options.steps
    if device != "cpu" and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no CUDA device.")
    hardware = "the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(True, warn_only=True)
    print(f"torch {torch.__version__} on {hardware}; {rows} rows, {steps} steps\n")
    print(f"{'':28} {'error':>8} {'decisions':>10} {'repeats':>8}")
    # On a CPU, a study would train LeNets one by one.
    with mock.patch("drtstudy.methods.network.packs", return_value=True):
        passed = check_training(device, rows, steps)
        passed += check_graphs(device, rows) if device != "cpu" else []
        (victim,) = fits("lenet", "robust drt", rows, steps, 1, device, False)
        attack = partial(attacked, victim.network, rows)
        short = partial(fine_tuning, rows, min(steps, CHECK_STEPS))
        for name, work in (("attack", attack), ("fine-tuning", short)):
            passed.append(check(name, partial(work, device), work("cpu")))
        time_packs(device, rows, steps, options.packed)
    print(f"\n{'seconds':20} {'1 CPU':>9} {'device':>9} {'gain':>9}")
    for name, work in (("attack", attack), ("fine-tuning", partial(fine_tuning, rows, steps))):
        on_cpu, there = seconds(work, "cpu"), seconds(work, device)
        print(f"{name:20} {on_cpu:9.2f} {there:9.2f} {on_cpu / there:8.1f}×")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
