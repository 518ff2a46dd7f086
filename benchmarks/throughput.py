"""Whole studies on two workers, against a bare process pool and against Ray's documented recipe.

    python benchmarks/throughput.py

Every peer runs the very trials that the study ran, with the same code, and must get their results.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import Sheet, fixed, in_new_process
from ray_recipe import run_recipe
from running import Timed, loaded, timed_study

from drtstudy.ledger.records import Outcome
from drtstudy.study.cells import TrialSpec, cells_of
from drtstudy.trial.workspace import Workspace

WORKERS = 2
BASE = {
    "data": {"source": "digits"},
    "train_per_class": 30,
    "dim": 32,
    "network": {"hidden": [256]},
    "training": {"steps": 200},
    "resources": {"workers": WORKERS, "gpu": 0},
}


def four_methods(trials: int) -> dict[str, Any]:
    """A fifth of the trials are replicates, whose models are saved and logged too."""
    replicates = max(1, trials // 20)
    search = {"trials": trials // 4 - replicates}
    methods = ["drt", "dml", "softmax", "mcml"]
    return fixed(BASE | {"methods": methods, "search": search, "replicates": replicates})


def searches_only(trials: int) -> dict[str, Any]:
    """The recipe has no replicates, and saves no model."""
    methods = {"drt": {"kappa": {"grid": [3, 5, 7, 9]}}}
    return fixed(BASE | {"methods": methods, "search": {"trials": trials // 4}, "replicates": 0})


def steps_for(study: dict[str, Any], seconds: float) -> int:
    """With which its trials take so long on this machine, on average."""
    from drtstudy.trial.run import TrialRunner

    def mean_seconds(steps: int) -> float:
        plan, workspace = loaded(study | {"training": {"steps": steps}})
        runner = TrialRunner(workspace)
        specs = [cell.trial(0, "search", 0, cell.start(), 0) for cell in cells_of(plan)]
        return statistics.mean(
            [runner.run(spec).record.seconds for spec in specs * 3][len(specs) :]
        )

    few, steps = 20, 120
    short = mean_seconds(few)
    for _ in range(2):  # the first line is drawn far beyond its two points
        if (gained := mean_seconds(steps) - short) > 0:
            steps = max(few + 1, round(few + (steps - few) * (seconds - short) / gained))
    return steps


_runner: Any = None


def _start_worker(workspace: Workspace, ready: Any) -> None:
    from drtstudy.trial.run import TrialRunner

    global _runner
    _runner = TrialRunner(workspace)
    ready.wait()


def _run(spec: TrialSpec) -> Outcome:
    return _runner.run(spec)


def run_pool(workspace: Workspace, specs: list[TrialSpec]) -> tuple[float, list[dict[str, float]]]:
    """No search, no ledger and no tracking."""
    context = multiprocessing.get_context("spawn")
    with context.Pool(
        WORKERS, _start_worker, [workspace, ready := context.Barrier(WORKERS + 1)]
    ) as pool:
        ready.wait()
        began = time.time()
        measures = [outcome.record.measures for outcome in pool.imap(_run, specs)]
        return time.time() - began, measures


def run_ours(study: dict[str, Any], seconds: float, folder: Path) -> tuple[Timed, Workspace]:
    study = study | {"training": {"steps": in_new_process(steps_for, study, seconds)}}
    return in_new_process(timed_study, study, folder), loaded(study)[1]


def against_pool(sheet: Sheet, trials: int, scratch: Path) -> None:
    ours, workspace = run_ours(four_methods(trials), 0.5, scratch / "headline")
    seconds, measures = run_pool(workspace, [record.spec for record in ours.records])
    sheet.same("the pool", measures == [record.measures for record in ours.records])
    work = f"{len(measures)} trials of {WORKERS * seconds / len(measures):.2f} s, over a bare pool"
    detail = f"{ours.seconds:.1f} s against {seconds:.1f}, after {ours.start_up:.0f} s of start-up"
    sheet.note(work, f"{ours.seconds / seconds:.2f}×", detail)
    span = max(r.started + r.seconds for r in ours.records) - ours.records[0].started
    busy = sum(r.seconds for r in ours.records) / WORKERS
    rest = f"{span - busy:.1f} s between them, {ours.seconds - span:.1f} s after the last"
    sheet.note("of that, each worker's time in trials", f"{busy:.1f} s", rest)


def against_recipe(sheet: Sheet, trials: int, scratch: Path) -> None:
    ours, workspace = run_ours(searches_only(trials), 0.15, scratch / "short")
    rate = len(ours.records) / ours.seconds
    alone, _ = run_pool(workspace, [record.spec for record in ours.records])
    work = f"{len(ours.records)} trials of {WORKERS * alone / len(ours.records):.2f} s"
    sheet.note(work, f"{rate:.1f}/s", f"a bare pool {len(ours.records) / alone:.1f}/s")
    for name, reuse, curves, count in (
        ("the recipe", False, True, trials // 12),
        ("it, reusing actors", True, True, trials // 6),
        ("it, reusing actors, with no curves", True, False, trials // 2),
    ):
        some = ours.records[: max(count, WORKERS)]
        specs = [record.spec for record in some]
        seconds, measures = in_new_process(run_recipe, workspace, specs, WORKERS, reuse, curves)
        sheet.same(name, measures == [record.measures for record in some])
        detail = f"it ran {len(some) / seconds:.2f}/s, on {len(some)} trials"
        sheet.note(f"against {name}", f"{rate * seconds / len(some):.2f}×", detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", choices=["pool", "recipe"])
    options, sheet = parser.parse_args(), Sheet()
    with tempfile.TemporaryDirectory() as scratch:
        for name, race in (("pool", against_pool), ("recipe", against_recipe)):
            if options.only in (None, name):
                race(sheet, options.trials, Path(scratch))
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
