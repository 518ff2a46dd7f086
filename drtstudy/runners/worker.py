"""What runs in each of Ray's worker processes."""

import faulthandler
import os
import platform
import time
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from drtstudy import environment
from drtstudy.ledger.records import GPU_WARNING, Outcome
from drtstudy.runners.cuda import BUSY, cuda_problem, memory_fraction
from drtstudy.runners.dispatch import WorkOrder
from drtstudy.runners.resources import ResourceShare
from drtstudy.search.packs import Pack
from drtstudy.study.plan import ResourceOptions
from drtstudy.trial.workspace import Workspace


def worker_for(workspace: Workspace, options: ResourceOptions) -> type[tune.Trainable]:
    data = ray.put(workspace)  # once; the workers of a node share one copy

    class Worker(tune.Trainable):
        """Each of its steps follows one order."""

        def setup(self, config: dict[str, Any]) -> None:
            self.order = WorkOrder(pause=1e-3)  # the first step only says that it is up
            self.executor: _Executor | str
            try:
                self.executor = _Executor(data, options, config["share"])
            except ImportError as error:
                self.executor = f"{platform.node()} lacks a package: {error}"

        def take(self, order: WorkOrder) -> None:
            self.order = order

        def step(self) -> dict[str, Any]:
            if isinstance(self.executor, str):
                return {"done": True, "unfit": self.executor}
            if BUSY in self.executor.problem:
                return {"done": True, "busy": self.executor.problem}
            if self.order.pack:
                outcomes = self.executor.run(self.order.pack)
                return {"done": any(each.broke_worker for each in outcomes), "outcomes": outcomes}
            time.sleep(self.order.pause)
            return {"done": not self.order.pause}

    return Worker


class _Executor:
    """A worker's device, its limits, and the runner of its trials."""

    def __init__(self, data: ray.ObjectRef, options: ResourceOptions, share: ResourceShare) -> None:
        environment.configure()  # a cluster's workers do not inherit the driver's variables
        environment.collect_rarely()
        self.place = {"reserved": str(share)}
        self.limit = options.time_limit
        if gpus := ray.get_gpu_ids():
            self.place["gpu"] = str(gpus[0])
        else:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray would leave every GPU in sight
        import torch  # the driver has no use for it

        from drtstudy.trial.run import TrialRunner

        self.problem = (cuda_problem(try_it=True) if gpus else None) or ""
        self.cuda = bool(gpus) and not self.problem
        if self.cuda:
            # Ray only counts shares. This makes the trial that exceeds its own the one to fail.
            total = torch.cuda.mem_get_info()[1]
            torch.cuda.set_per_process_memory_fraction(memory_fraction(share.gpu, total))
        elif gpus:
            where = f"The GPU of {platform.node()} cannot be used"
            self.place[GPU_WARNING] = f"{where}: {self.problem}"
        demanded = bool(gpus) and options.gpu != "auto"
        device = "cuda" if self.cuda or demanded else "cpu"
        self.runner = TrialRunner(ray.get(data), device, options.cpu)

    def run(self, pack: Pack) -> list[Outcome]:
        if self.limit:  # this timer needs no Python, so it also ends a trial that hangs in C
            faulthandler.dump_traceback_later(self.limit, exit=True, file=2)
        try:
            outcomes = self.runner.run_pack(pack.trials)
        finally:
            faulthandler.cancel_dump_traceback_later()
        if self.cuda and any(outcome.exhausted for outcome in outcomes):
            import torch

            torch.cuda.empty_cache()
        return [
            replace(
                own, record=replace(own.record, environment=own.record.environment | self.place)
            )
            for own in outcomes
        ]
