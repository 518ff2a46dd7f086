"""Which trials can run now. The order they are handed out in affects no result."""

from collections import deque
from collections.abc import Mapping

from drtstudy.execution.proposals import propose_batch
from drtstudy.ledger.records import Record
from drtstudy.ledger.standing import Standing, standing_of, standings
from drtstudy.study.cells import TrialSpec
from drtstudy.study.plan import Study


class Schedule:
    def __init__(self, study: Study, records: Mapping[str, Record]) -> None:
        """`records` is the ledger's own mapping: a trial is in it before `finished` is called."""
        self.study = study
        self.records = records
        self.standings = {standing.cell.id: standing for standing in standings(study, records)}
        self._sweep_points: dict[str, list[str]] = {cell_id: [] for cell_id in self.standings}
        for cell_id, standing in self.standings.items():
            if standing.cell.source:
                self._sweep_points[standing.cell.source.id].append(cell_id)
        self._turns = deque(self.standings)  # cells take turns, so a partial study is an even one
        self._ready: dict[str, deque[TrialSpec]] = {cell_id: deque() for cell_id in self.standings}
        self._open: dict[str, set[str]] = {cell_id: set() for cell_id in self.standings}

    @property
    def remaining(self) -> int:
        return sum(standing.remaining for standing in self.standings.values())

    def next_trial(self) -> TrialSpec | None:
        """None while everything left waits for a trial that has been handed out."""
        for _ in range(len(self._turns)):
            cell_id = self._turns[0]
            self._turns.rotate(-1)
            if not self._open[cell_id]:
                stage = self._next_stage(self.standings[cell_id])
                self._ready[cell_id].extend(stage)
                self._open[cell_id].update(spec.key for spec in stage)
            if self._ready[cell_id]:
                return self._ready[cell_id].popleft()
        return None

    def put_back(self, spec: TrialSpec) -> None:
        """Hand out again a trial that was lost on its way."""
        if spec.key not in self.records:
            self._ready[spec.cell_id].appendleft(spec)

    def finished(self, spec: TrialSpec) -> None:
        self._open[spec.cell_id].discard(spec.key)
        points = self._sweep_points[spec.cell_id] if spec.phase == "search" else []
        for cell_id in (spec.cell_id, *points):
            cell = self.standings[cell_id].cell
            source = self.standings[cell.source.id] if cell.source else None
            self.standings[cell_id] = standing_of(self.study, cell, self.records, source)

    def _next_stage(self, standing: Standing) -> list[TrialSpec]:
        """What is missing of the search's first unfinished batch, or else of the replicates."""
        done = {record.spec.number for record in standing.search}
        gap = next((number for number in range(standing.budget) if number not in done), None)
        if gap is None:
            return standing.missing
        first = gap - gap % self.study.search.batch
        proposals = propose_batch(self.study, standing.cell, standing.search[:first])
        return [
            standing.cell.trial("search", number, settings, self.study.options.seed)
            for number, settings in enumerate(proposals, first)
            if number < standing.budget and number not in done
        ]
