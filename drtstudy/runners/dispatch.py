"""Keeps a cluster supplied with packs, and decides what becomes of one that does not finish."""

import logging
import math
import re
import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from drtstudy.errors import DrtStudyError
from drtstudy.ledger.records import Finish, Outcome, Record
from drtstudy.messages import without_credentials
from drtstudy.runners.resources import Nodes, ResourceShare
from drtstudy.search.packs import Pack
from drtstudy.search.schedule import Schedule
from drtstudy.study.cells import TrialSpec

log = logging.getLogger("drtstudy")

ATTEMPTS = 3  # of a trial whose worker dies under it, on a node that lives
FALSE_STARTS = 10  # workers in a row that die before their first trial, besides one per slot
LOOK_SECONDS = 1.0  # between looks at the cluster's nodes
IDLE_SECONDS = 120  # after which a worker without a trial gives up its place
YIELD_SECONDS = 5  # the same, while trials wait for a worker with another share
MOST_WAITING = 8  # packs for each place, while those of one device are still sought
ASKS_PER_SECOND = 100  # by all idle workers together, at most
_REMEDY = "Install it on every node, or name it under runtime_env in the study file."


@dataclass(frozen=True)
class WorkOrder:
    """What a worker does next: run a pack, or pause and ask again. With neither, it leaves."""

    pack: Pack | None = None
    pause: float = 0.0


@dataclass
class _WorkerState:
    share: ResourceShare
    pack: Pack | None = None
    since: float | None = None  # of its trial or its idleness; None while it starts
    nodes: frozenset[str] = frozenset()  # that were alive when its trial began


class Dispatcher:
    """Workers are named by the caller. A pack goes to a worker only once that is up and free.

    `share` is that of a pack on a GPU, if there is any. The others get its CPUs alone.
    """

    def __init__(
        self,
        schedule: Schedule,
        finish: Finish,
        share: ResourceShare,
        live_nodes: Callable[[], dict[str, Any]],
        seconds_left: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._seconds_left = seconds_left
        self.schedule = schedule
        self.options = schedule.study.resources
        self._most_workers = sys.maxsize if self.options.workers == "auto" else self.options.workers
        self.error: BaseException | None = None  # once set, nothing more is handed out
        self._finish = finish
        self._share = share
        self._live_nodes = live_nodes
        self._enlarged: dict[tuple[str, bool], ResourceShare] = {}  # by cell and device
        self._workers: dict[str, _WorkerState] = {}
        self._waiting: dict[ResourceShare, deque[Pack]] = defaultdict(deque)
        self._losses: Counter[str] = Counter()  # by trial
        self._false_starts = 0
        self._slots = -1
        self._looked = -LOOK_SECONDS
        self._alive: dict[str, Any] = {}
        self._nodes: Nodes = []  # their resources
        self._said: set[str] = set()
        if share.gpu:
            schedule.use_gpus()

    @property
    def over(self) -> bool:
        return self.error is not None or not self.schedule.remaining or self._seconds_left() <= 0

    def add_worker(self, name: str) -> ResourceShare | None:
        """The share of one more worker, if a trial is waiting for one."""
        self.look()
        self._refill()
        for share, waiting in sorted(self._waiting.items(), key=lambda item: -item[0].gpu):
            alike = self._with(share)
            if len(alike) < self._room(share) and sum(not w.pack for w in alike) < len(waiting):
                self._workers[name] = _WorkerState(share)
                return share
        return None

    def order(self, name: str) -> WorkOrder:
        """For a worker that has started, ended a pack or paused."""
        worker = self._workers[name]
        now = time.monotonic()
        if worker.since is None:
            worker.since = now
            self._false_starts = 0
        self.look()
        self._refill()
        waiting = self._waiting[worker.share]
        busy = sum(bool(w.pack) for w in self._workers.values())
        up = sum(other.since is not None for other in self._with(worker.share))
        crowded = up > self._room(worker.share)
        if waiting and busy < self._most_workers and not (crowded or self.error):
            worker.pack = waiting.popleft()
            worker.since = now
            worker.nodes = frozenset(self._alive)
            return WorkOrder(worker.pack)
        # It makes way for workers with another share, or lets an autoscaler take its node.
        others = [share for share, packs in self._waiting.items() if packs]
        unserved = any(all(w.since is None for w in self._with(share)) for share in others)
        patience = 0 if unserved else YIELD_SECONDS if others else IDLE_SECONDS
        if crowded or (not waiting and now - worker.since >= patience):
            del self._workers[name]
            return WorkOrder()
        return WorkOrder(pause=max(len(self._workers) - busy, 5) / ASKS_PER_SECOND)

    def look(self, now: bool = False) -> None:
        """Follow the nodes as they join and leave."""
        if not now and time.monotonic() - self._looked < LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        self._alive = self._live_nodes()
        self._nodes = list(self._alive.values())
        slots = min(self._share.count_on(self._nodes), self._most_workers)
        if slots != self._slots and slots:
            rest = " Trials that need no GPU get the other CPUs." if self._share.gpu else ""
            log.info(
                "Ray runs up to %d trials or packs at once, each on %s.%s", slots, self._share, rest
            )
        elif slots != self._slots:
            log.warning("Waiting for a node with %s.", self._share)
        self._slots = slots
        for share in self._enlarged.values():
            if slots and self._waiting[share] and not share.count_on(self._nodes):
                self._say(f"Waiting for a node with {share}, for trials that ran out of memory.")

    def ended(self, name: str, outcomes: list[Outcome]) -> None:
        worker = self._workers[name]
        pack = worker.pack
        worker.pack = None
        worker.since = time.monotonic()
        assert pack
        if broken := next((outcome for outcome in outcomes if outcome.broke_worker), None):
            del self._workers[name]  # which leaves of its own accord
            self._say(f"A worker is replaced, and its trials repeated, after {broken.record.cause}")
            self._died(pack, f"{broken.record.traceback}\n{broken.record.cause}")
            return
        exhausted = next((outcome.exhausted for outcome in outcomes if outcome.exhausted), None)
        if not (exhausted and (self._enlarge(pack, worker.share, exhausted) or self._split(pack))):
            self._record(outcomes)

    def found_gpu_busy(self, name: str, why: str) -> None:
        """A GPU in exclusive mode takes one process, so each worker then asks for a whole one."""
        share = self._workers.pop(name).share
        if share.gpu == 1:
            self._false_start(f"RuntimeError: {why}. Another program holds that GPU.")
            return
        self._say("A GPU takes only one process at a time, so each worker now gets a whole one.")
        self._share = replace(self._share, gpu=1.0)
        self._enlarged = {key: own for key, own in self._enlarged.items() if not own.gpu}
        self._waiting[self._share].extend(self._waiting.pop(share, ()))

    def unfit(self, why: str) -> None:
        self._stop(f"The node {why}. {_REMEDY}")

    def lost(self, name: str, details: str) -> None:
        worker = self._workers.pop(name, None)
        if worker is None:
            return
        self.look(now=True)
        details = without_credentials(details)  # pip quotes the address of a private index
        pack = worker.pack
        limit = self.options.time_limit
        if worker.since is None:
            self._false_start(details)
        elif pack is None:
            return
        elif not worker.nodes <= self._alive.keys():  # which says nothing against this pack
            self.schedule.put_back(pack)
        elif limit and time.monotonic() - worker.since >= limit:
            cause = f"ran past resources.time_limit, {limit:g} s"
            self._fail(pack.trials[0], limit, fault="time", cause=cause)
        elif not ("low on memory" in details and self._enlarge(pack, worker.share, "host")):
            self._died(pack, details)

    def _with(self, share: ResourceShare) -> list[_WorkerState]:
        return [worker for worker in self._workers.values() if worker.share == share]

    def _room(self, share: ResourceShare) -> int:
        """For twice the workers that fit. An autoscaler takes the others as its demand.

        Workers without a GPU leave the CPUs that those with one need, while those have work.
        """
        slots = share.count_on(self._nodes)
        gpus_wanted = any(packs and own.gpu for own, packs in self._waiting.items())
        room = max(2 * slots, 2)
        if gpus_wanted and not share.gpu:
            room = max(slots - self._share.count_on(self._nodes), 1)
        return min(room, self._most_workers)

    def _share_of(self, pack: Pack) -> ResourceShare:
        usual = self._share if pack.gpu else replace(self._share, gpu=0.0)
        return self._enlarged.get((pack.trials[0].cell_id, pack.gpu), usual)

    def _refill(self) -> None:
        rooms = {own: self._room(own) for own in (self._share, replace(self._share, gpu=0.0))}
        while (
            any(len(self._waiting[share]) < room for share, room in rooms.items())
            and sum(map(len, self._waiting.values())) < MOST_WAITING * sum(rooms.values())
            and (pack := self.schedule.next_pack())
        ):
            self._waiting[self._share_of(pack)].append(pack)

    def _enlarge(self, pack: Pack, had: ResourceShare, exhausted: str) -> bool:
        """Retry with a larger share, which the rest of the pack's cell gets too."""
        larger = had.enlarged(exhausted, self._nodes)
        if larger is None:
            return False
        before = self._share_of(pack)
        first = pack.trials[0]
        share = ResourceShare(max(larger.cpu, before.cpu), max(larger.gpu, before.gpu))
        self._enlarged[first.cell_id, pack.gpu] = share
        self._say(f"A trial of {first.method} ran out of memory, so its cell now gets {share}.")
        for other in (pack, *self._waiting.pop(before, ())):
            self._waiting[self._share_of(other)].append(other)
        return True

    def _split(self, pack: Pack) -> bool:
        """Retry its trials one by one, if it has several, so that only the one at fault fails."""
        if len(pack.trials) == 1:
            return False
        for single in pack.apart():
            self.schedule.put_back(single)
        return True

    def _died(self, pack: Pack, details: str) -> None:
        key = " ".join(spec.key for spec in pack.trials)
        self._losses[key] += 1
        if self._losses[key] < ATTEMPTS:
            self.schedule.put_back(pack)
        elif not self._split(pack):
            cause = f"its worker was lost {ATTEMPTS} times: {_gist(details)}"
            self._fail(pack.trials[0], 0, fault="error", cause=cause, traceback=details)

    def _false_start(self, details: str) -> None:
        self._false_starts += 1
        if "RuntimeEnvSetupError" in details or "runtime environment" in details:
            self._stop(f"Ray could not set up runtime_env: {_gist(details)}")
        elif missing := re.search("No module named '[^']+'", details):
            self._stop(f"A node lacks a package: {missing[0]}. {_REMEDY}")
        elif self._false_starts > FALSE_STARTS + 2 * self._slots:
            self._stop(f"Ray's workers die as they start: {_gist(details)}")

    def _fail(self, spec: TrialSpec, seconds: float, **why: Any) -> None:
        self._record([Outcome(Record(spec, "failed", time.time() - seconds, seconds, **why))])

    def _record(self, outcomes: list[Outcome]) -> None:
        if self.error is None:
            try:
                self._finish(outcomes)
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
