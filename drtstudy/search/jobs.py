"""What a worker can be asked to do, and the order in which such jobs wait."""

import heapq
import itertools
from collections.abc import Iterator

from drtstudy.search.packs import Pack
from drtstudy.search.searches import Inquiry

Job = Pack | Inquiry


class JobQueue:
    """Earlier splits go first, so that workers reuse their preprocessing."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Job]] = []
        self._tickets = itertools.count()

    def __len__(self) -> int:
        return len(self._heap)

    def put(self, *jobs: Job) -> None:
        for job in jobs:
            split = job.split if isinstance(job, Inquiry) else job.trials[0].split
            heapq.heappush(self._heap, (split, next(self._tickets), job))

    def take(self) -> Job:
        return heapq.heappop(self._heap)[-1]

    def drained(self) -> Iterator[Job]:
        while self._heap:
            yield self.take()
