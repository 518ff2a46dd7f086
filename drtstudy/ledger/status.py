"""Where each cell stands. It follows from the study and its records, and from nothing else."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from drtstudy.errors import InputError
from drtstudy.ledger.contenders import clearly_behind
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.selection import choose, scores, spread_over_front
from drtstudy.settings.forms import Values
from drtstudy.study.cells import (
    Candidate,
    Cell,
    Phase,
    TrialSpec,
    cells_of,
    search_budget,
    search_key,
)
from drtstudy.study.plan import Study
from drtstudy.study.targets import front_size

MOST_MEMBERS = 4  # of an ensemble, each of which it must fit again


@dataclass(frozen=True)
class SearchStatus:
    """Of one search. A cell that has nothing to search has one, without trials."""

    trials: list[Record]  # the finished ones within the budget, by number
    best: Record | None  # so far
    chosen: Values | None  # known once it is over, unless it failed
    failed: bool  # in every trial, so nothing can be chosen
    members: list[Candidate] = field(default_factory=list)  # that an ensemble has chosen


@dataclass(frozen=True)
class FrontPoint:
    searches: list[SearchStatus]  # as if each had chosen its point at this place of its front
    replicates: list[Record]


@dataclass(frozen=True)
class SplitStatus:
    """Of one cell in one split."""

    cell: Cell
    split: int
    budget: int  # of all its searches together
    searches: list[SearchStatus]
    replicates: list[Record]  # the finished trials of the chosen settings, by number
    planned: list[TrialSpec]  # all that follows the searches, finished or not, once they are over
    remaining: int  # at most, while its front is not known
    front: list[FrontPoint]  # the replicated points, the chosen among them, if there are several
    unscored: list[Record]  # finished, but lacking the scores of a stress or measure
    quota: int  # the replicates that it gets

    @property
    def search(self) -> list[Record]:
        """The finished trials of all its searches."""
        return [record for search in self.searches for record in search.trials]

    @property
    def best(self) -> Record | None:
        """Of the first search that has one. That search stands for the others, as in `chosen`."""
        return next((search.best for search in self.searches if search.best), None)

    @property
    def choices(self) -> list[Values]:
        return [search.chosen for search in self.searches if search.chosen]

    @property
    def chosen(self) -> Values | None:
        return next(iter(self.choices), None)

    def repeat_of(self, record: Record) -> int:
        """The search that a trial belongs to, or whose choice it takes."""
        spec = record.spec
        return spec.repeat if spec.phase == "search" else spec.number % len(self.searches)

    @property
    def search_failed(self) -> bool:
        return all(search.failed for search in self.searches)

    @property
    def records(self) -> list[Record]:
        """The trials that count. Replicates of settings that no longer win are not among them."""
        others = {r.id: r for p in self.front for r in p.replicates if r.spec.phase == "front"}
        return [*self.search, *self.replicates, *others.values()]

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
        """The settings on which all searches of all splits agree."""
        first, *others = [own for status in self.splits for own in status.choices or [{}]] or [{}]
        agreed = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
        axes = {name: value for name, value in self.cell.fixed.items() if name in self.cell.axes}
        return axes | agreed

    @property
    def state(self) -> str:
        if self.skipped:
            return "skipped"
        if self.remaining:
            return "partial" if self.records else "pending"
        return "failed" if any(status.failed for status in self.splits) else "done"


def statuses(header: Header, records: Mapping[str, Record]) -> list[SplitStatus]:
    """For every cell that can run, in each split."""
    cells = [cell for cell in cells_of(header.study) if cell.id not in header.skipped]
    together = defaultdict(list)
    for cell in cells:
        together[cell.dataset].append(cell)
    found = {
        (dataset, split): _in_split(header, own, split, records)
        for dataset, own in together.items()
        for split in range(len(header.data[dataset].pools))
    }
    return [
        found[cell.dataset, split][cell.id]
        for cell in cells
        for split in range(len(header.data[cell.dataset].pools))
    ]


def _in_split(
    header: Header, cells: list[Cell], split: int, records: Mapping[str, Record]
) -> dict[str, SplitStatus]:
    """Of one data set's cells. Until all have had their first replicates, none is left behind."""
    study = header.study
    found: dict[str, SplitStatus] = {}

    def look_at(cell: Cell, quota: int) -> None:
        sources = [found[source.id] for source in sources_of(cell, cells)]
        found[cell.id] = split_status(header, cell, split, records, sources, quota)

    in_order = sorted(cells, key=lambda cell: cell.mixes)
    behind: set[str] = set()
    if study.first_replicates < study.options.replicates and front_size(study) == 1:
        alike = defaultdict(list)
        for cell in (cell for cell in in_order if not cell.sweep):
            look_at(cell, study.first_replicates)
            alike[cell.conditions].append(cell)
        if not any(status.remaining for status in found.values()):
            first = {cell_id: status.complete_replicates for cell_id, status in found.items()}
            behind = behind.union(*(clearly_behind(header, own, first) for own in alike.values()))
    for cell in (cell for cell in in_order if cell.id not in behind):
        look_at(cell, study.options.replicates)
    return found


def sources_of(cell: Cell, cells: Iterable[Cell]) -> list[Cell]:
    """Those whose choices it takes: the one that a sweep point freezes, or an ensemble's."""
    if cell.mixes:
        return [other for other in cells if other.may_join(cell)]
    return [cell.source] if cell.source else []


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
    sources: list[SplitStatus],
    quota: int,
) -> SplitStatus:
    """`sources` are the statuses of its `sources_of`, and `quota` the replicates that it gets."""
    study = header.study
    budget = search_budget(study, cell)
    searches = _searches(study, cell, split, records, sources)
    extras = study.dataset(cell.dataset).extras
    planned = {}
    unscored = {}
    # Each replicate that can run, with the search whose choice it takes.
    takers = [(n, n % len(searches)) for n in range(quota)]
    takers = [(number, repeat) for number, repeat in takers if not searches[repeat].failed]

    def replicates(point: list[SearchStatus]) -> list[Record]:
        """Those that have ended, with no score of a stress or measure that has changed since."""
        found = []
        for number, repeat in takers:
            phase: Phase = "replicate" if point[repeat].best is searches[repeat].best else "front"
            settings = point[repeat].chosen or {}
            phase = "sweep" if cell.sweep else phase
            spec = cell.trial(split, phase, number, settings, study.options.seed)
            spec = replace(spec, provisional=study.provisional, members=point[repeat].members)
            planned[spec.key] = spec
            if (record := records.get(spec.key)) is None:
                continue
            stale = [
                n for n, s in record.scored.items() if n not in extras or extras[n].signature != s
            ]
            found.append(record := record.without(stale))
            if record.state == "complete" and len(record.scored) < len(extras):
                unscored[spec.key] = record
        return found

    points = max(1, min(front_size(study), budget))
    if all(search.chosen or search.failed for search in searches):
        done = replicates(searches)
        front = [FrontPoint(at, replicates(at)) for at in _front_points(study, searches, points)]
        remaining = sum(key not in records for key in planned) + len(unscored)
    else:
        done, front = [], []
        remaining = sum(budget - len(search.trials) for search in searches) + len(takers) * points
    return SplitStatus(
        cell,
        split,
        budget * len(searches),
        searches,
        done,
        list(planned.values()),
        remaining,
        front,
        list(unscored.values()),
        quota,
    )


def _searches(
    study: Study, cell: Cell, split: int, records: Mapping[str, Record], sources: list[SplitStatus]
) -> list[SearchStatus]:
    if cell.mixes:
        repeats = max((len(source.searches) for source in sources), default=1)
        return [_members(study, cell, sources, repeat) for repeat in range(repeats)]
    if cell.sweep:
        return [
            SearchStatus([], None, search.chosen and cell.frozen_from(search.chosen), search.failed)
            for search in sources[0].searches
        ]
    if not (budget := search_budget(study, cell)):
        return [SearchStatus([], None, cell.start(0, split), False)]
    found = []
    for repeat in range(study.repeats):
        keys = (search_key(cell.id, split, n, repeat) for n in range(budget))
        trials = [records[key] for key in keys if key in records]
        best, over = choose(study, trials), len(trials) == budget
        chosen = best.spec.settings if best and over else None
        found.append(SearchStatus(trials, best, chosen, over and not best))
    return found


def _members(study: Study, cell: Cell, sources: list[SplitStatus], repeat: int) -> SearchStatus:
    """An ensemble's choice: the cells whose replicate of this number is best on validation."""
    ended = []
    for source in sources:
        own = [record for record in source.replicates if record.spec.number == repeat]
        if not (own or source.searches[repeat % len(source.searches)].failed):
            return SearchStatus([], None, None, False)
        ended += own
    wanted = {f"val_{name}" for name in study.search.metric}
    scored = [r for r in ended if r.state == "complete" and wanted <= r.measures.keys()]
    best = sorted(scored, key=lambda record: -scores(study, record)[0])[:MOST_MEMBERS]
    members = [candidate(record.spec) for record in best]
    return SearchStatus([], None, cell.start() if members else None, not members, members)


def candidate(spec: TrialSpec) -> Candidate:
    return Candidate(
        method=spec.method, objective=spec.objective, cell_id=spec.cell_id, settings=spec.settings
    )


def _front_points(
    study: Study, searches: list[SearchStatus], most: int
) -> list[list[SearchStatus]]:
    """Empty if there is only one. The searches' points are matched by how far along they lie."""
    spreads = [
        spread_over_front(study, search.trials, search.best, most) if search.best else []
        for search in (searches if most > 1 else [])
    ]
    count = max(map(len, spreads), default=0)

    def at(search: SearchStatus, spread: list[Record], point: int) -> SearchStatus:
        trial = spread[matched_point(point, count, len(spread))] if spread else None
        return replace(search, best=trial, chosen=trial.spec.settings if trial else None)

    return [list(map(at, searches, spreads, [n] * count)) for n in range(count if count > 1 else 0)]


def matched_point(point: int, count: int, own_count: int) -> int:
    """The point of a front of `own_count` that lies as far along as this one of `count`."""
    return round(point * (own_count - 1) / (count - 1))
