"""Runs a schedule's trials one by one in this process, where a debugger can follow them."""

import os
from collections.abc import Callable

import torch

from drtstudy.data.splits import Split
from drtstudy.execution.resources import allocate
from drtstudy.execution.schedule import Schedule
from drtstudy.ledger.records import Outcome
from drtstudy.trial import run_trial


def run_in_process(schedule: Schedule, split: Split, finish: Callable[[Outcome], None]) -> None:
    machine = {"CPU": os.cpu_count() or 1, "GPU": torch.cuda.device_count()}
    allocation = allocate(schedule.study.resources, [machine], cuda_possible=True)
    while spec := schedule.next_trial():
        finish(run_trial(spec, split, "cuda" if allocation.gpu else "cpu", allocation.cpu))
