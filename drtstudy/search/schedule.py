"""Which trials can run now. The order they are handed out in affects no result."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import PACKS, Record
from drtstudy.ledger.standing import header_within, rounds_to_run
from drtstudy.ledger.status import SearchStatus, SplitStatus, sources_of, split_status, statuses
from drtstudy.search.packs import Pack, Packer
from drtstudy.search.proposals import propose_batch
from drtstudy.search.pruning import with_cutoffs
from drtstudy.study.cells import ScoringSpec, TrialSpec
from drtstudy.study.rounds import Round


@dataclass
class _CellQueue:
    """The work of one cell in one split."""

    status: SplitStatus
    place: int  # among the statuses
    ready: deque[Pack] = field(default_factory=deque)
    unfinished: set[str] = field(default_factory=set)  # the keys of the trials that are out
    sources: list["_CellQueue"] = field(default_factory=list)
    dependants: list["_CellQueue"] = field(default_factory=list)


RoundEnded = Callable[[Round, list[Record]], None]
"""Takes the round, and the provisional replicates that no longer count."""


class Schedule:
    """It hands out one round at a time. `remaining` and `statuses` are those of that round."""

    def __init__(self, ledger: Ledger, round_ended: RoundEnded = lambda *_: None) -> None:
        """A trial must be in the ledger before `finished` is called for it."""
        self.ledger = ledger
        self.study = ledger.header.study
        self.rounds = deque(rounds_to_run(ledger.header, ledger.records))  # from the present one
        self._round_ended = round_ended
        self._packer = Packer(ledger.header)
        self._begin_round()
        self._move_on()

    def _begin_round(self) -> None:
        self._header = header_within(self.ledger.header, self.rounds[0])
        self._statuses = statuses(self._header, self.ledger.records)
        self._queues: dict[tuple[str, int], _CellQueue] = {}
        # Earlier splits go first, so that workers reuse their preprocessing. Within a split the
        # cells take turns, so that a partial study is an even one.
        self._turns: dict[int, deque[_CellQueue]] = defaultdict(deque)
        for place, status in enumerate(self._statuses):
            queue = self._queues[status.cell.id, status.split] = _CellQueue(status, place)
            self._turns[status.split].append(queue)
        for split, queues in self._turns.items():
            cells = [queue.status.cell for queue in queues]
            for queue in queues:
                for source in sources_of(queue.status.cell, cells):
                    queue.sources.append(self._queues[source.id, split])
                    queue.sources[-1].dependants.append(queue)
        self.remaining = sum(status.remaining for status in self._statuses)

    def _move_on(self) -> None:
        """To the first round that has trials left."""
        while self.rounds and not self.remaining:
            ended = self.rounds.popleft()
            records = self.ledger.records
            counted = {record.id for status in self._statuses for record in status.records}
            outdated = [r for r in records.values() if r.spec.provisional and r.id not in counted]
            for record in outdated:
                del records[record.spec.key]
            self._round_ended(ended, outdated)
            if self.rounds:
                self._begin_round()

    def use_gpus(self) -> None:
        """Call it before the first network is handed out."""
        self._packer = Packer(self.ledger.header, gpus=True)

    @property
    def statuses(self) -> list[SplitStatus]:
        return self._statuses.copy()

    @property
    def width(self) -> int:
        """The search trials that can run at once after the random opening; 0 if none are left."""
        search = self.study.search
        opened = search.opening * self.study.repeats
        whole = statuses(self.ledger.header, self.ledger.records)
        searching = [s for s in whole if s.budget > max(len(s.search), opened)]
        return len(searching) * self.study.repeats * search.batch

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
                    self._fill(queue)
                if queue.ready:
                    pack = queue.ready.popleft()
                    return replace(pack, trials=tuple(map(self._with_model, pack.trials)))
        return None

    def wants(self, spec: TrialSpec) -> bool:
        """Whether this trial of a pack has yet to end."""
        ended = spec.key in self.ledger.records and not isinstance(spec, ScoringSpec)
        queue = self._queues.get((spec.cell_id, spec.split))
        return not ended and queue is not None and spec.key in queue.unfinished

    def put_back(self, pack: Pack) -> None:
        """Hand out again a pack that was lost on its way."""
        if spec := next(filter(self.wants, pack.trials), None):
            self._queue_of(spec).ready.appendleft(pack)

    def finished(self, *specs: TrialSpec) -> None:
        for spec in specs:
            self._queue_of(spec).unfinished.discard(spec.key)
        for spec in {spec.cell_id: spec for spec in specs}.values():
            self._update(spec)
        self._move_on()

    def _queue_of(self, spec: TrialSpec) -> _CellQueue:
        return self._queues[spec.cell_id, spec.split]

    def _update(self, spec: TrialSpec) -> None:
        own = self._queue_of(spec)
        # A sweep point waits for its source's search, and an ensemble for its replicates too.
        waiting = [q for q in own.dependants if spec.phase == "search" or q.status.cell.mixes]
        for queue in (own, *waiting):
            before = queue.status
            sources = [source.status for source in queue.sources]
            queue.status = self._statuses[queue.place] = split_status(
                self._header, before.cell, spec.split, self.ledger.records, sources, before.quota
            )
            self.remaining += queue.status.remaining - before.remaining

    def _fill(self, queue: _CellQueue) -> None:
        """Each search's first unfinished batch, or else the replicates and the further scores."""
        status = queue.status
        groups = [self._batch(status, *search) for search in enumerate(status.searches)]
        if status.planned:  # the points of a sweep become ready together, and so can share packs
            points = queue.sources[0].dependants if status.cell.sweep else [queue]
            alike = [q.status for q in points if q.status.cell.sweep == status.cell.sweep]
            planned = [spec for each in alike for spec in each.planned]
            first = self.study.first_replicates
            groups = [[spec for spec in planned if spec.number < first]]
            groups += [[spec for spec in planned if spec.number >= first]]
            groups += [[self._scoring(record)] for each in alike for record in each.unscored]
        for pack in (pack for trials in groups for pack in self._packer.packs(trials)):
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
        if first < self.study.search.opening:
            first, count = 0, min(self.study.search.opening, budget)
        earlier, seed = search.trials[:first], self.study.options.seed
        proposals = propose_batch(self.study, cell, split, earlier, count, repeat)
        trials = (
            cell.trial(split, "search", number, settings, seed, repeat)
            for number, settings in enumerate(proposals, first)
            if number < budget
        )
        return [with_cutoffs(spec, self.study, earlier) for spec in trials]

    def _scoring(self, record: Record) -> ScoringSpec:
        extras = self._header.study.dataset(record.spec.dataset).extras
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
