"""Which trials can run now. The order they are handed out in affects no result."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field, fields, replace

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import SplitStatus, split_status, statuses
from drtstudy.search.proposals import propose_batch
from drtstudy.search.pruning import with_bars
from drtstudy.study.cells import ScoringSpec, TrialSpec


@dataclass
class _CellQueue:
    """The work of one cell in one split."""

    status: SplitStatus
    place: int  # among the statuses
    ready: deque[TrialSpec] = field(default_factory=deque)
    unfinished: set[str] = field(default_factory=set)  # the keys of the current round
    sweep_points: list["_CellQueue"] = field(default_factory=list)
    source: "_CellQueue | None" = None


class Schedule:
    def __init__(self, ledger: Ledger) -> None:
        """A trial must be in the ledger before `finished` is called for it."""
        self.ledger, self.study = ledger, ledger.header.study
        self._queues: dict[tuple[str, int], _CellQueue] = {}
        # Earlier splits go first, so that workers reuse their preprocessing. Within a split the
        # cells take turns, so that a partial study is an even one.
        self._turns: dict[int, deque[_CellQueue]] = defaultdict(deque)
        self._statuses = statuses(ledger.header, ledger.records)
        for place, status in enumerate(self._statuses):
            queue = self._queues[status.cell.id, status.split] = _CellQueue(status, place)
            self._turns[status.split].append(queue)
            if status.cell.source:
                queue.source = self._queues[status.cell.source.id, status.split]
                queue.source.sweep_points.append(queue)
        self._remaining = sum(status.remaining for status in self.statuses)

    @property
    def statuses(self) -> list[SplitStatus]:
        return self._statuses.copy()

    @property
    def remaining(self) -> int:
        return self._remaining

    @property
    def width(self) -> int:
        """The search trials that can run at once after the random opening; 0 if none are left."""
        searching = [s for s in self.statuses if s.budget > max(len(s.search), self._opening)]
        return len(searching) * self.study.search.batch

    @property
    def _opening(self) -> int:
        """The trials of the batches that are drawn at random, and so wait for no result."""
        search = self.study.search
        if search.prune:  # the second batch is random too, but needs the first one's bars
            return search.batch
        return math.ceil(search.startup / search.batch) * search.batch

    def next_trial(self) -> TrialSpec | None:
        """None while everything left waits for a trial that has been handed out."""
        for turns in self._turns.values():
            for _ in range(len(turns)):
                queue = turns.popleft()
                if not queue.status.remaining:
                    continue
                turns.append(queue)
                if not queue.unfinished:
                    queue.ready.extend(self._next_round(queue.status))
                    queue.unfinished.update(spec.key for spec in queue.ready)
                if queue.ready:
                    return self._with_model(queue.ready.popleft())
        return None

    def put_back(self, spec: TrialSpec) -> None:
        """Hand out again a trial that was lost on its way."""
        if spec.key in (queue := self._queues[spec.cell_id, spec.split]).unfinished:
            queue.ready.appendleft(spec)

    def finished(self, spec: TrialSpec) -> None:
        own = self._queues[spec.cell_id, spec.split]
        own.unfinished.discard(spec.key)
        for queue in (own, *(own.sweep_points if spec.phase == "search" else [])):
            source = queue.source.status if queue.source else None
            self._remaining -= queue.status.remaining
            queue.status = self._statuses[queue.place] = split_status(
                self.ledger.header, queue.status.cell, spec.split, self.ledger.records, source
            )
            self._remaining += queue.status.remaining

    def _next_round(self, status: SplitStatus) -> list[TrialSpec]:
        """What is missing of the search's first unfinished round, or else of the replicates."""
        done = {record.spec.number for record in status.search}
        gap = next((number for number in range(status.budget) if number not in done), None)
        if gap is None:
            return [*status.missing, *map(self._scoring, status.unscored)]
        cell, split, count = status.cell, status.split, self.study.search.batch
        first = gap - gap % count
        if first < self._opening:
            first, count = 0, min(self._opening, status.budget)
        earlier, seed = status.search[:first], self.study.options.seed
        proposals = propose_batch(self.study, cell, split, earlier, count)
        return [
            with_bars(cell.trial(split, "search", number, settings, seed), self.study, earlier)
            for number, settings in enumerate(proposals, first)
            if number < status.budget and number not in done
        ]

    def _scoring(self, record: Record) -> ScoringSpec:
        extras = self.study.dataset(record.spec.dataset).extras
        return ScoringSpec(
            **{part.name: getattr(record.spec, part.name) for part in fields(TrialSpec)},
            extras=[name for name in extras if name not in record.scored],
            measures=record.measures,
            facts=record.facts,
        )

    def _with_model(self, spec: TrialSpec) -> TrialSpec:
        """Read only now, so that few models are in memory. Workers need not share a disk."""
        if not isinstance(spec, ScoringSpec):
            return spec
        return replace(spec, model=self.ledger.model_files(spec.key))
