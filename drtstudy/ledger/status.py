"""Where each cell stands. It follows from the study and its records, and from nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from drtstudy.errors import InputError
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.selection import choose, spread_over_front
from drtstudy.settings.forms import Values
from drtstudy.study.cells import Cell, Phase, TrialSpec, cells_of, search_budget, trial_key
from drtstudy.study.targets import front_size


@dataclass(frozen=True)
class FrontPoint:
    trial: Record  # of the search
    replicates: list[Record]


@dataclass(frozen=True)
class SplitStatus:
    """Of one cell in one split."""

    cell: Cell
    split: int
    budget: int
    search: list[Record]  # the finished search trials within the budget, by number
    best: Record | None  # so far
    chosen: Values | None  # known once the search is over, unless all of it failed
    replicates: list[Record]  # the finished trials of the chosen settings, by number
    missing: list[TrialSpec]  # and the ones still to run
    search_failed: bool  # every search trial failed, so nothing can be chosen
    remaining: int  # at most, while its front is not known
    front: list[FrontPoint]  # the replicated points, the chosen among them, if there are several
    unscored: list[Record]  # finished, but lacking the scores of a stress or measure

    @property
    def records(self) -> list[Record]:
        """The trials that count. Replicates of settings that no longer win are not among them."""
        others = (
            r for point in self.front if point.trial is not self.best for r in point.replicates
        )
        return [*self.search, *self.replicates, *others]

    @property
    def done(self) -> int:
        return len(self.records) - len(self.unscored)

    @property
    def complete_replicates(self) -> list[Record]:
        return [record for record in self.replicates if record.state == "complete"]

    @property
    def failed(self) -> bool:
        """It has ended without a result."""
        ended_badly = bool(self.replicates) and not (self.complete_replicates or self.remaining)
        return self.search_failed or ended_badly


@dataclass(frozen=True)
class CellStatus:
    """Of one cell in all its splits."""

    cell: Cell
    splits: list[SplitStatus]  # none if it is skipped
    skipped: str | None
    point: int | None = None  # of its front, if it stands for that and not for its chosen settings

    @property
    def records(self) -> list[Record]:
        return [record for status in self.splits for record in status.records]

    @property
    def remaining(self) -> int:
        return sum(status.remaining for status in self.splits)

    @property
    def failed_replicates(self) -> int:
        return sum(r.state == "failed" for status in self.splits for r in status.replicates)

    def replicate(self, number: int, split: int) -> Record:
        for record in (r for status in self.splits for r in status.complete_replicates):
            if (record.spec.number, record.spec.split) == (number, split):
                return record
        raise InputError(f"{self.cell.name} has no complete replicate {number} in split {split}.")

    @property
    def chosen(self) -> Values:
        """The settings on which the splits agree."""
        first, *others = [status.chosen or {} for status in self.splits] or [{}]
        agreed = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
        axes = {name: value for name, value in self.cell.fixed.items() if name in self.cell.axes}
        return axes | self.cell.switched_off | agreed

    @property
    def state(self) -> str:
        if self.skipped:
            return "skipped"
        if self.remaining:
            return "partial" if self.records else "pending"
        return "failed" if any(status.failed for status in self.splits) else "done"


def statuses(header: Header, records: Mapping[str, Record]) -> list[SplitStatus]:
    """For every cell that can run, in each split."""
    found: dict[tuple[str, int], SplitStatus] = {}
    for cell in cells_of(header.study):
        for split in range(
            0 if cell.id in header.skipped else len(header.data[cell.dataset].pools)
        ):
            source = found[cell.source.id, split] if cell.source else None
            found[cell.id, split] = split_status(header, cell, split, records, source)
    return list(found.values())


def by_cell(header: Header, found: Iterable[SplitStatus]) -> list[CellStatus]:
    cells = {c.id: CellStatus(c, [], header.skipped.get(c.id)) for c in cells_of(header.study)}
    for status in found:
        cells[status.cell.id].splits.append(status)
    return list(cells.values())


def split_status(
    header: Header,
    cell: Cell,
    split: int,
    records: Mapping[str, Record],
    source: SplitStatus | None,
) -> SplitStatus:
    """`source` is the status of the cell that a sweep point freezes."""
    study = header.study
    budget = search_budget(study, cell)
    keys = (trial_key(cell.id, split, "search", number, None) for number in range(budget))
    search = [records[key] for key in keys if key in records]
    best = choose(study, search)

    chosen, search_failed = None, False
    if source:
        chosen, search_failed = (
            source.chosen and cell.frozen_from(source.chosen),
            source.search_failed,
        )
    elif budget == 0:
        chosen = cell.start()
    elif len(search) == budget:
        chosen, search_failed = (best.spec.settings, False) if best else (None, True)

    wanted = 0 if search_failed else study.options.replicates
    extras, missing, unscored = study.dataset(cell.dataset).extras, [], []

    def replicates(phase: Phase, settings: Values) -> list[Record]:
        """Those that have ended, with no score of a stress or measure that has changed since."""
        found = []
        for number in range(wanted):
            spec = cell.trial(split, phase, number, settings, study.options.seed)
            if (record := records.get(spec.key)) is None:
                missing.append(spec)
                continue
            stale = [
                n for n, s in record.scored.items() if n not in extras or extras[n].signature != s
            ]
            found.append(record := record.without(stale))
            if record.state == "complete" and len(record.scored) < len(extras):
                unscored.append(record)
        return found

    points = max(1, min(front_size(study), budget))
    done, front = replicates("sweep" if source else "replicate", chosen) if chosen else [], []
    if chosen and best and points > 1:
        front = [
            FrontPoint(trial, done if trial is best else replicates("front", trial.spec.settings))
            for trial in spread_over_front(study, search, best, points)
        ]
    remaining = len(missing) + len(unscored) if chosen else budget - len(search) + wanted * points
    return SplitStatus(
        *(cell, split, budget, search, best, chosen, done, missing, search_failed, remaining),
        *(front if front[1:] else [], unscored),
    )
