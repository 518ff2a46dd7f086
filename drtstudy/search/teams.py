"""Cells and splits that move in step, so that their trials can share packs."""

from dataclasses import fields

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import PACKS, Record
from drtstudy.ledger.status import SplitStatus, split_status
from drtstudy.search.jobs import Job
from drtstudy.search.packs import Packer
from drtstudy.search.searches import Inquiry, Search
from drtstudy.settings.forms import Values
from drtstudy.study.cells import ScoringSpec, TrialSpec


class CellSplit:
    """One cell in one split. Its status is brought up to date only between its team's stages."""

    def __init__(self, status: SplitStatus) -> None:
        self.status = status
        self.sources: list[CellSplit] = []  # whose choices it takes


class Team:
    """It takes each batch of all its searches together, and then all its replicates.

    Trials that have ended are packed with the others, so every pack is formed again as it was.
    """

    def __init__(
        self, header: Header, ledger: Ledger, packer: Packer, places: list[CellSplit]
    ) -> None:
        self.header = header
        self.places = places
        self.dependants: dict[Team, None] = {}  # in order
        self.awaited: set[str] = set()  # the keys of its trials and inquiries that are out
        self.remaining = sum(place.status.remaining for place in places)
        self._records = ledger.records
        self._packer = packer
        self._batches: dict[Search, list[TrialSpec]] = {}
        self._asking: dict[str, Search] = {}
        self._searches = [
            Search(header.study, status.cell, status.split, repeat, self._records)
            for status in (place.status for place in places)
            for repeat in range(len(status.searches) if status.budget and self.remaining else 0)
        ]

    @property
    def searching(self) -> bool:
        return not all(search.over for search in self._searches)

    def next_stage(self) -> list[Job]:
        """Once it awaits nothing. Empty if it has ended, or waits for another team."""
        for search in self._searches:
            search.advance()
        if self.searching:
            return self._inquiries()
        self._refresh()
        statuses = [place.status for place in self.places]
        if all(status.planned or not status.remaining for status in statuses):
            return self._replicates(statuses)
        return []

    def proposed(self, inquiry: Inquiry, proposals: list[Values]) -> list[Job]:
        """The packs, once this was the last answer."""
        search = self._asking.pop(inquiry.key)
        self.awaited.remove(inquiry.key)
        self._batches[search] = search.trials(proposals)
        if self.awaited:
            return []
        trials = [spec for batch in self._batches.values() for spec in batch]
        # A cell's first search runs in earlier rounds than its others.
        first = [spec for spec in trials if not spec.repeat]
        return self._packs(first) + self._packs([spec for spec in trials if spec.repeat])

    def _inquiries(self) -> list[Job]:
        first = min(search.first for search in self._searches if not search.over)
        inquiries: list[Job] = []
        self._batches = {}
        for search in self._searches:
            self._batches[search] = [record.spec for record in search.ended(first)]
            if search.first == first and not search.over:
                inquiry = search.inquiry()
                self._asking[inquiry.key] = search
                inquiries.append(inquiry)
        self.awaited.update(self._asking)
        return inquiries

    def _refresh(self) -> None:
        for place in self.places:
            before = place.status
            sources = [source.status for source in place.sources]
            place.status = split_status(
                self.header, before.cell, before.split, self._records, sources, before.quota
            )
        self.remaining = sum(place.status.remaining for place in self.places)

    def _replicates(self, statuses: list[SplitStatus]) -> list[Job]:
        """The first ones are packed as in their own round, even where that is skipped."""
        planned = [spec for status in statuses for spec in status.planned]
        first = self.header.study.first_replicates
        groups: list[list[TrialSpec]] = [
            [spec for spec in planned if spec.number < first],
            [spec for spec in planned if spec.number >= first],
        ]
        groups += [[self._scoring(record)] for status in statuses for record in status.unscored]
        return [pack for trials in groups for pack in self._packs(trials)]

    def _packs(self, trials: list[TrialSpec]) -> list[Job]:
        wanted = {s.key for s in trials if isinstance(s, ScoringSpec) or s.key not in self._records}
        self.awaited |= wanted
        packs = self._packer.packs(trials) if wanted else []
        return [pack for pack in packs if any(spec.key in wanted for spec in pack.trials)]

    def _scoring(self, record: Record) -> ScoringSpec:
        extras = self.header.study.dataset(record.spec.dataset).extras
        return ScoringSpec(
            **{part.name: getattr(record.spec, part.name) for part in fields(TrialSpec)},
            extras=[name for name in extras if name not in record.scored],
            measures=record.measures,
            facts=record.facts,
            packs=PACKS in record.environment,
        )
