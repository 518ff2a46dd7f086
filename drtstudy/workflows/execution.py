"""Decides where a study's trials run: in this process, on Ray, or first here and then there."""

import logging
import time
from collections.abc import Callable

from drtstudy.ledger.records import Finish
from drtstudy.runners.cuda import gpu_in_sight
from drtstudy.search.schedule import Schedule
from drtstudy.trial.workspace import Workspace

log = logging.getLogger("drtstudy")

HEAD_START_SECONDS = 15  # about what Ray and its workers take to start
WORTH_RAY_SECONDS = 35
SMALL_DATA_BYTES = 2**26  # beyond, a trial might exhaust the driver's memory


def execute(
    schedule: Schedule,
    workspace: Workspace,
    address: str | None,
    finish: Finish,
    seconds_left: Callable[[], float],
) -> None:
    """Until the study or the time ends. Without an `address`, it does without Ray."""
    if address is None:
        if schedule.study.resources.time_limit:
            log.warning("resources.time_limit does not apply under --in-process.")
        from drtstudy.runners.in_process import run_in_process

        run_in_process(schedule, workspace, finish, seconds_left)
        return
    if address == "local" and _may_begin_here(schedule, workspace):
        _begin_here(schedule, workspace, finish, seconds_left)
    if schedule.remaining and seconds_left() > 0:
        from drtstudy.runners.on_ray import run_on_ray

        run_on_ray(schedule, workspace, address, finish, seconds_left)


def _may_begin_here(schedule: Schedule, workspace: Workspace) -> bool:
    """Not if its trials need a worker's environment, limits or isolation."""
    study = schedule.study
    own_code = workspace.code or any(
        e.code for own in workspace.extras.values() for e in own.values()
    )
    size = sum(each.data.x.nbytes for each in workspace.split_datasets.values())
    needs_worker = own_code or study.runtime_env or study.resources.time_limit
    return not needs_worker and study.resources.gpu in (0, "auto") and size <= SMALL_DATA_BYTES


def _begin_here(
    schedule: Schedule, workspace: Workspace, finish: Finish, seconds_left: Callable[[], float]
) -> None:
    """The rounds of the defaults, or all that a short budget allows. Networks wait for a GPU."""
    study = schedule.study
    for_a_gpu = study.resources.gpu != 0 and gpu_in_sight()
    until = time.monotonic() + HEAD_START_SECONDS

    def seconds_here() -> float:
        present = schedule.rounds[0]
        if for_a_gpu and present.methods == study.labels:
            return 0
        if seconds_left() < WORTH_RAY_SECONDS:
            return seconds_left()
        return until - time.monotonic() if present.provisional and not present.trials else 0

    if seconds_here() > 0:
        from drtstudy.runners.in_process import run_in_process

        run_in_process(schedule, workspace, finish, seconds_here, gpus=False)
