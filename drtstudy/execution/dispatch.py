"""Keeps a cluster supplied with trials, and decides what becomes of one that does not finish."""

import logging
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from drtstudy.errors import DrtStudyError
from drtstudy.execution.resources import Nodes, Share
from drtstudy.execution.schedule import Schedule
from drtstudy.ledger.records import Outcome, Record
from drtstudy.study.cells import TrialSpec

log = logging.getLogger("drtstudy")

ATTEMPTS = 3  # of a trial whose worker dies under it, on a node that lives
FALSE_STARTS = 10  # workers in a row that die before their first trial, besides one per slot
LOOK_SECONDS = 1.0  # between looks at the cluster's nodes
_REMEDY = "Install it on every node, or name it under runtime_env in the study file."


@dataclass
class _Flight:
    spec: TrialSpec
    share: Share
    began: float | None = None
    nodes: frozenset[str] = frozenset()  # that were alive when it began


class Dispatcher:
    """Flights are named by the caller. After `error` is set, nothing more is handed out."""

    def __init__(
        self,
        schedule: Schedule,
        finish: Callable[[Outcome], None],
        share: Share,
        live_nodes: Callable[[], dict[str, Any]],
    ) -> None:
        self.schedule, self.options = schedule, schedule.study.resources
        self.error: BaseException | None = None
        self._finish, self._share, self._live_nodes = finish, share, live_nodes
        self._enlarged: dict[str, Share] = {}  # by cell
        self._flights: dict[str, _Flight] = {}
        self._losses: Counter[str] = Counter()  # by trial
        self._false_starts, self._slots, self._looked = 0, -1, -LOOK_SECONDS
        self._alive: dict[str, Any] = {}
        self._said: set[str] = set()

    def hand_out(self, name: str) -> tuple[TrialSpec, Share] | None:
        self.look()
        if len(self._flights) >= self._room() or not (spec := self.schedule.next_trial()):
            return None
        self._flights[name] = _Flight(spec, self._enlarged.get(spec.cell_id, self._share))
        return spec, self._flights[name].share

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

    def began(self, name: str) -> None:
        flight = self._flights[name]
        flight.began, flight.nodes, self._false_starts = time.monotonic(), frozenset(self._alive), 0

    def ended(self, name: str, outcome: Outcome) -> None:
        flight, place = self._flights.pop(name), outcome.record.environment
        if "gpu" in place and place["device"] == "cpu":
            self._say(f"torch on {place['host']} cannot use CUDA, so its trials run on the CPU.")
        if not (outcome.exhausted and self._enlarge(flight, outcome.exhausted)):
            self._record(outcome)

    def unfit(self, name: str, why: str) -> None:
        del self._flights[name]
        self._stop(f"The node {why}. {_REMEDY}")

    def lost(self, name: str, details: str) -> None:
        """The flight's worker is gone. Tune's own retries miss one that dies between two trials."""
        if (flight := self._flights.pop(name, None)) is None:
            return
        self.look(now=True)
        spec, limit = flight.spec, self.options.time_limit
        if flight.began is None:
            self._false_start(details)
            self.schedule.put_back(spec)
        elif not flight.nodes <= self._alive.keys():  # which says nothing against this trial
            self.schedule.put_back(spec)
        elif limit and time.monotonic() - flight.began >= limit:
            self._fail(
                spec, limit, fault="time", cause=f"ran past resources.time_limit, {limit:g} s"
            )
        elif not ("low on memory" in details and self._enlarge(flight, "host")):
            self._died(spec, details)

    @property
    def _nodes(self) -> Nodes:
        return list(self._alive.values())

    def _room(self) -> int:
        """Tune ends a worker for which no trial is waiting, and a new one must import torch again.

        So as many trials wait as run. An autoscaler takes those as the demand for more nodes.
        """
        wanted = self.options.workers
        if wanted == "auto":
            return max(2 * self._slots, 2)
        fit = self._share.count_on(self._nodes)
        return wanted if wanted < fit or self.options.wait else max(2 * fit, 1)

    def _enlarge(self, flight: _Flight, exhausted: str) -> bool:
        """Retry with a larger share, which the rest of the trial's cell gets too."""
        if (larger := flight.share.enlarged(exhausted, self._nodes)) is None:
            return False
        spec = flight.spec
        before = self._enlarged.get(spec.cell_id, self._share)
        share = Share(max(larger.cpu, before.cpu), max(larger.gpu, before.gpu))
        self._enlarged[spec.cell_id] = share
        self._say(f"A trial of {spec.method} ran out of memory, so its cell now gets {share}.")
        self.schedule.put_back(spec)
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
