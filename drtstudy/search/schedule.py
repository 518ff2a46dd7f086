"""Which trials can run now. The order they are handed out in affects no result."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.standing import Standing, standing_of, standings
from drtstudy.search.proposals import propose_batch
from drtstudy.search.pruning import with_bars
from drtstudy.study.cells import TrialSpec


@dataclass
class _Lane:
    """The work of one cell in one split."""

    standing: Standing
    place: int  # among the standings
    ready: deque[TrialSpec] = field(default_factory=deque)
    unfinished: set[str] = field(default_factory=set)  # the keys of the current stage
    sweep_points: list["_Lane"] = field(default_factory=list)
    source: "_Lane | None" = None


class Schedule:
    def __init__(self, ledger: Ledger) -> None:
        """A trial must be in the ledger before `finished` is called for it."""
        self.ledger, self.study = ledger, ledger.header.study
        self._lanes: dict[tuple[str, int], _Lane] = {}
        # Earlier splits go first, so that workers reuse their preprocessing. Within a split the
        # cells take turns, so that a partial study is an even one.
        self._turns: dict[int, deque[_Lane]] = defaultdict(deque)
        self._standings = standings(ledger.header, ledger.records)
        for place, standing in enumerate(self._standings):
            lane = self._lanes[standing.cell.id, standing.split] = _Lane(standing, place)
            self._turns[standing.split].append(lane)
            if standing.cell.source:
                lane.source = self._lanes[standing.cell.source.id, standing.split]
                lane.source.sweep_points.append(lane)
        self._remaining = sum(standing.remaining for standing in self.standings)

    @property
    def standings(self) -> list[Standing]:
        return self._standings.copy()

    @property
    def remaining(self) -> int:
        return self._remaining

    @property
    def width(self) -> int:
        """The search trials that can run at once after the random opening; 0 if none are left."""
        searching = [s for s in self.standings if s.budget > max(len(s.search), self._opening)]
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
                lane = turns.popleft()
                if not lane.standing.remaining:
                    continue
                turns.append(lane)
                if not lane.unfinished:
                    lane.ready.extend(self._next_stage(lane.standing))
                    lane.unfinished.update(spec.key for spec in lane.ready)
                if lane.ready:
                    return lane.ready.popleft()
        return None

    def put_back(self, spec: TrialSpec) -> None:
        """Hand out again a trial that was lost on its way."""
        if spec.key not in self.ledger.records:
            self._lanes[spec.cell_id, spec.split].ready.appendleft(spec)

    def finished(self, spec: TrialSpec) -> None:
        own = self._lanes[spec.cell_id, spec.split]
        own.unfinished.discard(spec.key)
        for lane in (own, *(own.sweep_points if spec.phase == "search" else [])):
            source = lane.source.standing if lane.source else None
            self._remaining -= lane.standing.remaining
            lane.standing = self._standings[lane.place] = standing_of(
                self.ledger.header, lane.standing.cell, spec.split, self.ledger.records, source
            )
            self._remaining += lane.standing.remaining

    def _next_stage(self, standing: Standing) -> list[TrialSpec]:
        """What is missing of the search's first unfinished round, or else of the replicates."""
        done = {record.spec.number for record in standing.search}
        gap = next((number for number in range(standing.budget) if number not in done), None)
        if gap is None:
            return standing.missing
        cell, split, count = standing.cell, standing.split, self.study.search.batch
        first = gap - gap % count
        if first < self._opening:
            first, count = 0, min(self._opening, standing.budget)
        earlier, search, seed = standing.search[:first], self.study.search, self.study.options.seed
        proposals = propose_batch(self.study, cell, split, earlier, count)
        return [
            with_bars(cell.trial(split, "search", number, settings, seed), search, earlier)
            for number, settings in enumerate(proposals, first)
            if number < standing.budget and number not in done
        ]
