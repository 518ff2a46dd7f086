"""Whole studies from the command line, against release 0.2.0 and against a bare process pool.

    python benchmarks/released.py [--only quickstart|many] [--trials 2000]

It takes that release from this clone's history, and runs it with the same libraries.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import ROOT, Sheet
from running import loaded
from throughput import run_pool

import drtstudy
from drtstudy.ledger.folder import Ledger

RELEASE = "fcce5fc"
AS_IN_THE_RELEASE = (
    *("data.duplicates=independent", "validation=holdout", "evaluate.k=1", "stress={}"),
    *("search.repeats=1", "search.startup=8", "search.batch=4"),
)


def many_trials(trials: int) -> dict[str, Any]:
    """The quick start's DRT. A fifth of the trials are replicates, whose models are kept."""
    return {
        "data": {"source": "digits"},
        "splits": max(1, trials // 200),
        "train_per_class": 10,
        "dim": 32,
        "network": {"kind": "mlp", "hidden": [256]},
        "training": {"steps": 120},
        "methods": {"drt": {"kappa": {"grid": [3, 5, 7, 9]}}},
        "search": {"trials": 40},
        "replicates": 10,
        "resources": {"workers": 2, "gpu": 0},
    }


def seconds_of(code: Path, study: Path, out: Path, *flags: str) -> float:
    shutil.rmtree(out, ignore_errors=True)
    words = [sys.executable, "-m", "drtstudy", "run", study, "--out", out, *flags]
    if code == ROOT:
        words += [f"--set={setting}" for setting in AS_IN_THE_RELEASE]
    began, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(code)}
    subprocess.run(words, cwd=code, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def same_accuracy(sheet: Sheet, ours: Path, theirs: Path) -> None:
    """Rounding can turn a search another way, so only the mean over the cells is close."""
    now, before = (drtstudy.load(out).summary().test_knn_accuracy.mean() for out in (ours, theirs))
    sheet.note("the mean accuracy of its cells", f"{now:.2%}", f"{before:.2%} in the release")
    sheet.same("the accuracy", abs(now - before) < 0.003)


def quick_start(sheet: Sheet, release: Path, ours: Path, theirs: Path, rounds: int) -> None:
    study, sides = release / "studies" / "quickstart.yaml", ((ROOT, ours), (release, theirs))
    taken = [
        [seconds_of(code, study, out, "--set=splits=1") for code, out in sides]
        for _ in range(rounds)
    ]
    now, before = map(statistics.median, zip(*taken, strict=True))
    detail = f"{now:.0f} s against {before:.0f}"
    sheet.at_most("its quick start, to the report", now / before, 0.5, detail)
    same_accuracy(sheet, ours, theirs)
    records = Ledger.open(ours).records.values()
    span = max(r.started + r.seconds for r in records) - min(r.started for r in records)
    sheet.note("from our first trial to our last", f"{span:.0f} s")


def many(sheet: Sheet, release: Path, ours: Path, theirs: Path, trials: int) -> None:
    (study := release / "many.yaml").write_text(json.dumps(many_trials(trials)))
    now, before = (
        seconds_of(code, study, out, "--no-report")
        for code, out in ((ROOT, ours), (release, theirs))
    )
    specs = [record.spec for record in Ledger.open(ours).records.values()]
    detail = f"{len(specs) / now:.1f} a second against {len(specs) / before:.1f}"
    sheet.at_least(f"the rate of {len(specs)} trials", before / now, 3, detail)
    same_accuracy(sheet, ours, theirs)
    pool, _ = run_pool(replace(loaded(many_trials(trials))[1], packs=False), specs)
    detail = f"it ran {len(specs) / pool:.1f} a second, without its start-up"
    sheet.at_least("over a bare pool of unpacked trials", pool / now, 1, detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["quickstart", "many"])
    parser.add_argument("--rounds", type=int, default=3, help="of the quick start")
    parser.add_argument("--trials", type=int, default=2000)
    options, sheet = parser.parse_args(), Sheet()
    with tempfile.TemporaryDirectory() as scratch:
        release, *outs = (Path(scratch, name) for name in ("release", "ours", "theirs"))
        archive = Path(scratch, "release.tar")
        subprocess.run(["git", "archive", "--output", archive, RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, release)
        subprocess.run([sys.executable, "-m", "compileall", "-q", release / "drtstudy"], check=True)
        if options.only != "many":
            quick_start(sheet, release, *outs, options.rounds)
        if options.only != "quickstart":
            many(sheet, release, *outs, options.trials)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
