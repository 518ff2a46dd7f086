"""Which jobs can run now. The order they are handed out in affects no result."""

import warnings
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.standing import header_within, rounds_to_run
from drtstudy.ledger.status import SplitStatus, sources_of, statuses
from drtstudy.search.jobs import Job, JobQueue
from drtstudy.search.packs import Pack, Packer
from drtstudy.search.searches import Inquiry
from drtstudy.search.teams import CellSplit, Team
from drtstudy.settings.forms import Values
from drtstudy.study.cells import ScoringSpec, TrialSpec
from drtstudy.study.rounds import Round

if TYPE_CHECKING:
    from drtstudy.search.proposals import Proposer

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

    def use_gpus(self) -> None:
        """Call it while no job is out."""
        self._packer = Packer(self.ledger.header, gpus=True)
        if self.rounds:
            self._begin_round()

    @property
    def statuses(self) -> list[SplitStatus]:
        """It looks at every trial."""
        return statuses(self._header, self.ledger.records)

    @property
    def width(self) -> int:
        """The search trials that can run at once after the random opening; 0 if none are left."""
        search = self.study.search
        opened = search.opening * self.study.repeats
        whole = statuses(self.ledger.header, self.ledger.records)
        searching = [s for s in whole if s.budget > max(len(s.search), opened)]
        return len(searching) * self.study.repeats * search.batch

    def next_pack(self) -> Pack | None:
        """For a caller without workers: it answers the inquiries on the way."""
        while self.ready:
            job = self.ready.take()
            if isinstance(job, Pack):
                return self.with_model(job)
            self.proposed(job, self._proposer.propose(job))
        return None

    def with_model(self, pack: Pack) -> Pack:
        """As it is handed out, so that few models are in memory. Workers need not share a disk."""
        first = pack.trials[0]
        if not isinstance(first, ScoringSpec):
            return pack
        return replace(pack, trials=(replace(first, model=self.ledger.model_files(first.key)),))

    def wants(self, spec: TrialSpec) -> bool:
        """Whether this trial of a pack has yet to end.

        After an interruption a pack may hold trials that have, so that the others train beside the
        same mates.
        """
        ended = spec.key in self.ledger.records and not isinstance(spec, ScoringSpec)
        team = self._teams.get((spec.cell_id, spec.split))
        return not ended and team is not None and spec.key in team.awaited

    def put_back(self, job: Job) -> None:
        """Hand out again a job that was lost on its way."""
        if isinstance(job, Inquiry) or any(map(self.wants, job.trials)):
            self.ready.put(job)

    def proposed(self, inquiry: Inquiry, proposals: list[Values]) -> None:
        team = self._teams[inquiry.cell_id, inquiry.split]
        self.ready.put(*team.proposed(inquiry, proposals))

    def finished(self, *specs: TrialSpec) -> None:
        for spec in specs:
            team = self._teams[spec.cell_id, spec.split]
            team.awaited.remove(spec.key)
            team.remaining -= 1
            self.remaining -= 1
            if not team.awaited:
                self._advance(team)
        self._move_on()

    @cached_property
    def _proposer(self) -> "Proposer":
        """A driver with workers needs no Optuna, whose progress bar warns in a notebook."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")
            from drtstudy.search.proposals import Proposer

        return Proposer(self.study)

    def _begin_round(self) -> None:
        self._header = header_within(self.ledger.header, self.rounds[0])
        self.ready = JobQueue()
        places = {(status.cell.id, status.split): CellSplit(status) for status in self.statuses}
        members = defaultdict(list)
        for place in places.values():
            members[self._packer.team_of(place.status.cell, place.status.split)].append(place)
        teams = [Team(self._header, self.ledger, self._packer, own) for own in members.values()]
        self._teams = {(p.status.cell.id, p.status.split): t for t in teams for p in t.places}
        cells = {place.status.cell.id: place.status.cell for place in places.values()}
        sources = {cell_id: sources_of(cell, cells.values()) for cell_id, cell in cells.items()}
        for (cell_id, split), place in places.items():
            for source in sources[cell_id]:
                place.sources.append(places[source.id, split])
                self._teams[source.id, split].dependants[self._teams[cell_id, split]] = None
        self.remaining = sum(team.remaining for team in teams)
        for team in teams:
            if team.remaining and not team.awaited:
                self._advance(team)

    def _advance(self, team: Team) -> None:
        """A sweep point waits for its source's search, and an ensemble for its replicates too."""
        before = team.remaining
        self.ready.put(*team.next_stage())
        self.remaining += team.remaining - before
        if team.searching:
            return
        for other in team.dependants:
            if other is not team and other.remaining and not other.awaited:
                self._advance(other)

    def _move_on(self) -> None:
        """To the first round that has trials left."""
        while self.rounds and not self.remaining:
            ended = self.rounds.popleft()
            records = self.ledger.records
            places = (place for team in {*self._teams.values()} for place in team.places)
            counted = {record.id for place in places for record in place.status.records}
            outdated = [r for r in records.values() if r.spec.provisional and r.id not in counted]
            for record in outdated:
                del records[record.spec.key]
            self._round_ended(ended, outdated)
            if self.rounds:
                self._begin_round()
