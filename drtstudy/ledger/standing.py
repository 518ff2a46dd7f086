"""Where each cell stands. It follows from the study and its records, and from nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass

from drtstudy.ledger.records import Record
from drtstudy.study.cells import Cell, TrialSpec, cells_of, search_budget, trial_key
from drtstudy.study.forms import Values
from drtstudy.study.plan import Study


@dataclass(frozen=True)
class Standing:
    cell: Cell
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
    def state(self) -> str:
        """`pending`, `partial`, `done`, or `failed` when it ended without a result."""
        if self.remaining:
            return "partial" if self.records else "pending"
        last = self.replicates or self.search
        failed = self.hopeless or (last and all(record.state == "failed" for record in last))
        return "failed" if failed else "done"


def standings(study: Study, records: Mapping[str, Record]) -> list[Standing]:
    found: dict[str, Standing] = {}
    for cell in cells_of(study):
        source = found[cell.source.id] if cell.source else None
        found[cell.id] = standing_of(study, cell, records, source)
    return list(found.values())


def standing_of(
    study: Study, cell: Cell, records: Mapping[str, Record], source: Standing | None
) -> Standing:
    """`source` is the standing of the cell that a sweep point freezes."""
    budget = search_budget(study, cell)
    keys = (trial_key(cell.id, cell.split, "search", number, None) for number in range(budget))
    search = [records[key] for key in keys if key in records]
    # max keeps the first of equals, so a tie goes to the earlier trial however they finished.
    complete = (record for record in search if record.state == "complete")
    best = max(complete, key=lambda record: search_score(study, record), default=None)

    chosen, hopeless = None, False
    if source:
        chosen, hopeless = source.chosen and cell.frozen_from(source.chosen), source.hopeless
    elif budget == 0:
        chosen = cell.start()
    elif len(search) == budget:
        chosen, hopeless = (best.spec.settings, False) if best else (None, True)

    wanted = 0 if hopeless else study.options.replicates
    specs = [
        cell.trial("sweep" if source else "replicate", number, chosen, study.options.seed)
        for number in range(wanted)
        if chosen
    ]
    replicates = [records[spec.key] for spec in specs if spec.key in records]
    missing = [spec for spec in specs if spec.key not in records]
    remaining = budget + wanted - len(search) - len(replicates)
    return Standing(cell, budget, search, best, chosen, replicates, missing, hopeless, remaining)


def search_score(study: Study, record: Record) -> float:
    """The one number by which settings are proposed and chosen."""
    return record.measures[f"val_{study.search.metric}"]
