"""A cell's measures: means over its replicates and splits, with intervals where there are any."""

from dataclasses import replace
from itertools import chain

import numpy as np

from drtstudy.analysis.intervals import Interval, row_interval, split_interval
from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.paired import jackknifed, row_difference
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import DataFacts
from drtstudy.ledger.status import SplitStatus
from drtstudy.measures.base import Measure
from drtstudy.study.family import family_of

ENDINGS = ("", "_ci_low", "_ci_high")  # of the keys of a mean and its interval


def cell_measures(
    ledger: Ledger, splits: list[SplitStatus], asked: str | None = None
) -> dict[str, float]:
    """Each split with a result weighs the same. Without replicates, `val_*` is the best's.

    In one split, a measure of pairs gets its slow interval only if searched, compared or `asked`.
    """
    if not splits:  # a skipped cell
        return {}
    study = ledger.header.study
    found = {}
    best = search_best(splits, study.search.metric[0])
    if best is not None:
        found["search_best"] = best
    groups = [status.complete_replicates for status in splits if status.complete_replicates]
    outcomes = Outcomes(ledger, groups[0], len(splits[0].searches)) if len(groups) == 1 else None
    wanted = {*study.search.metric, family_of(study).metric, asked}
    if study.options.replicates == 0:
        groups = [[status.best] for status in splits if status.best]
    facts = ledger.header.data[splits[0].cell.dataset]
    for pool in ("val", "test"):
        for name, measure in study.scored_by.items():
            key = f"{pool}_{name}"
            scored = [[record for record in group if key in record.measures] for group in groups]
            means = np.array([np.mean([r.measures[key] for r in own]) for own in scored if own])
            # Over only the splits whose settings allow a proof, it could exceed the attacked mean.
            if not len(means) or (name.endswith("/certified") and scored != groups):
                continue
            found[key] = float(means.mean())
            interval = None
            if pool == "test" and len(means) > 1:
                interval = split_interval(means, *split_design(facts, measure))
                # Every split scores the same shifted rows, so their spread omits the luck of those.
                if measure.own_rows:
                    rowwise = interval_of(Outcomes(ledger, [*chain(*scored)]), name)
                    interval = interval.widened(rowwise or interval)
            elif pool == "test" and outcomes and (measure.outcomes or name in wanted):
                interval = interval_of(outcomes, name)
            if interval:
                found[f"{key}_ci_low"] = interval.low if measure.signed else max(interval.low, 0.0)
                found[f"{key}_ci_high"] = interval.high
    return found


def search_best(splits: list[SplitStatus], target: str) -> float | None:
    """The validation score of a search's best trial, as a mean over the searches."""
    bests = [search.best for status in splits for search in status.searches if search.best]
    return float(np.mean([best.measures[f"val_{target}"] for best in bests])) if bests else None


def score_in(measures: dict[str, float], key: str) -> Interval:
    """One of `cell_measures` with its interval. NaN where absent."""
    return Interval(*(measures.get(key + end, np.nan) for end in ENDINGS))


def overlap(data: DataFacts) -> tuple[float, int]:
    """A test pool's size over that of the other pools, and the rows in all of them."""
    ratio = np.mean([n["test"] / (n["train"] + n["validation"]) for n in data.pools])
    return float(ratio), sum(data.pools[0].values())


def split_design(data: DataFacts, measure: Measure) -> tuple[float, int | None]:
    """What `split_interval` and `split_difference` need to know besides the splits' means."""
    ratio, rows = overlap(data)
    # Copies of a row, and the rows of a group, say no more than one row can.
    return ratio, (data.units or rows) if measure.share else None


def interval_of(outcomes: Outcomes, name: str, among: np.ndarray | bool = True) -> Interval | None:
    """Of a test measure in one split. A mean over rows can be limited to some of them."""
    table = outcomes.by_row(name, among)
    if table and table.share:
        return row_interval(table.values, table.classes, table.units, outcomes.searches)
    if table:
        return row_difference(table.values, None, table.units, outcomes.searches, bounded=False)
    blocks = outcomes.by_block(name)
    if not blocks:
        return None
    estimate = jackknifed(*blocks, outcomes.searches)
    return replace(estimate, high=min(estimate.high, 1.0))
