"""Runs a schedule's trials on Ray Tune. To Tune, a worker is one trial and our packs are its steps.

With a Tune trial for each of ours, Tune would give a free worker the trial of one that is still
starting, and end that one. While trials are shorter than a start, no new node would get any work.
"""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from drtstudy.environment import variables
from drtstudy.ledger.records import Finish
from drtstudy.runners.cuda import cuda_problem, gpu_in_sight, say_unusable
from drtstudy.runners.dispatch import Dispatcher
from drtstudy.runners.ray_session import ray_session
from drtstudy.runners.resources import ResourceShare, allocate
from drtstudy.runners.worker import worker_for
from drtstudy.search.schedule import Schedule
from drtstudy.signals import interrupts_deferred, raise_if_interrupted
from drtstudy.trial.workspace import Workspace

log = logging.getLogger("drtstudy")

_TUNE_SETTINGS = {
    # The ledger is the record, so Tune's own logs and snapshots would only cost time.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # with it, Ctrl-C would look like a finished study
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**6),  # the dispatcher sets the limit, as nodes change
    "TUNE_RESULT_BUFFER_LENGTH": "1",  # every step needs an order of its own
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


def run_on_ray(
    schedule: Schedule,
    workspace: Workspace,
    address: str,
    finish: Finish,
    seconds_left: Callable[[], float] = lambda: math.inf,
) -> None:
    """Until the schedule or the time ends. An exception from `finish` stops it, and is raised."""
    study = schedule.study
    own_session = not ray.is_initialized()
    with ray_session(address, study.runtime_env) as scratch:
        nodes = list(_live_nodes().values())
        private = own_session and address == "local"
        has_gpu = any(node.get("GPU") for node in nodes)
        if private and study.resources.gpu == "auto" and (has_gpu or gpu_in_sight()):
            has_gpu = _usable(has_gpu)
        share = allocate(study.resources, nodes, has_gpu, may_grow=not private)
        dispatcher = Dispatcher(schedule, finish, share, _live_nodes, seconds_left)
        dispatcher.look()
        if study.resources.workers == "auto" and 0 < 2 * schedule.width <= share.count_on(nodes):
            log.info(
                "This search runs only %d trials at a time. A larger search.batch, in a new "
                "folder, would use more of the cluster, and so would resources.pack: 1.",
                schedule.width,
            )

        def interrupt() -> None:
            dispatcher.error = KeyboardInterrupt()

        with variables(_TUNE_SETTINGS), interrupts_deferred(interrupt), suppress(_Over):
            raise_if_interrupted()
            worker = worker_for(workspace, study.resources)
            _tuner(_DispatcherHandle(dispatcher, own_session), worker, share, scratch).fit()
    if dispatcher.error:
        raise dispatcher.error


def _live_nodes() -> dict[str, Any]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def _usable(seen_by_ray: bool) -> bool:
    """Only a machine with a GPU pays for the import of torch that this takes."""
    problem = cuda_problem(try_it=False) or ("" if seen_by_ray else "Ray does not find it")
    if problem:
        say_unusable(problem)
    return not problem


def _tuner(
    link: "_DispatcherHandle", worker: type[tune.Trainable], usual: ResourceShare, scratch: Path
) -> tune.Tuner:
    def reserve(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        share = config.get("share", usual)
        return tune.PlacementGroupFactory([{"CPU": share.cpu, "GPU": share.gpu}])

    return tune.Tuner(
        tune.with_resources(worker, reserve),
        tune_config=tune.TuneConfig(
            search_alg=_WorkerSearcher(link),
            num_samples=-1,
            reuse_actors=False,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="study",
            storage_path=str(scratch / "tune"),
            verbose=0,
            callbacks=[_Collector(link)],
            stop=_StopWhenOver(link),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    )


class _DispatcherHandle:
    """What Tune's searcher, callback and stopper share."""

    def __init__(self, dispatcher: Dispatcher, own_session: bool) -> None:
        self.dispatcher = dispatcher
        self.own_session = own_session

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune pickles its parts for a restore that is never used. Leave the study out of it."""
        return _DispatcherHandle, (None, False)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_DispatcherHandle":
        return self


class _WorkerSearcher(Searcher):
    def __init__(self, link: _DispatcherHandle) -> None:
        super().__init__(metric="done", mode="max")  # Tune insists on a metric; none is used
        self.link = link

    def suggest(self, trial_id: str) -> Any:
        dispatcher = self.link.dispatcher
        if dispatcher.error:
            return Searcher.FINISHED
        share = dispatcher.add_worker(trial_id)
        return share and {"share": share}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The schedule hears of results through the ledger."""


class _Collector(tune.Callback):
    def __init__(self, link: _DispatcherHandle) -> None:
        self.link = link

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any
    ) -> None:
        dispatcher = self.link.dispatcher
        if "unfit" in result:
            dispatcher.unfit(result["unfit"])
        if "busy" in result:
            dispatcher.found_gpu_busy(trial.trial_id, result["busy"])
        if "outcomes" in result:  # popped, or Tune would keep the models
            dispatcher.ended(trial.trial_id, result.pop("outcomes"))
        if not result["done"]:  # an actor takes calls in order, so this comes before its next step
            worker: Any = trial.temporary_state.ray_actor
            worker.take.remote(dispatcher.order(trial.trial_id))

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        # Not `get_error`, which reads a copy that Tune makes only when it takes a snapshot.
        details = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
        self.link.dispatcher.lost(trial.trial_id, details)


class _StopWhenOver(tune.Stopper):
    def __init__(self, link: _DispatcherHandle) -> None:
        self.link = link

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        over = self.link.dispatcher.over
        if over and self.link.own_session:
            raise _Over
        return over


class _Over(BaseException):
    """Tune's orderly stop waits for each worker. Closing our own session ends them at once."""
