"""What `drtstudy run --estimate` foretells, against what the run then takes and can detect.

    python benchmarks/estimates.py [STUDY ...]

Without a study file, it takes the quick start and a short study of LeNets on MNIST.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Sheet, fixed, in_new_process
from running import seconds_of

import drtstudy
from drtstudy.analysis.power import detectable
from drtstudy.workflows.estimate import estimate
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request

LENETS = fixed(
    {
        "data": {"source": "mnist", "validation_fraction": 0.02},
        "train_per_class": 10,
        "network": {"kind": "lenet"},
        "training": {"steps": 60},
        "methods": ["drt", "softmax", "raw"],
        "search": {"trials": 4},
        "replicates": 4,
    }
)


def foretold(study: Path, out: Path) -> tuple[float, float, list[float]]:
    found = estimate(prepare(read_request(study, out, [])), in_process=False, report=True)
    return found.seconds, found.disk, [*found.detectable.values()]


def check(sheet: Sheet, study: Path, out: Path) -> None:
    seconds, disk, least = in_new_process(foretold, study, out)
    took = seconds_of(study, out)
    detail = f"{seconds:.0f} s foretold, {took:.0f} taken"
    sheet.note(
        f"{study.stem}: the time is off by", f"{max(took / seconds, seconds / took):.2f}×", detail
    )
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    sheet.note("its disk", f"{disk / 1e6:.0f} MB", f"{size / 1e6:.0f} MB taken")
    tests = drtstudy.load(out).view.comparisons()
    if least and (found := [detectable(s, c.level) for c in tests if (s := c.difference.sources)]):
        detail = f"{100 * statistics.median(found):.1f} by the finished study's own variances"
        sheet.note("its detectable difference, in points", f"{100 * least[0]:.1f}", detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", type=Path, metavar="STUDY")
    options, sheet = parser.parse_args(), Sheet()
    with tempfile.TemporaryDirectory() as scratch:
        (lenets := Path(scratch, "lenets.yaml")).write_text(json.dumps(LENETS))
        for number, study in enumerate(
            options.studies or [ROOT / "studies/quickstart.yaml", lenets]
        ):
            check(sheet, study.resolve(), Path(scratch, str(number)))
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
