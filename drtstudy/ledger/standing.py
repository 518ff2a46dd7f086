"""Where each cell stands. It follows from the study and its records, and from nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from drtstudy.errors import InputError
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.selection import choose
from drtstudy.settings.forms import Values
from drtstudy.study.cells import Cell, TrialSpec, cells_of, search_budget, trial_key


@dataclass(frozen=True)
class Standing:
    """Of one cell in one split."""

    cell: Cell
    split: int
    budget: int
    search: list[Record]  # the finished search trials within the budget, by number
    best: Record | None  # so far
    chosen: Values | None  # known once the search is over, unless all of it failed
    replicates: list[Record]  # the finished trials of the chosen settings, by number
    missing: list[TrialSpec]  # and the ones still to run
    hopeless: bool  # every search trial failed, so nothing can be chosen
    remaining: int

    @property
    def records(self) -> list[Record]:
        """The trials that count. Replicates of settings that no longer win are not among them."""
        return self.search + self.replicates

    @property
    def complete_replicates(self) -> list[Record]:
        return [record for record in self.replicates if record.state == "complete"]

    @property
    def failed(self) -> bool:
        """It has ended without a result."""
        ended_badly = bool(self.replicates) and not (self.complete_replicates or self.remaining)
        return self.hopeless or ended_badly


@dataclass(frozen=True)
class CellStanding:
    """Of one cell in all its splits."""

    cell: Cell
    splits: list[Standing]  # none if it is skipped
    skipped: str | None

    @property
    def records(self) -> list[Record]:
        return [record for standing in self.splits for record in standing.records]

    @property
    def remaining(self) -> int:
        return sum(standing.remaining for standing in self.splits)

    @property
    def failed_replicates(self) -> int:
        return sum(r.state == "failed" for standing in self.splits for r in standing.replicates)

    def replicate(self, number: int, split: int) -> Record:
        for record in (r for standing in self.splits for r in standing.complete_replicates):
            if (record.spec.number, record.spec.split) == (number, split):
                return record
        raise InputError(f"{self.cell.name} has no complete replicate {number} in split {split}.")

    @property
    def chosen(self) -> Values:
        """The settings on which the splits agree."""
        first, *others = [standing.chosen or {} for standing in self.splits] or [{}]
        agreed = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
        return {
            name: value for name, value in self.cell.fixed.items() if name in self.cell.axes
        } | agreed

    @property
    def state(self) -> str:
        if self.skipped:
            return "skipped"
        if self.remaining:
            return "partial" if self.records else "pending"
        return "failed" if any(standing.failed for standing in self.splits) else "done"


def standings(header: Header, records: Mapping[str, Record]) -> list[Standing]:
    """For every cell that can run, in each split."""
    found: dict[tuple[str, int], Standing] = {}
    for cell in cells_of(header.study):
        for split in range(
            0 if cell.id in header.skipped else len(header.data[cell.dataset].pools)
        ):
            source = found[cell.source.id, split] if cell.source else None
            found[cell.id, split] = standing_of(header, cell, split, records, source)
    return list(found.values())


def by_cell(header: Header, found: Iterable[Standing]) -> list[CellStanding]:
    cells = {c.id: CellStanding(c, [], header.skipped.get(c.id)) for c in cells_of(header.study)}
    for standing in found:
        cells[standing.cell.id].splits.append(standing)
    return list(cells.values())


def standing_of(
    header: Header, cell: Cell, split: int, records: Mapping[str, Record], source: Standing | None
) -> Standing:
    """`source` is the standing of the cell that a sweep point freezes."""
    study = header.study
    budget = search_budget(study, cell)
    keys = (trial_key(cell.id, split, "search", number, None) for number in range(budget))
    search = [records[key] for key in keys if key in records]
    best = choose(study.search, search)

    chosen, hopeless = None, False
    if source:
        chosen, hopeless = source.chosen and cell.frozen_from(source.chosen), source.hopeless
    elif budget == 0:
        chosen = cell.start()
    elif len(search) == budget:
        chosen, hopeless = (best.spec.settings, False) if best else (None, True)

    wanted = 0 if hopeless else study.options.replicates
    specs = [
        cell.trial(split, "sweep" if source else "replicate", number, chosen, study.options.seed)
        for number in range(wanted)
        if chosen
    ]
    done = [records[spec.key] for spec in specs if spec.key in records]
    missing = [spec for spec in specs if spec.key not in records]
    remaining = budget + wanted - len(search) - len(done)
    return Standing(cell, split, budget, search, best, chosen, done, missing, hopeless, remaining)
