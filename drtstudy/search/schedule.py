"""Which trials can run now. The order they are handed out in affects no result."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field, fields, replace

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import PACKS, Record
from drtstudy.ledger.status import SearchStatus, SplitStatus, split_status, statuses
from drtstudy.search.packs import Pack, Packer
from drtstudy.search.proposals import propose_batch
from drtstudy.search.pruning import with_cutoffs
from drtstudy.study.cells import ScoringSpec, TrialSpec


@dataclass
class _CellQueue:
    """The work of one cell in one split."""

    status: SplitStatus
    place: int  # among the statuses
    ready: deque[Pack] = field(default_factory=deque)
    unfinished: set[str] = field(default_factory=set)  # the keys of the current round
    sweep_points: list["_CellQueue"] = field(default_factory=list)
    source: "_CellQueue | None" = None


class Schedule:
    def __init__(self, ledger: Ledger) -> None:
        """A trial must be in the ledger before `finished` is called for it."""
        self.ledger, self.study = ledger, ledger.header.study
        self._packer = Packer(ledger.header)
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
        self.remaining = sum(status.remaining for status in self.statuses)

    def use_gpus(self) -> None:
        """Call it before the first pack is taken."""
        self._packer = Packer(self.ledger.header, gpus=True)

    @property
    def statuses(self) -> list[SplitStatus]:
        return self._statuses.copy()

    @property
    def width(self) -> int:
        """The search trials that can run at once after the random opening; 0 if none are left."""
        opened = self._opening * self.study.repeats
        searching = [s for s in self.statuses if s.budget > max(len(s.search), opened)]
        return len(searching) * self.study.repeats * self.study.search.batch

    @property
    def _opening(self) -> int:
        """The trials of the batches that are drawn at random, and so wait for no result."""
        search = self.study.search
        if search.prune:  # the second batch is random too, but needs the first one's cutoffs
            return search.batch
        return math.ceil(search.startup / search.batch) * search.batch

    def next_pack(self) -> Pack | None:
        """None while everything left waits for a trial that has been handed out.

        After an interruption a pack may hold trials that have ended, so that the others train
        beside the same mates. `wants` tells them apart.
        """
        for turns in self._turns.values():
            for _ in range(len(turns)):
                queue = turns.popleft()
                if not queue.status.remaining:
                    continue
                turns.append(queue)
                if not queue.unfinished:
                    self._open_round(queue)
                if queue.ready:
                    pack = queue.ready.popleft()
                    return replace(pack, trials=tuple(map(self._with_model, pack.trials)))
        return None

    def wants(self, spec: TrialSpec) -> bool:
        """Whether this trial of a pack has yet to end."""
        ended = spec.key in self.ledger.records and not isinstance(spec, ScoringSpec)
        return not ended and spec.key in self._queue_of(spec).unfinished

    def put_back(self, pack: Pack) -> None:
        """Hand out again a pack that was lost on its way."""
        if spec := next(filter(self.wants, pack.trials), None):
            self._queue_of(spec).ready.appendleft(pack)

    def finished(self, *specs: TrialSpec) -> None:
        for spec in specs:
            self._queue_of(spec).unfinished.discard(spec.key)
        for spec in {spec.cell_id: spec for spec in specs}.values():
            self._update(spec)

    def _queue_of(self, spec: TrialSpec) -> _CellQueue:
        return self._queues[spec.cell_id, spec.split]

    def _update(self, spec: TrialSpec) -> None:
        own = self._queue_of(spec)
        for queue in (own, *(own.sweep_points if spec.phase == "search" else [])):
            source = queue.source.status if queue.source else None
            self.remaining -= queue.status.remaining
            queue.status = self._statuses[queue.place] = split_status(
                self.ledger.header, queue.status.cell, spec.split, self.ledger.records, source
            )
            self.remaining += queue.status.remaining

    def _open_round(self, queue: _CellQueue) -> None:
        """Each search's first unfinished batch, or else the replicates and the further scores."""
        status = queue.status
        rounds = [self._batch(status, *search) for search in enumerate(status.searches)]
        if status.planned:  # the points of a sweep become ready together, and so can share packs
            points = queue.source.sweep_points if queue.source else [queue]
            alike = [q.status for q in points if q.status.cell.sweep == status.cell.sweep]
            rounds = [[spec for each in alike for spec in each.planned]]
            rounds += [[self._scoring(record)] for each in alike for record in each.unscored]
        for pack in (pack for trials in rounds for pack in self._packer.packs(trials)):
            wanted = [
                spec
                for spec in pack.trials
                if isinstance(spec, ScoringSpec) or spec.key not in self.ledger.records
            ]
            for spec in wanted:
                self._queue_of(spec).unfinished.add(spec.key)
            if wanted:
                self._queue_of(wanted[0]).ready.append(pack)

    def _batch(self, status: SplitStatus, repeat: int, search: SearchStatus) -> list[TrialSpec]:
        budget, done = status.budget // len(status.searches), {r.spec.number for r in search.trials}
        gap = next((number for number in range(budget) if number not in done), None)
        if gap is None:
            return []
        cell, split, count = status.cell, status.split, self.study.search.batch
        first = gap - gap % count
        if first < self._opening:
            first, count = 0, min(self._opening, budget)
        earlier, seed = search.trials[:first], self.study.options.seed
        proposals = propose_batch(self.study, cell, split, earlier, count, repeat)
        trials = (
            cell.trial(split, "search", number, settings, seed, repeat)
            for number, settings in enumerate(proposals, first)
            if number < budget
        )
        return [with_cutoffs(spec, self.study, earlier) for spec in trials]

    def _scoring(self, record: Record) -> ScoringSpec:
        extras = self.study.dataset(record.spec.dataset).extras
        return ScoringSpec(
            **{part.name: getattr(record.spec, part.name) for part in fields(TrialSpec)},
            extras=[name for name in extras if name not in record.scored],
            measures=record.measures,
            facts=record.facts,
            packs=PACKS in record.environment,
        )

    def _with_model(self, spec: TrialSpec) -> TrialSpec:
        """Read only now, so that few models are in memory. Workers need not share a disk."""
        if not isinstance(spec, ScoringSpec):
            return spec
        return replace(spec, model=self.ledger.model_files(spec.key))
