"""How soon the command answers when it has no study to run.

python benchmarks/commands.py
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import ROOT, Sheet, medians


def main() -> int:
    sheet = Sheet()
    with tempfile.TemporaryDirectory() as scratch:
        (bad := Path(scratch, "bad.yaml")).write_text("data: digits\nmethods: {drt: {kapa: 5}}\n")
        for name, arguments, status in (
            ("--help", ["--help"], 0),
            ("run, with a bad study file", ["run", bad], 2),
            ("check", ["check", ROOT / "studies" / "quickstart.yaml"], 0),
        ):
            words = [sys.executable, "-m", "drtstudy", *arguments]
            work = partial(subprocess.run, words, capture_output=True, cwd=scratch)
            sheet.same(name, work().returncode == status)
            sheet.note(f"drtstudy {name}", f"{medians(work, rounds=5)[0]:.2f} s")
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
