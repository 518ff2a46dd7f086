"""A study of 5,000 trials against one of 500, with as many trials in each cell.

python benchmarks/scale.py
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import Sheet, fixed, in_new_process
from running import timed_study

SEARCH, REPLICATES = 48, 2
METHODS = ["drt", "mcml"]
COMMAND = [sys.executable, "-m", "drtstudy"]


def study_of(trials: int) -> dict[str, Any]:
    """Trials so short that the driver is what is measured."""
    points = max(1, trials // (len(METHODS) * (SEARCH + REPLICATES)))
    return fixed(
        {
            "data": {"source": "iris"},
            "dim": 4,
            "network": {"hidden": {"grid": [[8 + number] for number in range(points)]}},
            "training": {"steps": 3},
            "methods": METHODS,
            "search": {"trials": SEARCH},
            "replicates": REPLICATES,
            "resources": {"workers": 2, "gpu": 0},
        }
    )


def drive(trials: int, folder: Path) -> tuple[int, float, float, float]:
    """The trials; the seconds for each, in all and from start to start; the driver's memory."""
    (study := folder.with_suffix(".json")).write_text(json.dumps(study_of(trials)))
    timed = timed_study(study, folder)
    count, starts = len(timed.records), timed.records[-1].started - timed.records[0].started
    return count, timed.seconds / count, starts / (count - 1), timed.peak_megabytes


def command_seconds(*arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def resumed(study: Path, folder: Path) -> tuple[float, float]:
    """With one trial missing: the seconds until it starts, and until the command ends."""
    missing = next(folder.glob("trials/replicate-*.json"))
    missing.unlink()
    began, whole = time.time(), command_seconds("run", study, "--out", folder, "--no-report")
    return json.loads(missing.read_text())["started"] - began, whole


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=5000)
    options, sheet = parser.parse_args(), Sheet()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        few, many = (
            in_new_process(drive, n, scratch / str(n))
            for n in (options.trials // 10, options.trials)
        )
        work, detail = f"{many[0]:,} trials over {few[0]:,}", "{:.0f} {} against {:.0f}"
        for name, n in (("time per trial", 1), ("from start to start", 2)):
            times = detail.format(1e3 * many[n], "ms", 1e3 * few[n])
            sheet.note(f"{work}: {name}", f"{many[n] / few[n]:.2f}×", times)
        memory = detail.format(many[3], "MB", few[3])
        sheet.note(f"{work}: driver's peak memory", f"{many[3] / few[3]:.2f}×", memory)

        folder, study = scratch / str(options.trials), scratch / f"{options.trials}.json"
        for name, arguments in (
            ("run again, finished", ["run", study, "--out", folder, "--no-report"]),
            ("status", ["status", folder]),
            ("results", ["results", folder]),
            ("report", ["report", folder]),
        ):
            sheet.note(name, f"{command_seconds(*arguments):.1f} s")
        first, whole = resumed(study, folder)
        sheet.note(
            "resume, until its first trial", f"{first:.1f} s", f"{whole:.1f} s until it ends"
        )
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
