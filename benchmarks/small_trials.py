"""A study of many small trials from the command line, against a bare pool of unpacked trials.

python benchmarks/small_trials.py [--trials 2000]
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import Sheet, fixed
from running import loaded, seconds_of
from throughput import WORKERS, run_pool

from drtstudy.ledger.folder import Ledger


def study_of(trials: int) -> dict[str, Any]:
    """A fifth of the trials are replicates, whose models are kept."""
    return fixed(
        {
            "data": {"source": "digits"},
            "splits": max(1, trials // 200),
            "train_per_class": 10,
            "dim": 32,
            "network": {"kind": "mlp", "hidden": [256]},
            "training": {"steps": 120},
            "methods": {"drt": {"kappa": {"grid": [3, 5, 7, 9]}}},
            "search": {"trials": 40},
            "replicates": 10,
            "resources": {"workers": WORKERS, "gpu": 0},
        }
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=2000)
    study = study_of(parser.parse_args().trials)
    sheet = Sheet()
    with tempfile.TemporaryDirectory() as scratch:
        study_file = Path(scratch, "study.yaml")
        study_file.write_text(json.dumps(study))
        folder = Path(scratch, "run")
        seconds = seconds_of(study_file, folder, "--no-report")
        specs = [record.spec for record in Ledger.open(folder).records.values()]
    sheet.note(f"the rate of {len(specs)} trials", f"{len(specs) / seconds:.1f}/s")

    _, workspace = loaded(study)
    pool_seconds, _ = run_pool(replace(workspace, packs=False), specs)
    detail = f"it ran {len(specs) / pool_seconds:.1f}/s, without its start-up"
    sheet.note("over a bare pool of unpacked trials", f"{pool_seconds / seconds:.2f}×", detail)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
