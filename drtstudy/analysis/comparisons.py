"""Pairs each cell with the baseline's at the same point of the grid, and tests the family."""

import math
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.paired import (
    ALPHA,
    Estimate,
    holm,
    jackknifed,
    row_difference,
    split_difference,
)
from drtstudy.analysis.power import Resource, enough
from drtstudy.analysis.robustness import gradient_free
from drtstudy.analysis.summary import overlap, split_design
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import CellStatus, SplitStatus
from drtstudy.measures.base import Measure
from drtstudy.settings.forms import Values
from drtstudy.settings.shared import LABEL_NOISE
from drtstudy.study.cells import Cell, search_budget
from drtstudy.study.family import Family, family_of

PairedRecords = list[tuple[Record, Record]]


@dataclass(frozen=True)
class Comparison:
    cell: Cell
    baseline: Cell
    measure: Measure
    difference: Estimate  # the cell's measure minus the baseline's
    splits: int
    pairs: int  # the replicates, over all splits, that both cells completed
    unpaired: int  # and those that failed in either
    identical: bool
    comparable: bool  # False where an attack had no gradient to follow on either side
    margin: float | None  # a smaller difference does not matter
    searches: int  # that share the replicates of a split
    one_search: bool  # on either side, so that the luck of the search is not covered
    p_adjusted: float = np.nan
    level: float = ALPHA  # that its p-value would have to be below, in its family

    @property
    def axes(self) -> Values:
        """Its point on the grid axes of either cell."""
        return self.baseline.axes | self.cell.axes

    @property
    def conclusion(self) -> str:
        """`better`, `worse`, `equal`, `equivalent`, `unclear` or, without a p-value, `untested`.

        One search says nothing of methods. Its settings are `ahead`, `behind` or `level`.
        """
        if self.identical:
            return "equal"
        if np.isnan(self.p_adjusted):
            return "untested"
        if not self.separated:
            alike = "level" if self.one_search else "equivalent"
            return alike if self.within_margin else "unclear"
        if self.measure.sign * self.difference.mean > 0:
            return "ahead" if self.one_search else "better"
        return "behind" if self.one_search else "worse"

    @property
    def separated(self) -> bool:
        return bool(self.p_adjusted < ALPHA)

    @property
    def within_margin(self) -> bool:
        margin = self.margin or 0
        return -margin < self.difference.low and self.difference.high < margin

    @property
    def needs(self) -> dict[Resource, int]:
        """What would settle it, if it is unclear and the difference found is the true one."""
        sources = self.difference.sources
        if self.conclusion != "unclear" or not sources:
            return {}
        gap = abs(self.difference.mean)
        return enough(sources, [(self.level, gap), (ALPHA, (self.margin or 0) - gap)])


def against_baseline(ledger: Ledger, cells: list[CellStatus], family: Family) -> list[Comparison]:
    """Sweeps take no part, since their points were never chosen on validation data."""
    cells = [found for found in cells if not found.cell.sweep]
    found = [
        paired(ledger, own, other, family.metric)
        for other in cells
        if other.cell.method.label == family.baseline
        for own in cells
        if own.cell.method.label in family.methods and _side_by_side(own.cell, other.cell)
    ]
    return _adjusted(found)


def against_clean_labels(ledger: Ledger, cells: list[CellStatus], metric: str) -> list[Comparison]:
    """Each cell or sweep point with label noise, against the same one without."""

    def place(cell: Cell) -> str:
        others = {name: value for name, value in cell.axes.items() if name != LABEL_NOISE}
        return repr((cell.dataset, cell.method.label, cell.sweep, others))

    clean = {place(found.cell): found for found in cells if not found.cell.label_noise}
    noisy = (found for found in cells if found.cell.label_noise and place(found.cell) in clean)
    return _adjusted([paired(ledger, found, clean[place(found.cell)], metric) for found in noisy])


def against_best(
    ledger: Ledger, cells: list[CellStatus], best: CellStatus, metric: str
) -> list[Comparison]:
    """Any of the cells could have come out best, so the family is that of all pairs."""
    found = [paired(ledger, cell, best, metric) for cell in cells if cell is not best]
    return _adjusted(found, unmade=math.comb(len(found), 2))


def _adjusted(found: list[Comparison], unmade: int = 0) -> list[Comparison]:
    """`unmade` counts further members of the family, whose p-values are not known."""
    values = holm(np.array([c.difference.p for c in found] + [np.nan] * unmade))[: len(found)]
    level = ALPHA / max(1, len(found) + unmade - int((values < ALPHA).sum()))
    return [
        replace(comparison, p_adjusted=float(p), level=level)
        for comparison, p in zip(found, values, strict=True)
    ]


def _side_by_side(cell: Cell, other: Cell) -> bool:
    agree = (other.axes.get(name, value) == value for name, value in cell.axes.items())
    return cell.dataset == other.dataset and all(agree)


def paired(ledger: Ledger, own: CellStatus, other: CellStatus, metric: str) -> Comparison:
    study = ledger.header.study
    measure = (study.scored_by | study.dataset(own.cell.dataset).scored_by)[metric]
    key = f"test_{metric}"
    by_split = (_paired(*both, key) for both in zip(own.splits, other.splits, strict=True))
    groups = list(filter(None, by_split))
    pairs = list(chain(*groups))
    statuses = own.splits + other.splits
    failed = {
        (record.spec.split, record.spec.number)
        for status in statuses
        for record in status.replicates
        if record.state == "failed"
    }
    differences = [[a.measures[key] - b.measures[key] for a, b in group] for group in groups]
    tied = bool(groups) and not any(map(any, differences))
    searches = max(len(status.searches) for status in statuses)
    if len(groups) > 1:
        facts = ledger.header.data[own.cell.dataset]
        means = np.array([np.mean(part) for part in differences])
        estimate = split_difference(means, *split_design(facts, measure))
        estimate = _of_rows(estimate, overlap(facts)[1])
        # Every split scores the same shifted rows, so the splits' spread omits the luck of those.
        rowwise = measure.own_rows and _in_one_split(ledger, pairs, metric)
        if rowwise:
            cautious = max(estimate, rowwise, key=lambda own: own.p)
            estimate = replace(estimate.widened(rowwise), p=cautious.p, sources=cautious.sources)
    elif groups:
        untested = Estimate(float(np.mean(differences)), p=1.0 if tied else np.nan)
        estimate = _in_one_split(ledger, pairs, metric, searches) or untested
    else:
        estimate = Estimate(np.nan)
    comparable = not (gradient_free(own, metric) or gradient_free(other, metric))
    if not comparable:
        estimate = Estimate(estimate.mean)
    if measure.share and not measure.signed:
        low, high = np.clip([estimate.low, estimate.high], -1, 1).tolist()
        estimate = replace(estimate, low=low, high=high)
    # Scores can also tie by luck, while the methods err on different rows.
    identical = comparable and tied and all(_same_outcomes(ledger, measure, *p) for p in pairs)
    margin = study.compare.margin if measure.share or metric == family_of(study).metric else None
    # A sweep point has the luck of the search whose settings it freezes.
    searched = any(search_budget(study, c.source or c) for c in (own.cell, other.cell))
    searched |= (own.cell.mixes or other.cell.mixes) and study.search.trials > 0
    choices = {(record.spec.split, record.spec.number % searches) for record, _ in pairs}
    return Comparison(
        own.cell,
        other.cell,
        measure,
        estimate,
        len(groups),
        len(pairs),
        len(failed),
        identical,
        comparable,
        margin,
        searches,
        one_search=searched and len(choices) == 1,
    )


def _paired(own: SplitStatus, other: SplitStatus, key: str) -> PairedRecords:
    theirs = {r.spec.number: r for r in other.replicates if key in r.measures}
    ours = (r for r in own.replicates if key in r.measures and r.spec.number in theirs)
    return [(record, theirs[record.spec.number]) for record in ours]


def _in_one_split(
    ledger: Ledger, pairs: PairedRecords, metric: str, searches: int = 1
) -> Estimate | None:
    own, other = (Outcomes(ledger, list(side), searches) for side in zip(*pairs, strict=True))
    ours = own.by_row(metric)
    theirs = other.by_row(metric)
    if ours and theirs:
        if ours.share and np.array_equal(ours.scored, theirs.scored):
            return row_difference(
                ours.values - theirs.values, ours.classes, ours.units, own.searches
            )
        both = ours.scored & theirs.scored  # a plug-in measure may score other rows for each
        if not both.any():
            return None
        kept = both[ours.scored]
        table = ours.values[:, kept] - theirs.values[:, both[theirs.scored]]
        return row_difference(table, None, ours.units[kept], own.searches, bounded=False)
    first = own.by_block(metric)
    second = other.by_block(metric)
    if not (first and second):
        return None
    found = jackknifed(first[0] - second[0], first[1] - second[1], own.searches)
    return _of_rows(found, len(own.labels))


def _of_rows(estimate: Estimate, rows: int) -> Estimate:
    """With the rows behind it, where its own arithmetic had no need of their number."""
    assert estimate.sources
    return replace(estimate, sources=replace(estimate.sources, rows=rows))


def _same_outcomes(ledger: Ledger, measure: Measure, own: Record, other: Record) -> bool:
    ours = ledger.rows(own.spec)
    theirs = ledger.rows(other.spec)
    return all(
        np.array_equal(ours[name], theirs[name], equal_nan=True)
        for name in ("predicted", "pair_distance", measure.outcomes or "")
        if name in ours and name in theirs
    )
