"""One search of a cell in one split, batch by batch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from drtstudy.ledger.records import Record
from drtstudy.ledger.selection import Tried
from drtstudy.search.history import History
from drtstudy.settings.forms import Values
from drtstudy.study.cells import Cell, TrialSpec, search_budget, search_key
from drtstudy.study.plan import Study


@dataclass(frozen=True)
class Inquiry:
    """Asks for the settings of a search's next trials."""

    cell_id: str
    split: int
    repeat: int
    numbers: range
    remembered: list[Tried]

    @property
    def key(self) -> str:
        return f"inquiry-{search_key(self.cell_id, self.split, self.numbers.start, self.repeat)}"


class Search:
    def __init__(
        self, study: Study, cell: Cell, split: int, repeat: int, records: Mapping[str, Record]
    ) -> None:
        self.study = study
        self.cell = cell
        self.split = split
        self.repeat = repeat
        self.budget = search_budget(study, cell)
        self.first = 0  # of its present batch
        self._records = records
        self._history = History(study, cell)

    @property
    def over(self) -> bool:
        return self.first >= self.budget

    def advance(self) -> None:
        """To its first batch that has not ended."""
        while not self.over and (batch := self.ended(self.first)):
            self._history.add(batch)
            self.first += len(batch)

    def ended(self, first: int) -> list[Record]:
        """The batch that starts there, if all its trials have ended."""
        keys = [search_key(self.cell.id, self.split, n, self.repeat) for n in self._numbers(first)]
        whole = all(key in self._records for key in keys)
        return [self._records[key] for key in keys] if whole else []

    def inquiry(self) -> Inquiry:
        numbers = self._numbers(self.first)
        return Inquiry(self.cell.id, self.split, self.repeat, numbers, self._history.remembered)

    def trials(self, proposals: list[Values]) -> list[TrialSpec]:
        """Pruning is the same for every method that trains a network. Other trials run whole."""
        search = self.study.search
        trials = []
        for number, settings in enumerate(proposals, self.first):
            seed = self.study.options.seed
            spec = self.cell.trial(self.split, "search", number, settings, seed, self.repeat)
            if search.prune and spec.config.method.trains_network:
                spec = replace(spec, rungs=search.prune_at, cutoffs=self._history.cutoffs())
            trials.append(spec)
        return trials

    def _numbers(self, first: int) -> range:
        search = self.study.search
        return range(first, min(first + (search.batch if first else search.opening), self.budget))
