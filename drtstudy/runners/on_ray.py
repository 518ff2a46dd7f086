"""The driver's loop on Ray: it hands jobs to the workers that Tune has placed."""

import logging
import math
import pickle
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from drtstudy.errors import DrtStudyError
from drtstudy.ledger.records import Finish
from drtstudy.runners.dispatch import REMEDY, Dispatcher
from drtstudy.runners.ray_session import live_nodes, ray_session, usual_share
from drtstudy.runners.ray_tune import FailedStart, Placement, Started
from drtstudy.runners.worker import worker_for
from drtstudy.search.schedule import Schedule
from drtstudy.signals import interrupts_deferred, raise_if_interrupted
from drtstudy.trial.workspace import Workspace

log = logging.getLogger("drtstudy")

TURN_SECONDS = 0.05  # between looks at which workers should start and end
SILENT_SECONDS = 1.0  # after which an idle worker may have died unnoticed


def run_on_ray(
    schedule: Schedule,
    workspace: Workspace,
    address: str,
    finish: Finish,
    seconds_left: Callable[[], float] = lambda: math.inf,
) -> None:
    """Until the schedule or the time ends."""
    study = schedule.study
    own_session = not ray.is_initialized()
    interrupted = threading.Event()
    with ray_session(address, study.runtime_env) as scratch:
        share = usual_share(study.resources, private=own_session and address == "local")
        dispatcher = Dispatcher(schedule, finish, share, live_nodes, seconds_left)
        slots = share.count_on(list(live_nodes().values()))
        if study.resources.workers == "auto" and slots > 2 and 0 < 2 * schedule.width <= slots:
            log.info(
                "This search runs only %d trials at a time. A larger search.batch, in a new "
                "folder, would use more of the cluster, and so would resources.pack: 1.",
                schedule.width,
            )
        with interrupts_deferred(interrupted.set):
            raise_if_interrupted()
            loop = _Loop(dispatcher)
            loop.turn()  # Tune waits for a second if it finds no worker to start
            with loop.placement.open(worker_for(workspace, study), scratch, abrupt=own_session):
                try:
                    while not (dispatcher.over or interrupted.is_set()):
                        loop.turn()
                finally:
                    loop.end_busy_workers()
    if interrupted.is_set():
        raise KeyboardInterrupt


class _Call(NamedTuple):
    name: str
    sign_of_life: ray.ObjectRef | None  # asked for just before, of a worker that had been silent


class _Loop:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.placement = Placement()
        self._actors: dict[str, Any] = {}
        self._heard: dict[str, float] = {}
        self._calls: dict[ray.ObjectRef, _Call] = {}
        self._next_staffing = 0.0

    def turn(self) -> None:
        for answer in self._answers():
            self._receive(answer)
            if self.dispatcher.over:
                return
            self._hand_out()
        while not self.placement.news.empty():
            self._hear(self.placement.news.get())
        self._hand_out()
        if time.monotonic() >= self._next_staffing:
            self._staff()
            self._next_staffing = time.monotonic() + TURN_SECONDS

    def end_busy_workers(self) -> None:
        for call in self._calls.values():
            ray.kill(self._actors[call.name])

    def _answers(self) -> list[ray.ObjectRef]:
        awaited = list(self._calls)
        if not awaited:
            time.sleep(TURN_SECONDS)
            return []
        ray.wait(awaited, timeout=TURN_SECONDS)
        return ray.wait(awaited, num_returns=len(awaited), timeout=0)[0]

    def _receive(self, answer: ray.ObjectRef) -> None:
        name, sign_of_life = self._calls.pop(answer)
        try:
            found = ray.get(answer)
        except RayError as error:
            self.dispatcher.lost(name, str(error), began=_arrives(sign_of_life))
        else:
            self._heard[name] = time.monotonic()
            self.dispatcher.answered(name, pickle.loads(found))

    def _hand_out(self) -> None:
        for name, job in self.dispatcher.orders():
            actor = self._actors[name]
            silent = time.monotonic() - self._heard[name] > SILENT_SECONDS
            sign_of_life = actor.answer.remote(pickle.dumps(None)) if silent else None
            self._calls[actor.answer.remote(pickle.dumps(job))] = _Call(name, sign_of_life)

    def _hear(self, news: Started | FailedStart | Exception) -> None:
        if isinstance(news, Exception):
            raise news
        if isinstance(news, FailedStart):
            if news.name not in self._actors:  # or else its own call tells
                self.dispatcher.lost(news.name, news.details)
        elif "unfit" in news.report:
            raise DrtStudyError(f"The node {news.report['unfit']}. {REMEDY}")
        elif "busy" in news.report:
            self.dispatcher.found_gpu_busy(news.name, news.report["busy"])
        else:
            self._actors[news.name] = news.actor
            self._heard[news.name] = time.monotonic()
            self.dispatcher.started(news.name, news.report["node"], news.report["gpu"])

    def _staff(self) -> None:
        for worker in self.dispatcher.hires():
            self.placement.hire(worker.name, worker.reserved)
        for name in self.dispatcher.dismissals():
            self._actors.pop(name, None)
            self._heard.pop(name, None)
            self.placement.dismissals.put(name)


def _arrives(answer: ray.ObjectRef | None) -> bool:
    try:
        return answer is None or bool(ray.get(answer))
    except RayError:
        return False
