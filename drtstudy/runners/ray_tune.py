"""Has Ray Tune start, place and end the workers. To Tune, a worker is one trial of one step.

With a Tune trial for each of ours, Tune would give a free worker the trial of one that is still
starting, and end that one. While trials are shorter than a start, no new node would get any work.
"""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from drtstudy.environment import variables
from drtstudy.errors import DrtStudyError
from drtstudy.runners.resources import ResourceShare

REST_SECONDS = 0.05  # of Tune's loop, which would spin while no worker is starting

_TUNE_SETTINGS = {
    # The ledger is the record, so Tune's own logs and snapshots would only cost time.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**6),  # the dispatcher sets the limit, as nodes change
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class Started(NamedTuple):
    name: str
    actor: Any
    report: dict[str, Any]  # the result of its step


class FailedStart(NamedTuple):
    name: str
    details: str


class Placement:
    """What the driver's loop shares with Tune's, which runs in a thread of its own."""

    def __init__(self) -> None:
        self.hires: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.dismissals: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.news: queue.SimpleQueue[Started | FailedStart | Exception] = queue.SimpleQueue()
        self.closed = False
        self.abrupt = False

    def hire(self, name: str, share: ResourceShare) -> None:
        self.hires.put({"name": name, "share": share})

    @contextmanager
    def open(self, worker: type[tune.Trainable], scratch: Path, abrupt: bool) -> Iterator[None]:
        """Tune's orderly stop waits for each worker. An `abrupt` one leaves that to the session."""
        self.abrupt = abrupt
        thread = threading.Thread(target=self._run, args=(worker, scratch), daemon=True)
        with variables(_TUNE_SETTINGS):
            thread.start()
            try:
                yield
            finally:
                self.closed = True
                thread.join()

    def _run(self, worker: type[tune.Trainable], scratch: Path) -> None:
        try:
            with suppress(_Closed):
                _tuner(self, worker, scratch).fit()
                raise DrtStudyError("Ray ended with trials left. Run the same command to continue.")
        except Exception as error:
            self.news.put(error)

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune pickles its parts for a restore that is never used."""
        return Placement, ()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Placement":
        return self


def _tuner(placement: Placement, worker: type[tune.Trainable], scratch: Path) -> tune.Tuner:
    def reserve(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        share = config.get("share", ResourceShare(1, 0))
        return tune.PlacementGroupFactory([{"CPU": share.cpu, "GPU": share.gpu}])

    return tune.Tuner(
        tune.with_resources(worker, reserve),
        tune_config=tune.TuneConfig(
            search_alg=_Hiring(placement),
            scheduler=_Roster(placement),
            num_samples=-1,
            reuse_actors=False,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="study",
            storage_path=str(scratch / "tune"),
            verbose=0,
            progress_reporter=tune.CLIReporter(),  # a notebook's would clear the cell's output
            stop=_StopWhenClosed(placement),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    )


class _Hiring(Searcher):
    def __init__(self, placement: Placement) -> None:
        super().__init__(metric="done", mode="max")  # Tune insists on a metric; none is used
        self.placement = placement

    def suggest(self, trial_id: str) -> Any:
        if self.placement.closed:
            return Searcher.FINISHED
        return None if self.placement.hires.empty() else self.placement.hires.get()

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The schedule hears of results through the ledger."""


class _Roster(FIFOScheduler):
    """After its one step a worker stays as it is, and the driver calls it directly."""

    def __init__(self, placement: Placement) -> None:
        super().__init__()
        self.placement = placement
        self.up: dict[str, Trial] = {}
        self.starting = 0

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self.starting += 1

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        """No callback does this, since Tune would import MLflow to see what kind it is."""
        self.starting -= 1
        # Not `get_error`, which reads a copy that Tune makes only when it takes a snapshot.
        details = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
        self.placement.news.put(FailedStart(trial.config["name"], details))

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict) -> str:
        name = trial.config["name"]
        self.starting -= 1
        self.up[name] = trial
        self.placement.news.put(Started(name, trial.temporary_state.ray_actor, result))
        return self.NOOP

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """Tune calls it in every turn of its loop, and starts the pending trials anyway."""
        if self.starting <= 0:
            time.sleep(REST_SECONDS)
        while not self.placement.dismissals.empty():
            if trial := self.up.pop(self.placement.dismissals.get(), None):
                tune_controller.stop_trial(trial)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Roster, (self.placement,)


class _StopWhenClosed(tune.Stopper):
    def __init__(self, placement: Placement) -> None:
        self.placement = placement

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        if self.placement.closed and self.placement.abrupt:
            raise _Closed
        return self.placement.closed


class _Closed(BaseException):
    """Leaves Tune's loop at once."""
