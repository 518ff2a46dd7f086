"""The workers of a study: how many of each share are wanted, and which takes the next job."""

import itertools
import math
import sys
import time
from collections import Counter
from dataclasses import dataclass, field, replace

from drtstudy.runners.resources import Nodes, ResourceShare
from drtstudy.search.jobs import Job, JobQueue
from drtstudy.study.plan import ResourceOptions

IDLE_SECONDS = 120  # after which a worker without a job gives up its place
YIELD_SECONDS = 5  # the same, while it keeps out a worker with another share
SCATTERED_SECONDS = 30  # and while it may do so, as the room that is left lies on several nodes


@dataclass(eq=False)
class Worker:
    name: str
    crew: "Crew"
    reserved: ResourceShare  # its crew's share, or a whole GPU while there are enough of those
    node: str | None = None  # once it is up
    gpu: str | None = None
    job: Job | None = None
    since: float = 0.0  # of its job or its idleness


@dataclass(eq=False)
class Crew:
    """The workers with one share, and the packs that wait for them."""

    share: ResourceShare
    waiting: JobQueue = field(default_factory=JobQueue)
    idle: dict[Worker, None] = field(default_factory=dict)  # the longest idle first
    starting: int = 0
    busy: int = 0
    whole: int = 0  # of all these, the ones that hold a whole GPU in place of the share
    peak: int = 0  # the most packs that it has had at once
    slots: int = 0  # that the nodes have for it

    @property
    def up(self) -> int:
        return len(self.idle) + self.busy


class Staff:
    def __init__(self, options: ResourceOptions) -> None:
        self.most = sys.maxsize if options.workers == "auto" else options.workers
        self.workers: dict[str, Worker] = {}
        self.crews: dict[ResourceShare, Crew] = {}
        self.inquiries = JobQueue()  # which any worker can answer
        self.leaving: list[str] = []  # for the runner to end
        self._nodes: Nodes = []
        self._gpus = 0
        self._names = map("worker-{}".format, itertools.count())
        self._packs_on: Counter[tuple[str | None, ...]] = Counter()  # by node and GPU

    def crew(self, share: ResourceShare) -> Crew:
        if share not in self.crews:
            self.crews[share] = Crew(share, slots=share.count_on(self._nodes))
        return self.crews[share]

    def follow(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._gpus = sum(int(node.get("GPU", 0)) for node in nodes)
        for crew in self.crews.values():
            crew.slots = crew.share.count_on(nodes)

    def hire(self, for_inquiries: Crew) -> list[Worker]:
        """One for each job that no idle or starting worker will take, while there is room."""
        hired = []
        for crew in sorted(self.crews.values(), key=lambda crew: -crew.share.gpu):
            crew.peak = max(crew.peak, crew.busy + len(crew.waiting))
            jobs = len(crew.waiting) + (len(self.inquiries) if crew is for_inquiries else 0)
            wanted = min(jobs - len(crew.idle), self._room(crew) - crew.up) - crew.starting
            for _ in range(wanted):
                whole = crew.whole < self._whole_gpus(crew)
                reserved = replace(crew.share, gpu=1.0) if whole else crew.share
                hired.append(Worker(next(self._names), crew, reserved))
                crew.starting += 1
                crew.whole += whole
        self.workers |= {worker.name: worker for worker in hired}
        return hired

    def assign(self) -> list[Worker]:
        """Those that have got a job now."""
        assigned = []
        free = self.most - sum(crew.busy for crew in self.crews.values())
        for crew in sorted(self.crews.values(), key=lambda crew: crew.share.gpu):
            # A GPU's workers answer inquiries only when they have no pack.
            queues = [self.inquiries, crew.waiting][:: -1 if crew.share.gpu else 1]
            while free and crew.idle and any(queues):
                worker = self._next_of(crew)
                del crew.idle[worker]
                crew.busy += 1
                free -= 1
                worker.job = next(filter(None, queues)).take()
                worker.since = time.monotonic()
                self._packs_on[worker.node, worker.gpu] += 1
                assigned.append(worker)
        return assigned

    def started(self, worker: Worker, node: str, gpu: str | None) -> None:
        worker.crew.starting -= 1
        worker.node = node
        worker.gpu = gpu
        self.rest(worker)

    def rest(self, worker: Worker) -> None:
        """It leaves if its crew has too many, or if its whole GPU is now to be shared."""
        crew = worker.crew
        self._release(worker)
        crew.idle[worker] = None
        worker.since = time.monotonic()
        greedy = worker.reserved != crew.share and crew.whole > self._whole_gpus(crew)
        if greedy or crew.up > self._room(crew):
            self.dismiss(worker)

    def dismiss_idle(self) -> None:
        """They make way for workers with another share, or let an autoscaler take their node."""
        crews = self.crews.values()
        if not any(crew.idle for crew in crews):
            return
        wanting = [crew for crew in crews if crew.waiting and crew.slots and not crew.idle]
        blocked = [crew for crew in wanting if not self._has_room_for(crew.share)]
        patience = YIELD_SECONDS if blocked else SCATTERED_SECONDS if wanting else IDLE_SECONDS
        if any(not crew.up for crew in blocked):
            patience = 0
        latest = time.monotonic() - patience
        for crew in (crew for crew in self.crews.values() if not crew.waiting):
            for worker in [*itertools.takewhile(lambda own: own.since <= latest, crew.idle)]:
                self.dismiss(worker)

    def dismiss(self, worker: Worker) -> None:
        crew = worker.crew
        self._release(worker)
        crew.idle.pop(worker, None)
        crew.starting -= worker.node is None
        crew.whole -= worker.reserved != crew.share
        del self.workers[worker.name]
        self.leaving.append(worker.name)

    def _has_room_for(self, share: ResourceShare) -> bool:
        """Beside the workers that are up, if the room were all in one place."""
        up = [worker.reserved for worker in self.workers.values() if worker.node]
        cpus = sum(node.get("CPU", 0) for node in self._nodes) - sum(own.cpu for own in up)
        return cpus >= share.cpu and self._gpus - sum(own.gpu for own in up) > share.gpu - 1e-9

    def _release(self, worker: Worker) -> None:
        if worker.job:
            worker.job = None
            worker.crew.busy -= 1
            self._packs_on[worker.node, worker.gpu] -= 1

    def _next_of(self, crew: Crew) -> Worker:
        """On the GPU with the fewest packs. Or else the last to rest, so that others leave."""
        if crew.share.gpu:
            return min(reversed(crew.idle), key=lambda own: self._packs_on[own.node, own.gpu])
        return next(reversed(crew.idle))

    def _room(self, crew: Crew) -> int:
        """For twice the workers that fit. An autoscaler takes the others as its demand.

        Workers without a GPU leave the CPUs that those with one need, while those have work.
        """
        taken = max((own.slots for own in self.crews.values() if _wants_gpus(own)), default=0)
        if taken and not crew.share.gpu:
            return min(max(crew.slots - taken, 1), self.most)
        return min(max(2 * crew.slots, 2), self.most)

    def _whole_gpus(self, crew: Crew) -> int:
        """Ray fills one GPU with shares before the next. So only as many are shared as must be."""
        each = crew.share.per_gpu
        if each < 2 or self._gpus < 2:
            return 0
        beyond = min(crew.peak, crew.slots, self.most) - self._gpus
        return self._gpus - max(0, math.ceil(beyond / (each - 1)))


def _wants_gpus(crew: Crew) -> bool:
    return bool(crew.share.gpu and crew.waiting)
