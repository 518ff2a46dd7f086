"""Runs a benchmark's study as a user would, or its trials alone."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from harness import ROOT

from drtstudy.study.plan import Study
from drtstudy.trial.workspace import Workspace, make_workspace
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request


def seconds_of(study: Path, out: Path, *flags: str) -> float:
    """The time of `drtstudy run`, from the command to its end."""
    words = [sys.executable, "-m", "drtstudy", "run", study, "--out", out, *flags]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    began = time.perf_counter()
    subprocess.run(words, cwd=ROOT, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def loaded(study: dict[str, Any]) -> tuple[Study, Workspace]:
    ready = prepare(read_request(study, Path("never-written"), []))
    return ready.ledger.header.study, make_workspace(
        ready.ledger.header.study, ready.split_datasets
    )
