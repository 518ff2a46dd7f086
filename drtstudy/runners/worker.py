"""What runs in each of Ray's worker processes."""

import faulthandler
import pickle
import platform
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from drtstudy.ledger.records import GPU_WARNING, Outcome, Record
from drtstudy.runners.cuda import BUSY
from drtstudy.runners.resources import ResourceShare
from drtstudy.runners.worker_device import take_device
from drtstudy.search.jobs import Job
from drtstudy.search.packs import Pack
from drtstudy.study.plan import Study
from drtstudy.trial.workspace import Workspace


def worker_for(workspace: Workspace, study: Study) -> type[tune.Trainable]:
    data = ray.put((workspace, study))  # once; the workers of a node share one copy

    class Worker(tune.Trainable):
        def step(self) -> dict[str, Any]:
            """Its only one says where it is, and whether it can work there."""
            try:
                self.executor = _Executor(data, self.config["share"])
            except ImportError as error:
                return {"unfit": f"{platform.node()} lacks a package: {error}"}
            if BUSY in self.executor.problem:
                return {"busy": self.executor.problem}
            node = ray.get_runtime_context().get_node_id()
            return {"node": node, "gpu": self.executor.place.get("gpu")}

        @ray.method(enable_task_events=False)
        def answer(self, pickled: bytes) -> bytes:
            """Bytes spare the driver Ray's own serialisation, which is several times as slow."""
            return pickle.dumps(self.executor.answer(pickle.loads(pickled)))

    return Worker


class _Executor:
    """A worker's device, its limits, and the runner of its trials."""

    def __init__(self, data: ray.ObjectRef, share: ResourceShare) -> None:
        self.device, self.problem = take_device(share.gpu)
        from drtstudy.search.proposals import Proposer
        from drtstudy.trial.run import TrialRunner

        workspace, study = ray.get(data)
        options = study.resources
        self.limit = options.time_limit
        self.place = {"reserved": str(share)}
        if gpus := ray.get_gpu_ids():
            self.place["gpu"] = str(gpus[0])
        if self.problem:
            where = f"The GPU of {platform.node()} cannot be used"
            self.place[GPU_WARNING] = f"{where}: {self.problem}"
        demanded = bool(gpus) and options.gpu != "auto"
        self.runner = TrialRunner(workspace, "cuda" if demanded else self.device, options.cpu)
        self.proposer = Proposer(study)

    def answer(self, job: Job | None) -> list[Any]:
        if isinstance(job, Pack):
            return self._run(job)
        return self.proposer.propose(job) if job else []

    def _run(self, pack: Pack) -> list[Outcome]:
        if self.limit:  # this timer needs no Python, so it also ends a trial that hangs in C
            faulthandler.dump_traceback_later(self.limit, exit=True, file=2)
        try:
            outcomes = self.runner.run_pack(pack.trials)
        finally:
            faulthandler.cancel_dump_traceback_later()
        if self.device == "cuda" and any(outcome.exhausted for outcome in outcomes):
            import torch

            torch.cuda.empty_cache()
        return [replace(own, record=self._placed(own.record)).encoded() for own in outcomes]

    def _placed(self, record: Record) -> Record:
        return replace(record, environment=record.environment | self.place)
