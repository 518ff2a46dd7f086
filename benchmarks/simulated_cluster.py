"""Stands in for Ray and its workers. The driver is the real one, and so is the clock."""

import heapq
import pickle
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import instant

from drtstudy.runners.dispatch import Dispatcher
from drtstudy.runners.resources import ResourceShare
from drtstudy.search.jobs import Job
from drtstudy.search.packs import Pack
from drtstudy.search.schedule import Schedule
from drtstudy.study.cells import cells_of
from drtstudy.trial.run import TrialRunner

PROPOSAL_SECONDS = 0.01  # about what Optuna takes of a worker for each trial
STAFFING_SECONDS = 0.05


@dataclass
class Cluster:
    cores: int
    trial_seconds: float  # each takes from half to one and a half times this
    call_seconds: float = 0.0  # what Ray costs the driver for each job
    in_trials: float = 0.0
    seconds: float = 0.0

    def execute(
        self, schedule: Schedule, workspace: Any, address: Any, finish: Any, left: Callable
    ) -> None:
        """In the place of `workflows.execution.execute`."""
        runner = TrialRunner(workspace)
        starts = {cell.id: cell.start() for cell in cells_of(schedule.study)}
        cell = cells_of(schedule.study)[0]
        for phase in ("search", "replicate"):  # the real trials, before the clock starts
            instant.answers(
                runner, [cell.trial(0, phase, 1, cell.start(), 0)], TrialRunner.run_pack
            )
        nodes = {"node": {"CPU": self.cores}}
        dispatcher = Dispatcher(schedule, finish, ResourceShare(1, 0), nodes.copy)
        running: list[tuple[float, str, Job]] = []
        rng = random.Random(0)
        began = staffed = time.monotonic()
        while not dispatcher.over:
            for name, job in dispatcher.orders():
                self._call(job)
                if isinstance(job, Pack):
                    seconds = sum(rng.uniform(0.5, 1.5) * self.trial_seconds for _ in job.trials)
                    self.in_trials += seconds
                else:
                    seconds = PROPOSAL_SECONDS * len(job.numbers) * bool(self.trial_seconds)
                heapq.heappush(running, (time.monotonic() + seconds, name, job))
            if not running or time.monotonic() > staffed + STAFFING_SECONDS:
                staffed = time.monotonic()
                for worker in dispatcher.hires():
                    dispatcher.started(worker.name, "node")
            elif running[0][0] > time.monotonic():
                time.sleep(0.001)
            else:
                _, name, job = heapq.heappop(running)
                if isinstance(job, Pack):
                    dispatcher.answered(name, instant.answers(runner, job.trials, None))
                else:
                    dispatcher.answered(name, [starts[job.cell_id]] * len(job.numbers))
        self.seconds = time.monotonic() - began

    def _call(self, job: Job) -> None:
        until = time.perf_counter() + self.call_seconds
        pickle.dumps(job)
        while time.perf_counter() < until:
            pass
