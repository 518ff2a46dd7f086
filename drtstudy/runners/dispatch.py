"""Keeps a cluster supplied with jobs, and decides what becomes of one that does not finish."""

import logging
import math
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from drtstudy.errors import DrtStudyError
from drtstudy.ledger.records import Finish, Outcome, Record
from drtstudy.messages import without_credentials
from drtstudy.runners.resources import ResourceShare
from drtstudy.runners.staff import Staff, Worker
from drtstudy.search.jobs import Job
from drtstudy.search.packs import Pack
from drtstudy.search.schedule import Schedule
from drtstudy.search.searches import Inquiry
from drtstudy.study.cells import TrialSpec

log = logging.getLogger("drtstudy")

ATTEMPTS = 3  # of a job whose worker dies under it, on a node that lives
FALSE_STARTS = 10  # workers in a row that die before their first job, besides one per slot
LOOK_SECONDS = 1.0  # between looks at the cluster's nodes
LOOK_SHARE = 0.01  # of the time, which those looks may take
REMEDY = "Install it on every node, or name it under runtime_env in the study file."


class Dispatcher:
    """A job goes to a worker only once that is up and free. What stops the study is raised.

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
        self.schedule = schedule
        self.options = schedule.study.resources
        self.staff = Staff(self.options)
        self._seconds_left = seconds_left
        self._finish = finish
        self._share = share
        self._cpu_share = replace(share, gpu=0.0)
        self._live_nodes = live_nodes
        self._enlarged: dict[tuple[str, bool], ResourceShare] = {}  # by cell and device
        self._losses: Counter[str] = Counter()  # by job
        self._false_starts = 0
        self._slots = -1
        self._next_look = 0.0
        self._alive: dict[str, Any] = {}  # the resources of each node
        self._said: set[str] = set()
        if share.gpu:
            schedule.use_gpus()
        self.look()

    @property
    def over(self) -> bool:
        return not self.schedule.remaining or self._seconds_left() <= 0

    def orders(self) -> list[tuple[str, Job]]:
        """The workers that are to begin a job now."""
        self._route(*self.schedule.ready.drained())
        return [(worker.name, self._loaded(worker.job)) for worker in self.staff.assign()]

    def hires(self) -> list[Worker]:
        """After `orders`: the workers that are to start."""
        if time.monotonic() >= self._next_look:
            self.look()
        self.staff.dismiss_idle()
        return self.staff.hire(for_inquiries=self.staff.crew(self._cpu_share))

    def dismissals(self) -> list[str]:
        """The workers that are to be ended, if they have not died."""
        names, self.staff.leaving = self.staff.leaving, []
        return names

    def started(self, name: str, node: str, gpu: str | None = None) -> None:
        self._false_starts = 0
        if node not in self._alive:
            self.look()
        self.staff.started(self.staff.workers[name], node, gpu)

    def look(self) -> None:
        """Follow the nodes as they join and leave."""
        began = time.monotonic()
        self._alive = self._live_nodes()
        nodes = list(self._alive.values())
        self.staff.follow(nodes)
        for crew in self.staff.crews.values():
            for worker in [own for own in crew.idle if own.node not in self._alive]:
                self.staff.dismiss(worker)
        slots = min(self._share.count_on(nodes), self.staff.most)
        if slots != self._slots and slots:
            rest = " Trials that need no GPU get the other CPUs." if self._share.gpu else ""
            log.info(
                "Ray runs up to %d trials or packs at once, each on %s.%s", slots, self._share, rest
            )
        elif slots != self._slots:
            log.warning("Waiting for a node with %s.", self._share)
        self._slots = slots
        for crew in map(self.staff.crew, self._enlarged.values()):
            if slots and crew.waiting and not crew.slots:
                self._say(f"Waiting for a node with {crew.share}, for trials short of memory.")
        self._next_look = began + max(LOOK_SECONDS, (time.monotonic() - began) / LOOK_SHARE)

    def answered(self, name: str, answer: list[Any]) -> None:
        """With the proposals for an inquiry, or the outcomes of a pack."""
        worker = self.staff.workers[name]
        job = worker.job
        assert job
        if isinstance(job, Inquiry):
            self.staff.rest(worker)
            self.schedule.proposed(job, answer)
            return
        if broken := next((outcome for outcome in answer if outcome.broke_worker), None):
            self.staff.dismiss(worker)
            self._say(f"A worker is replaced, and its trials repeated, after {broken.record.cause}")
            self._died(job, f"{broken.record.traceback}\n{broken.record.cause}")
            return
        self.staff.rest(worker)
        short = next((outcome.exhausted for outcome in answer if outcome.exhausted), None)
        if not (short and (self._enlarge(job, worker, short) or self._halve(job))):
            self._finish(answer)

    def found_gpu_busy(self, name: str, why: str) -> None:
        """A GPU in exclusive mode takes one process, so each worker then asks for a whole one."""
        worker = self.staff.workers[name]
        self.staff.dismiss(worker)
        if worker.reserved.gpu == 1:
            self._false_start(f"RuntimeError: {why}. Another program holds that GPU.")
            return
        self._say("A GPU takes only one process at a time, so each worker now gets a whole one.")
        self._share = replace(self._share, gpu=1.0)
        self._enlarged = {key: own for key, own in self._enlarged.items() if not own.gpu}
        self._route_anew()

    def lost(self, name: str, details: str, began: bool = True) -> None:
        """Unless it `began` its job, it had died while it was idle."""
        worker = self.staff.workers.get(name)
        if worker is None:
            return
        job = worker.job
        self.staff.dismiss(worker)
        self.look()
        details = without_credentials(details)  # pip quotes the address of a private index
        limit = self.options.time_limit
        if worker.node is None:
            self._false_start(details)
        elif job is None:
            return
        elif not began or worker.node not in self._alive:  # which says nothing against this job
            self.schedule.put_back(job)
        elif isinstance(job, Inquiry):
            self._died(job, details)
        elif limit and time.monotonic() - worker.since >= limit:
            cause = f"ran past resources.time_limit, {limit:g} s"
            self._fail(job.trials[0], limit, fault="time", cause=cause)
        elif not ("low on memory" in details and self._enlarge(job, worker, "host")):
            self._died(job, details)

    def _loaded(self, job: Job | None) -> Job:
        assert job
        return job if isinstance(job, Inquiry) else self.schedule.with_model(job)

    def _share_of(self, pack: Pack) -> ResourceShare:
        usual = self._share if pack.gpu else self._cpu_share
        return self._enlarged.get((pack.trials[0].cell_id, pack.gpu), usual)

    def _route(self, *jobs: Job) -> None:
        for job in jobs:
            if isinstance(job, Inquiry):
                self.staff.inquiries.put(job)
            else:
                self.staff.crew(self._share_of(job)).waiting.put(job)

    def _route_anew(self) -> None:
        self._route(*[job for crew in self.staff.crews.values() for job in crew.waiting.drained()])

    def _enlarge(self, pack: Pack, worker: Worker, exhausted: str) -> bool:
        """Retry with a larger share, which the rest of the pack's cell gets too."""
        had = worker.reserved if exhausted == "gpu" else worker.crew.share
        larger = had.enlarged(exhausted, list(self._alive.values()))
        if larger is None:
            return False
        before = self._share_of(pack)
        first = pack.trials[0]
        share = ResourceShare(max(larger.cpu, before.cpu), max(larger.gpu, before.gpu))
        self._enlarged[first.cell_id, pack.gpu] = share
        self._say(f"A trial of {first.method} ran out of memory, so its cell now gets {share}.")
        self.schedule.put_back(pack)
        self._route_anew()
        return True

    def _halve(self, pack: Pack) -> bool:
        """If it has several trials. In the end, only the one at fault fails."""
        if len(pack.trials) == 1:
            return False
        for half in pack.halves():
            self.schedule.put_back(half)
        return True

    def _died(self, job: Job, details: str) -> None:
        self._losses[job.key] += 1
        if self._losses[job.key] < ATTEMPTS:
            self.schedule.put_back(job)
        elif isinstance(job, Inquiry):
            raise DrtStudyError(f"The workers cannot propose settings: {gist(details)}")
        elif not self._halve(job):
            cause = f"its worker was lost {ATTEMPTS} times: {gist(details)}"
            self._fail(job.trials[0], 0, fault="error", cause=cause, traceback=details)

    def _false_start(self, details: str) -> None:
        self._false_starts += 1
        raise_if_unfit(details)
        if self._false_starts > FALSE_STARTS + 2 * self._slots:
            raise DrtStudyError(f"Ray's workers die as they start: {gist(details)}")

    def _fail(self, spec: TrialSpec, seconds: float, **why: Any) -> None:
        if self.schedule.wants(spec):
            self._finish([Outcome(Record(spec, "failed", time.time() - seconds, seconds, **why))])

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)


def raise_if_unfit(details: str) -> None:
    """If a worker's error shows that its node lacks something."""
    if "RuntimeEnvSetupError" in details or "runtime environment" in details:
        raise DrtStudyError(f"Ray could not set up runtime_env: {gist(details)}")
    if missing := re.search("No module named '[^']+'", details):
        raise DrtStudyError(f"A node lacks a package: {missing[0]}. {REMEDY}")


def gist(details: str) -> str:
    lines = details.strip().splitlines() or ["no details"]
    stated = [line for line in lines if re.match(r"\s*(ERROR|[\w.]+Error): ", line)]
    return (stated or lines)[-1].strip()[:300]
