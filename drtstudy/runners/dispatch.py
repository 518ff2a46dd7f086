"""Keeps a cluster supplied with trials, and decides what becomes of one that does not finish."""

import logging
import re
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from drtstudy.errors import DrtStudyError
from drtstudy.ledger.records import Outcome, Record
from drtstudy.messages import without_credentials
from drtstudy.runners.resources import Nodes, Share
from drtstudy.search.schedule import Schedule
from drtstudy.study.cells import TrialSpec

log = logging.getLogger("drtstudy")

ATTEMPTS = 3  # of a trial whose worker dies under it, on a node that lives
FALSE_STARTS = 10  # workers in a row that die before their first trial, besides one per slot
LOOK_SECONDS = 1.0  # between looks at the cluster's nodes
IDLE_SECONDS = 120  # after which a worker without a trial gives up its place
ASKS_PER_SECOND = 100  # by all idle workers together, at most
_REMEDY = "Install it on every node, or name it under runtime_env in the study file."


@dataclass(frozen=True)
class Order:
    """What a worker does next: run a trial, or pause and ask again. With neither, it leaves."""

    spec: TrialSpec | None = None
    pause: float = 0.0


@dataclass
class _Worker:
    share: Share
    spec: TrialSpec | None = None
    since: float | None = None  # of its trial or its idleness; None while it starts
    nodes: frozenset[str] = frozenset()  # that were alive when its trial began


class Dispatcher:
    """Workers are named by the caller. A trial goes to a worker only once that is up and free."""

    def __init__(
        self,
        schedule: Schedule,
        finish: Callable[[Outcome], None],
        share: Share,
        live_nodes: Callable[[], dict[str, Any]],
    ) -> None:
        self.schedule, self.options = schedule, schedule.study.resources
        self.error: BaseException | None = None  # once set, nothing more is handed out
        self._finish, self._share, self._live_nodes = finish, share, live_nodes
        self._enlarged: dict[str, Share] = {}  # by cell
        self._workers: dict[str, _Worker] = {}
        self._waiting: dict[Share, deque[TrialSpec]] = defaultdict(deque)
        self._losses: Counter[str] = Counter()  # by trial
        self._false_starts, self._slots, self._looked = 0, -1, -LOOK_SECONDS
        self._alive: dict[str, Any] = {}
        self._said: set[str] = set()

    @property
    def over(self) -> bool:
        return self.error is not None or not self.schedule.remaining

    def add_worker(self, name: str) -> Share | None:
        """The share of one more worker, if a trial is waiting for one."""
        self.look()
        self._refill()
        for share, waiting in self._waiting.items():
            alike = [worker for worker in self._workers.values() if worker.share == share]
            if len(alike) < self._room and sum(not w.spec for w in alike) < len(waiting):
                self._workers[name] = _Worker(share)
                return share
        return None

    def order(self, name: str) -> Order:
        """For a worker that has started, ended a trial or paused."""
        worker, now = self._workers[name], time.monotonic()
        if worker.since is None:
            worker.since, self._false_starts = now, 0
        self.look()
        self._refill()
        waiting, busy = (
            self._waiting[worker.share],
            sum(bool(w.spec) for w in self._workers.values()),
        )
        if waiting and busy < self._room and not self.error:
            worker.spec, worker.since, worker.nodes = waiting.popleft(), now, frozenset(self._alive)
            return Order(worker.spec)
        # It makes way for workers with another share, or lets an autoscaler take its node.
        if not waiting and (any(self._waiting.values()) or now - worker.since > IDLE_SECONDS):
            del self._workers[name]
            return Order()
        return Order(pause=max(len(self._workers) - busy, 5) / ASKS_PER_SECOND)

    def look(self, now: bool = False) -> None:
        """Follow the nodes as they join and leave."""
        if not now and time.monotonic() - self._looked < LOOK_SECONDS:
            return
        self._looked, self._alive = time.monotonic(), self._live_nodes()
        slots = self._share.count_on(self._nodes)
        if self.options.workers != "auto":
            slots = min(slots, self.options.workers)
        if slots != self._slots and slots:
            log.info("Ray runs up to %d trials at once, each on %s.", slots, self._share)
        elif slots != self._slots:
            log.warning("Waiting for a node with %s.", self._share)
        self._slots = slots
        for share in {*self._enlarged.values()} if slots else ():
            if self._waiting[share] and not share.count_on(self._nodes):
                self._say(f"Waiting for a node with {share}, for trials that ran out of memory.")

    def ended(self, name: str, outcome: Outcome) -> None:
        worker, place = self._workers[name], outcome.record.environment
        worker.spec, worker.since = None, time.monotonic()
        if "gpu" in place and place["device"] == "cpu":
            self._say(f"torch on {place['host']} cannot use CUDA, so its trials run on the CPU.")
        exhausted = outcome.exhausted
        if not (exhausted and self._enlarge(outcome.record.spec, worker.share, exhausted)):
            self._record(outcome)

    def unfit(self, why: str) -> None:
        self._stop(f"The node {why}. {_REMEDY}")

    def lost(self, name: str, details: str) -> None:
        if (worker := self._workers.pop(name, None)) is None:
            return
        self.look(now=True)
        details = without_credentials(details)  # pip quotes the address of a private index
        spec, limit = worker.spec, self.options.time_limit
        if worker.since is None:
            self._false_start(details)
        elif spec is None:
            return
        elif not worker.nodes <= self._alive.keys():  # which says nothing against this trial
            self.schedule.put_back(spec)
        elif limit and time.monotonic() - worker.since >= limit:
            cause = f"ran past resources.time_limit, {limit:g} s"
            self._fail(spec, limit, fault="time", cause=cause)
        elif not ("low on memory" in details and self._enlarge(spec, worker.share, "host")):
            self._died(spec, details)

    @property
    def _nodes(self) -> Nodes:
        return list(self._alive.values())

    @property
    def _room(self) -> int:
        """For twice the workers that fit. An autoscaler takes the others as its demand."""
        return max(2 * self._slots, 2) if self.options.workers == "auto" else self.options.workers

    def _refill(self) -> None:
        usual = self._waiting[self._share]
        while len(usual) < self._room and (spec := self.schedule.next_trial()):
            self._waiting[self._enlarged.get(spec.cell_id, self._share)].append(spec)

    def _enlarge(self, spec: TrialSpec, had: Share, exhausted: str) -> bool:
        """Retry with a larger share, which the rest of the trial's cell gets too."""
        if (larger := had.enlarged(exhausted, self._nodes)) is None:
            return False
        before = self._enlarged.get(spec.cell_id, self._share)
        share = Share(max(larger.cpu, before.cpu), max(larger.gpu, before.gpu))
        self._enlarged[spec.cell_id] = share
        self._say(f"A trial of {spec.method} ran out of memory, so its cell now gets {share}.")
        siblings = [other for other in self._waiting[before] if other.cell_id == spec.cell_id]
        for other in siblings:
            self._waiting[before].remove(other)
        self._waiting[share].extend([spec, *siblings])
        return True

    def _died(self, spec: TrialSpec, details: str) -> None:
        self._losses[spec.key] += 1
        if self._losses[spec.key] < ATTEMPTS:
            self.schedule.put_back(spec)
            return
        cause = f"its worker was lost {ATTEMPTS} times: {_gist(details)}"
        self._fail(spec, 0, fault="error", cause=cause, traceback=details)

    def _false_start(self, details: str) -> None:
        self._false_starts += 1
        if "RuntimeEnvSetupError" in details or "runtime environment" in details:
            self._stop(f"Ray could not set up runtime_env: {_gist(details)}")
        elif missing := re.search("No module named '[^']+'", details):
            self._stop(f"A node lacks a package: {missing[0]}. {_REMEDY}")
        elif self._false_starts > FALSE_STARTS + 2 * self._slots:
            self._stop(f"Ray's workers die as they start: {_gist(details)}")

    def _fail(self, spec: TrialSpec, seconds: float, **why: Any) -> None:
        self._record(Outcome(Record(spec, "failed", time.time() - seconds, seconds, **why)))

    def _record(self, outcome: Outcome) -> None:
        if self.error is None:
            try:
                self._finish(outcome)
            except Exception as error:  # Tune would bury it in an error of its own
                self.error = error

    def _stop(self, message: str) -> None:
        self.error = self.error or DrtStudyError(message)

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)


def _gist(details: str) -> str:
    lines = details.strip().splitlines() or ["no details"]
    stated = [line for line in lines if re.match(r"\s*(ERROR|[\w.]+Error): ", line)]
    return (stated or lines)[-1].strip()[:300]
