"""A cell's measures: means over its replicates and splits, with intervals where there are any."""

import numpy as np

from drtstudy.analysis.intervals import Interval, row_interval, split_interval
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.standing import Standing
from drtstudy.study.measures import MEASURES

# The measures that are means over test rows, and the array that holds their outcomes.
_BY_ROW = {
    "knn_accuracy": "knn_predicted",
    "balanced_accuracy": "knn_predicted",
    "head_accuracy": "head_predicted",
    "perturbed_accuracy": "perturbed_predicted",
    "map_at_r": "map_at_r",
    "r_precision": "r_precision",
}


def cell_measures(ledger: Ledger, splits: list[Standing]) -> dict[str, float]:
    """Each split with a result weighs the same. Without replicates, `val_*` is the best's."""
    if not splits:  # a skipped cell
        return {}
    study, found = ledger.header.study, {}
    if bests := [standing.best for standing in splits if standing.best]:
        first = f"val_{study.search.metric[0]}"
        found["search_best"] = float(np.mean([record.measures[first] for record in bests]))
    ready = [standing for standing in splits if standing.complete_replicates]
    groups = [standing.complete_replicates for standing in ready]
    if study.options.replicates == 0:
        groups = [[record] for record in bests]
    by_row = _row_intervals(ledger, ready[0]) if len(ready) == 1 else {}
    sizes = ledger.header.data[splits[0].cell.dataset].pools
    ratio = float(np.mean([n["test"] / (n["train"] + n["validation"]) for n in sizes]))
    rows = sum(sizes[0].values())
    for pool in ("val", "test"):
        for name, measure in MEASURES.items():
            key = f"{pool}_{name}"
            values = [[r.measures[key] for r in group if key in r.measures] for group in groups]
            means = np.array([np.mean(part) for part in values if part])
            if not len(means):
                continue
            found[key], interval = float(means.mean()), by_row.get(key)
            if pool == "test" and len(means) > 1:
                interval = split_interval(means, ratio, rows if measure.share else None)
            if interval:
                low = interval.low if measure.signed else max(interval.low, 0.0)
                found[f"{key}_ci_low"], found[f"{key}_ci_high"] = low, interval.high
    return found


def _row_intervals(ledger: Ledger, standing: Standing) -> dict[str, Interval]:
    dataset = standing.cell.dataset
    pools = ledger.pools(dataset, standing.split)
    unseen = next(
        plan.data.by_class for plan in ledger.header.study.datasets if plan.name == dataset
    )
    stored = [ledger.rows(record.spec) for record in standing.complete_replicates]
    intervals = {}
    for name, array in _BY_ROW.items():
        if not all(array in rows for rows in stored):
            continue
        table = np.stack([rows[array] for rows in stored])
        scored = (table >= 0).all(axis=0)  # a row that was not scored holds −1 or NaN
        if not scored.any():
            continue
        labels, table = pools["test_labels"][scored], table[:, scored]
        outcomes = table == labels if array.endswith("_predicted") else table.astype(float)
        balanced = name == "balanced_accuracy"
        units = pools["test_units"][scored]
        if unseen and balanced:  # here the classes themselves are the random draw
            classes, first = np.unique(labels, return_index=True)
            recalls = [outcomes[:, labels == label].mean(axis=1) for label in classes]
            interval = row_interval(np.stack(recalls, axis=1), units=units[first])
        else:
            interval = row_interval(outcomes, labels if balanced else None, units)
        intervals[f"test_{name}"] = interval
    return intervals
