"""A cell's measures: means over its replicates and splits, with intervals where there are any."""

from collections.abc import Collection

import numpy as np

from drtstudy.analysis.intervals import Interval, row_interval, split_interval
from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.paired import jackknifed, row_mean
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import DataFacts
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import SplitStatus
from drtstudy.study.family import family_of


def cell_measures(
    ledger: Ledger, splits: list[SplitStatus], asked: Collection[str] = ()
) -> dict[str, float]:
    """Each split with a result weighs the same. Without replicates, `val_*` is the best's.

    In one split, a measure of pairs gets its slow interval only if searched, compared or `asked`.
    """
    if not splits:  # a skipped cell
        return {}
    study, found = ledger.header.study, {}
    if bests := [search.best for status in splits for search in status.searches if search.best]:
        first = f"val_{study.search.metric[0]}"
        found["search_best"] = float(np.mean([record.measures[first] for record in bests]))
    groups = [status.complete_replicates for status in splits if status.complete_replicates]
    in_one_split = {}
    if len(groups) == 1:
        by_row = (name for name, measure in study.scored_by.items() if measure.outcomes)
        wanted = {*by_row, *study.search.metric, family_of(study).metric, *asked}
        in_one_split = _intervals(Outcomes(ledger, groups[0], len(splits[0].searches)), wanted)
    if study.options.replicates == 0:
        groups = [[record] for record in bests]
    facts = ledger.header.data[splits[0].cell.dataset]
    ratio, draws = overlap(facts)[0], independent_draws(facts)
    for pool in ("val", "test"):
        for name, measure in study.scored_by.items():
            key = f"{pool}_{name}"
            values = [[r.measures[key] for r in group if key in r.measures] for group in groups]
            means = np.array([np.mean(part) for part in values if part])
            # Over only the splits whose settings allow a proof, it could exceed the attacked mean.
            partly = name.endswith("/certified") and sum(map(len, values)) < sum(map(len, groups))
            if partly or not len(means):
                continue
            found[key], interval = float(means.mean()), in_one_split.get(key)
            if pool == "test" and len(means) > 1:
                interval = split_interval(means, ratio, draws if measure.share else None)
                interval = (
                    _widened(interval, ledger, groups, name) if measure.own_rows else interval
                )
            if interval:
                low = interval.low if measure.signed else max(interval.low, 0.0)
                found[f"{key}_ci_low"], found[f"{key}_ci_high"] = low, interval.high
    return found


def overlap(data: DataFacts) -> tuple[float, int]:
    """A test pool's size over that of the other pools, and the rows in all of them."""
    ratio = np.mean([n["test"] / (n["train"] + n["validation"]) for n in data.pools])
    return float(ratio), sum(data.pools[0].values())


def independent_draws(data: DataFacts) -> int:
    """Copies of a row, and the rows of a group, say no more than one row can."""
    return data.units or overlap(data)[1]


def _widened(interval: Interval, ledger: Ledger, groups: list[list[Record]], name: str) -> Interval:
    """Every split scores the same shifted rows, so the splits' spread omits the luck of those."""
    records = [record for group in groups for record in group if f"test_{name}" in record.measures]
    rowwise = _intervals(Outcomes(ledger, records), {name}).get(f"test_{name}", interval)
    return Interval(interval.mean, min(interval.low, rowwise.low), max(interval.high, rowwise.high))


def _intervals(outcomes: Outcomes, names: set[str]) -> dict[str, Interval]:
    found = {}
    for name in names:
        if (table := outcomes.by_row(name)) and not table.share:
            mean = row_mean(table.values, table.units, outcomes.searches)
            found[f"test_{name}"] = Interval(mean.mean, mean.low, mean.high)
        elif table:
            found[f"test_{name}"] = row_interval(
                table.values, table.classes, table.units, outcomes.searches
            )
        elif blocks := outcomes.by_block(name):
            estimate = jackknifed(*blocks, outcomes.searches)
            found[f"test_{name}"] = Interval(estimate.mean, estimate.low, min(estimate.high, 1.0))
    return found
