"""Pairs each cell with the baseline's at the same point of the grid, and tests the family."""

import dataclasses
from dataclasses import dataclass
from itertools import chain

import numpy as np

from drtstudy.analysis.outcomes import Outcomes, RowTable
from drtstudy.analysis.paired import (
    ALPHA,
    Estimate,
    holm,
    jackknifed,
    row_difference,
    row_mean,
    split_difference,
)
from drtstudy.analysis.power import Resource, enough
from drtstudy.analysis.robustness import gradient_free
from drtstudy.analysis.summary import independent_draws, overlap
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import CellStatus, SplitStatus
from drtstudy.measures.base import Measure
from drtstudy.settings.forms import Values
from drtstudy.settings.shared import LABEL_NOISE
from drtstudy.study.cells import Cell, search_budget
from drtstudy.study.family import Family, family_of
from drtstudy.study.plan import Study

PairedRecords = list[tuple[Record, Record]]


@dataclass(frozen=True)
class Comparison:
    cell: Cell
    baseline: Cell
    measure: Measure
    difference: Estimate  # the cell's measure minus the baseline's
    splits: int = 0
    pairs: int = 0  # the replicates, over all splits, that both cells completed
    unpaired: int = 0  # and those that failed in either
    identical: bool = False
    p_adjusted: float = np.nan
    comparable: bool = True  # False where an attack had no gradient to follow on either side
    margin: float | None = None  # a smaller difference does not matter
    searches: int = 1  # that share the replicates of its one split
    level: float = ALPHA  # that its p-value would have to be below, in its family
    one_search: bool = False  # on either side, so that the luck of the search is not covered

    @property
    def metric(self) -> str:
        return self.measure.name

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
        ends = self.difference.low, self.difference.high
        return self.margin is not None and all(abs(end) < self.margin for end in ends)

    @property
    def needs(self) -> dict[Resource, int]:
        """What would settle it, if it is unclear and the difference found is the true one."""
        if self.conclusion != "unclear" or not (sources := self.difference.sources):
            return {}
        gap = abs(self.difference.mean)
        return enough(sources, [(self.level, gap), (ALPHA, (self.margin or 0) - gap)])


def compare(ledger: Ledger, cells: list[CellStatus], family: Family) -> list[Comparison]:
    """Sweeps take no part, since their points were never chosen on validation data."""
    if not ledger.header.study.options.replicates:
        return []
    cells = [found for found in cells if found.splits and not found.cell.sweep]
    found = [
        paired(ledger, own, other, family.metric)
        for other in cells
        if other.cell.method.label == family.baseline
        for own in cells
        if own.cell.method.label in family.methods and _side_by_side(own.cell, other.cell)
    ]
    return adjusted(found)


def against_clean_labels(ledger: Ledger, cells: list[CellStatus], metric: str) -> list[Comparison]:
    """Each cell or sweep point with label noise, against the same one without."""

    def place(cell: Cell) -> str:
        others = {name: value for name, value in cell.axes.items() if name != LABEL_NOISE}
        return repr((cell.dataset, cell.method.label, cell.sweep, others))

    cells = [found for found in cells if found.splits and ledger.header.study.options.replicates]
    clean = {place(found.cell): found for found in cells if not found.cell.label_noise}
    noisy = (found for found in cells if found.cell.label_noise and place(found.cell) in clean)
    return adjusted([paired(ledger, found, clean[place(found.cell)], metric) for found in noisy])


def adjusted(found: list[Comparison], unmade: int = 0) -> list[Comparison]:
    """`unmade` counts further members of the family, whose p-values are not known."""
    values = holm(np.array([c.difference.p for c in found] + [np.nan] * unmade))[: len(found)]
    level = ALPHA / max(1, len(found) + unmade - int((values < ALPHA).sum()))
    return [
        dataclasses.replace(comparison, p_adjusted=float(p), level=level)
        for comparison, p in zip(found, values, strict=True)
    ]


def _side_by_side(cell: Cell, other: Cell) -> bool:
    agree = (other.axes.get(name, value) == value for name, value in cell.axes.items())
    return cell.dataset == other.dataset and all(agree)


def paired(ledger: Ledger, own: CellStatus, other: CellStatus, metric: str) -> Comparison:
    study = ledger.header.study
    measure = (study.scored_by | study.dataset(own.cell.dataset).scored_by)[metric]
    key, splits = f"test_{metric}", list(zip(own.splits, other.splits, strict=True))
    groups = [pairs for both in splits if (pairs := _paired(*both, key))]
    failed = {
        (record.spec.split, record.spec.number)
        for status in (*own.splits, *other.splits)
        for record in status.replicates
        if record.state == "failed"
    }
    differences = [[a.measures[key] - b.measures[key] for a, b in pairs] for pairs in groups]
    identical = bool(groups) and not any(map(any, differences))
    searches = max(len(status.searches) for status in (*own.splits, *other.splits))
    if len(groups) > 1:
        facts = ledger.header.data[own.cell.dataset]
        ratio, rows = overlap(facts)
        draws = independent_draws(facts) if measure.share else None
        means = np.array([np.mean(part) for part in differences])
        estimate = _of_rows(split_difference(means, ratio, draws), rows)
        # Every split scores the same shifted rows, so the splits' spread omits the luck of those.
        if measure.own_rows and (rowwise := _in_one_split(ledger, [*chain(*groups)], metric)):
            ends = min(estimate.low, rowwise.low), max(estimate.high, rowwise.high)
            cautious = max(estimate, rowwise, key=lambda own: own.p)
            estimate = Estimate(estimate.mean, *ends, cautious.p, cautious.sources)
    elif groups:
        estimate = _in_one_split(ledger, groups[0], metric, searches) or Estimate(
            float(np.mean(differences)), p=1.0 if identical else np.nan
        )
    else:
        estimate = Estimate(np.nan)
    # Scores can also tie by luck, while the methods err on different rows.
    identical = identical and all(_same_outcomes(ledger, measure, *p) for g in groups for p in g)
    if not (comparable := not (gradient_free(own, metric) or gradient_free(other, metric))):
        estimate, identical = Estimate(estimate.mean), False
    if measure.share and not measure.signed:
        low, high = np.clip([estimate.low, estimate.high], -1, 1).tolist()
        estimate = dataclasses.replace(estimate, low=low, high=high)
    counts = len(groups), sum(map(len, groups)), len(failed)
    margin = study.compare.margin if measure.share or metric == family_of(study).metric else None
    return Comparison(
        own.cell,
        other.cell,
        measure,
        estimate,
        *counts,
        identical,
        comparable=comparable,
        margin=margin,
        searches=searches if len(groups) == 1 else 1,
        one_search=len(groups) == 1 and _one_search(study, own, other, groups[0], searches),
    )


def _one_search(
    study: Study, own: CellStatus, other: CellStatus, pairs: PairedRecords, searches: int
) -> bool:
    """A sweep point has the luck of the search whose settings it freezes."""
    cells = (found.cell.source or found.cell for found in (own, other))
    searched = any(search_budget(study, cell) for cell in cells)
    return searched and len({record.spec.number % searches for record, _ in pairs}) == 1


def _paired(own: SplitStatus, other: SplitStatus, key: str) -> PairedRecords:
    theirs = {r.spec.number: r for r in other.replicates if key in r.measures}
    ours = (r for r in own.replicates if key in r.measures and r.spec.number in theirs)
    return [(record, theirs[record.spec.number]) for record in ours]


def _in_one_split(
    ledger: Ledger, pairs: PairedRecords, metric: str, searches: int = 1
) -> Estimate | None:
    own, other = (Outcomes(ledger, list(side), searches) for side in zip(*pairs, strict=True))
    if (ours := own.by_row(metric)) and (theirs := other.by_row(metric)):
        if not ours.share or not np.array_equal(ours.scored, theirs.scored):
            return _of_any_numbers(ours, theirs, own.searches)
        return row_difference(ours.values - theirs.values, ours.classes, ours.units, own.searches)
    if (first := own.by_block(metric)) and (second := other.by_block(metric)):
        found = jackknifed(first[0] - second[0], first[1] - second[1], own.searches)
        return _of_rows(found, len(own.labels))
    return None


def _of_rows(estimate: Estimate, rows: int) -> Estimate:
    """With the rows behind it, where its own arithmetic had no need of their number."""
    assert estimate.sources
    return dataclasses.replace(estimate, sources=dataclasses.replace(estimate.sources, rows=rows))


def _of_any_numbers(ours: RowTable, theirs: RowTable, searches: np.ndarray) -> Estimate | None:
    """Over the rows that a plug-in measure scored for both."""
    if not (both := ours.scored & theirs.scored).any():
        return None
    own, other = both[ours.scored], both[theirs.scored]
    return row_mean(ours.values[:, own] - theirs.values[:, other], ours.units[own], searches)


def _same_outcomes(ledger: Ledger, measure: Measure, own: Record, other: Record) -> bool:
    ours, theirs = ledger.rows(own.spec), ledger.rows(other.spec)
    return all(
        np.array_equal(ours[name], theirs[name], equal_nan=True)
        for name in ("predicted", "pair_distance", measure.outcomes or "")
        if name in ours and name in theirs
    )
