"""Runs a schedule's packs one by one in this process, where a debugger can follow them."""

import math
import os
from collections.abc import Callable

import torch

from drtstudy.errors import DrtStudyError, InputError
from drtstudy.learning.devices import cuda_problem
from drtstudy.ledger.records import Finish
from drtstudy.runners.cuda import gpu_in_sight, say_unusable
from drtstudy.runners.resources import allocate
from drtstudy.search.schedule import Schedule
from drtstudy.signals import OutOfTime, ended_in_time, raise_if_interrupted
from drtstudy.study.plan import ResourceOptions
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.workspace import Workspace


def run_in_process(
    schedule: Schedule,
    workspace: Workspace,
    finish: Finish,
    seconds_left: Callable[[], float] = lambda: math.inf,
    gpus: bool = True,
) -> None:
    options = schedule.study.resources
    machine = {"CPU": os.cpu_count() or 1, "GPU": usable_gpus(options) if gpus else 0}
    if allocate(options, [machine], cuda_possible=True).gpu:
        schedule.use_gpus()
    cpu = TrialRunner(workspace, "cpu", options.cpu)
    gpu = TrialRunner(workspace, "cuda", options.cpu)
    while schedule.remaining and seconds_left() > 0 and (pack := schedule.next_pack()):
        raise_if_interrupted()
        try:
            with ended_in_time(seconds_left):
                # A plug-in may call sys.exit. In a worker, that is also how Ray ends the process.
                outcomes = (gpu if pack.gpu else cpu).run_pack(pack.trials, (Exception, SystemExit))
        except OutOfTime:
            schedule.put_back(pack)
            return
        if broken := next((outcome for outcome in outcomes if outcome.broke_worker), None):
            raise DrtStudyError(
                f"A trial of {broken.record.spec.method} left this process unable to use the GPU: "
                f"{broken.record.cause}\nFinished trials are kept. Run the same command again, or "
                "without --in-process, where such a worker is replaced."
            )
        if pack.trials[1:] and any(outcome.exhausted for outcome in outcomes):
            for half in pack.halves():
                schedule.put_back(half)
        else:
            finish(outcomes)


def usable_gpus(options: ResourceOptions) -> int:
    """Of this machine. One that is there but cannot be used is never passed over in silence."""
    if options.gpu == 0 or not (gpu_in_sight() or torch.cuda.device_count()):
        return 0
    problem = cuda_problem(try_it=True)
    if not problem:
        return torch.cuda.device_count()
    if options.gpu != "auto":
        raise InputError(f"resources.gpu asks for a GPU, but it cannot be used: {problem}.")
    say_unusable(problem)
    return 0
