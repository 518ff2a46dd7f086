"""Runs a schedule's trials on Ray Tune, in one experiment with reused workers."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from drtstudy.data.workspace import Workspace
from drtstudy.execution.environment import variables
from drtstudy.execution.ray_session import ray_session
from drtstudy.execution.resources import Allocation, allocate
from drtstudy.execution.schedule import Schedule
from drtstudy.execution.signals import interrupts_deferred, raise_if_interrupted
from drtstudy.execution.worker import worker_for
from drtstudy.ledger.records import Outcome, Record
from drtstudy.study.cells import TrialSpec

log = logging.getLogger("drtstudy")

ATTEMPTS = 3  # of a trial whose worker is lost
_TUNE_SETTINGS = {
    # The ledger is the record, so Tune's own logs and snapshots would only cost time.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # with it, Ctrl-C would look like a finished study
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
}


def run_on_ray(
    schedule: Schedule, workspace: Workspace, address: str, finish: Callable[[Outcome], None]
) -> None:
    """Run until the schedule is empty. An exception from `finish` stops the run and is raised."""
    options = schedule.study.resources
    feed = _Feed(schedule, finish, own_session=not ray.is_initialized())
    with ray_session(address) as scratch:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        has_gpu = any(node.get("GPU") for node in nodes)
        allocation = allocate(options, nodes, has_gpu and (address != "local" or _has_cuda()))
        # Tune ends a worker for which no trial is waiting, and a new one must import torch again.
        queue = 2 * allocation.slots
        if options.workers != "auto" and options.workers < allocation.slots:
            queue = options.workers
        each = f"{allocation.cpu} CPU" + (f" and {allocation.gpu:g} GPU" if allocation.gpu else "")
        log.info(
            "Ray runs up to %d trials at once, each on %s.", min(queue, allocation.slots), each
        )
        with variables(_TUNE_SETTINGS), interrupts_deferred(feed.interrupt):
            raise_if_interrupted()
            _tuner(feed, workspace, allocation, queue, scratch).fit()
    if feed.error:
        raise feed.error


def _has_cuda() -> bool:
    import torch  # only a machine with a GPU pays for this import

    return torch.cuda.is_available()


def _tuner(
    feed: "_Feed", workspace: Workspace, allocation: Allocation, queue: int, scratch: Path
) -> tune.Tuner:
    worker = worker_for(workspace, threads=allocation.cpu)
    return tune.Tuner(
        tune.with_resources(worker, {"cpu": allocation.cpu, "gpu": allocation.gpu}),
        tune_config=tune.TuneConfig(
            search_alg=_ScheduleSearcher(feed),
            num_samples=-1,
            max_concurrent_trials=queue,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="study",
            storage_path=str(scratch / "tune"),
            verbose=0,
            callbacks=[_Collector(feed)],
            stop=_StopOnError(feed),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    )


class _Feed:
    """What Tune's searcher, callback and stopper share."""

    def __init__(
        self, schedule: Schedule, finish: Callable[[Outcome], None], own_session: bool
    ) -> None:
        self.schedule = schedule
        self._finish = finish
        self.own_session = own_session
        self.error: BaseException | None = None
        self._losses: Counter[str] = Counter()

    def finish(self, outcome: Outcome) -> None:
        if self.error is None:
            try:
                self._finish(outcome)
            except Exception as error:  # Tune would bury it in an error of its own
                self.error = error

    def lose(self, spec: TrialSpec, details: str) -> None:
        """Tune's own retries do not cover a worker that dies between two trials."""
        self._losses[spec.key] += 1
        if self._losses[spec.key] < ATTEMPTS:
            self.schedule.put_back(spec)
            return
        cause = f"its worker was lost {ATTEMPTS} times: {details.strip().splitlines()[-1][:300]}"
        lost = Record(spec, "failed", time.time(), 0, fault="error", cause=cause, traceback=details)
        self.finish(Outcome(lost))

    def interrupt(self) -> None:
        self.error = KeyboardInterrupt()

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune pickles its parts for a restore that is never used. Leave the study out of it."""
        return _Feed, (None, None, False)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Feed":
        return self


class _ScheduleSearcher(Searcher):
    def __init__(self, feed: _Feed) -> None:
        super().__init__(metric="done", mode="max")  # Tune insists on a metric; none is used
        self.feed = feed

    def suggest(self, trial_id: str) -> Any:
        if self.feed.error or not self.feed.schedule.remaining:
            return Searcher.FINISHED
        spec = self.feed.schedule.next_trial()
        return spec and {"spec": spec}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The schedule hears of results through the ledger."""


class _Collector(tune.Callback):
    def __init__(self, feed: _Feed) -> None:
        self.feed = feed

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any
    ) -> None:
        self.feed.finish(result.pop("outcome"))  # popped, or Tune would keep every model

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self.feed.lose(trial.config["spec"], str(trial.get_error()) or "no details")


class _StopOnError(tune.Stopper):
    def __init__(self, feed: _Feed) -> None:
        self.feed = feed

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        # Tune's orderly stop waits for running trials. Closing our own session ends them at once.
        if isinstance(self.feed.error, KeyboardInterrupt) and self.feed.own_session:
            raise self.feed.error
        return self.feed.error is not None
