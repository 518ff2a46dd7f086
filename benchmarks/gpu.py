"""Runs the CUDA tests on this machine's GPU, and then times it. It takes under eight minutes.

    python benchmarks/gpu.py [--whole]

It runs from a clone, and needs neither Ray nor MLflow. The exit status is that of the tests.
`--whole` needs both, and takes longer: it runs the default study in packs and one trial at a time.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # as in a study's workers
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import torch
from harness import ROOT, Sheet
from running import loaded, seconds_of

import drtstudy
from drtstudy.learning.graph import Graph
from drtstudy.learning.packs import graphs
from drtstudy.ledger.folder import Ledger
from drtstudy.study.cells import cells_of
from drtstudy.trial.run import TrialRunner

DEFAULT_STUDY = {"data": "digits", "search": {"repeats": 5}, "replicates": 10}
NETWORKS = ["drt", "robust-drt", "dml", "softmax", "mcml"]
TESTS_SECONDS = 200  # after which the timings are cut down, so that the whole ends in time


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """Each kind of work ends by reading from the device."""
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def time_packs(sheet: Sheet, device: str, sizes: list[int], steps: int) -> None:
    """Whole search trials, with their setting up and scoring."""
    study, workspace = loaded(DEFAULT_STUDY | {"methods": NETWORKS, "training": {"steps": steps}})
    packed = TrialRunner(workspace, device)
    plain = TrialRunner(replace(workspace, packs=False), device)
    for cell in cells_of(study)[:2]:
        specs = [cell.trial(0, "search", 0, cell.start(), seed) for seed in range(max(sizes))]
        for runner in (packed, plain):  # which warms the device up
            runner.run(specs[0])
        alone = seconds(plain.run, specs[0])
        sheet.note(f"{cell.name}, in the plain loop", f"{1e3 * alone:.0f} ms")
        for size in sizes:
            each = seconds(packed.run_pack, specs[:size]) / size
            sheet.note(f"  in a pack of {size}", f"{1e3 * each:.0f} ms", f"{alone / each:.1f}×")
        with mock.patch.object(graphs, "cuda_graph", None):
            each = seconds(packed.run_pack, specs[: sizes[0]]) / sizes[0]
        sheet.note(f"  in a pack of {sizes[0]}, without graphs", f"{1e3 * each:.0f} ms")


def time_graph(sheet: Sheet, device: str, rows: int) -> None:
    z = torch.randn(rows, 128)
    on_cpus, there = seconds(Graph.of, z), seconds(Graph.of, z, device)
    sheet.note(f"the graph of {rows:,} rows", f"{there:.2f} s", f"{on_cpus / there:.1f}× the CPUs")


def time_study(sheet: Sheet, device: str, budget: float, steps: int) -> None:
    """The default study's networks in one process, against some of its trials one at a time."""
    study: dict[str, Any] = DEFAULT_STUDY | {"methods": NETWORKS, "training": {"steps": steps}}
    study |= {"resources": {"gpu": int(device == "cuda")}}
    with tempfile.TemporaryDirectory() as folder, mock.patch("drtstudy.workflows.run.start_mirror"):
        drtstudy.run(study, folder, in_process=True, progress=False, report=False, budget=budget)
        records = list(Ledger.open(folder).records.values())
    plain = TrialRunner(replace(loaded(study)[1], packs=False), device)
    until = time.monotonic() + budget / 3
    alone = packed = 0.0
    for record in random.Random(0).sample(records, len(records)):
        alone += plain.run(record.spec).record.seconds
        packed += record.seconds
        if time.monotonic() > until:
            break
    detail = f"{len(records):,} trials ended within {budget:.0f} s"
    sheet.note("the study's packs, over one trial at a time", f"{alone / packed:.1f}×", detail)


def time_whole_study(sheet: Sheet) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study.yaml")
        study.write_text(json.dumps(DEFAULT_STUDY))
        packed = seconds_of(study, Path(scratch, "packed"))
        one_by_one = ["--set", "resources={gpu: 1, pack: 0, workers: 1}"]
        alone = seconds_of(study, Path(scratch, "alone"), *one_by_one)
    detail = f"{packed:.0f} s against {alone:.0f}"
    sheet.note("the default study, over one trial at a time", f"{alone / packed:.1f}×", detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--try-out", action="store_true", help="a few steps of each, on the CPU")
    options = parser.parse_args()
    if not (options.try_out or torch.cuda.is_available()):
        parser.error(f"torch {torch.__version__} finds no CUDA device.")
    device = "cpu" if options.try_out else "cuda"
    print(
        f"torch {torch.__version__} on", torch.cuda.get_device_name() if device == "cuda" else "CPU"
    )
    began = time.monotonic()
    chosen = ["-k", "softmax-True or study_packs"] if options.try_out else []
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/cuda", *chosen]
    status = subprocess.run(tests, cwd=ROOT).returncode
    sheet = Sheet()
    if options.try_out:
        sizes, steps, rows, budget = [2], 2, 100, 1
    else:
        late = time.monotonic() - began > TESTS_SECONDS
        sizes, steps, rows, budget = [16, 64, 256][: 2 if late else 3], 300, 50_000, 90 - 45 * late
    time_packs(sheet, device, sizes, steps)
    time_graph(sheet, device, rows)
    time_study(sheet, device, budget, steps)
    if options.whole:
        time_whole_study(sheet)
    return status


if __name__ == "__main__":
    sys.exit(main())
