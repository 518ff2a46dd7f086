"""Runs a schedule's trials one by one in this process, where a debugger can follow them."""

import os
from collections.abc import Callable

import torch

from drtstudy.ledger.records import Outcome
from drtstudy.runners.resources import allocate
from drtstudy.runners.signals import raise_if_interrupted
from drtstudy.search.schedule import Schedule
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import Workspace


def run_in_process(
    schedule: Schedule, workspace: Workspace, finish: Callable[[Outcome], None]
) -> None:
    machine = {"CPU": os.cpu_count() or 1, "GPU": torch.cuda.device_count()}
    allocation = allocate(schedule.study.resources, [machine], cuda_possible=True)
    runner = TrialRunner(workspace, "cuda" if allocation.gpu else "cpu", allocation.cpu)
    while spec := schedule.next_trial():
        raise_if_interrupted()
        # A plug-in may call sys.exit. In a worker, that is also how Ray ends the process.
        finish(runner.run(spec, faults=(Exception, SystemExit)))
