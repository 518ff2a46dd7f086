"""Runs a benchmark's study as a user would, or its trials alone."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import ROOT, peak_megabytes

import drtstudy
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.study.plan import Study
from drtstudy.trial.workspace import Workspace, make_workspace
from drtstudy.workflows.preparation import prepare
from drtstudy.workflows.request import read_request


@dataclass(frozen=True)
class Timed:
    records: list[Record]  # in the order they started
    start_up: float  # seconds until the first trial began
    seconds: float  # from then until the last run was in MLflow and Ray had stopped
    peak_megabytes: float  # of the driver


def timed_study(study: dict[str, Any] | Path, folder: Path) -> Timed:
    began = time.time()
    results = drtstudy.run(study, folder, progress=False, report=False)
    ended, peak = time.time(), peak_megabytes()
    if not results.complete:
        raise RuntimeError(f"the study is incomplete: {results.notes}")
    records = sorted(Ledger.open(folder).records.values(), key=lambda record: record.started)
    return Timed(records, records[0].started - began, ended - records[0].started, peak)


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
