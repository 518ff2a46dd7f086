"""Comparisons, predictions and per-class recall as DataFrames."""

import numpy as np
import pandas as pd

from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import counts
from drtstudy.errors import InputError
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.base import Accuracy
from drtstudy.reporting.captions import drawn
from drtstudy.settings.forms import show
from drtstudy.study.catalogue import short_names

_FIRST = ["dataset", "method", "baseline"]
_LAST = [
    *("metric", "difference", "ci_low", "ci_high", "p_value", "p_adjusted", "conclusion"),
    *("splits", "pairs", "failed", "varies_over", "cell", "baseline_cell", "needs"),
]


def comparison_frame(view: StudyView, found: list[Comparison]) -> pd.DataFrame:
    points = [{SIZE: c.cell.fixed.get(SIZE)} | c.axes for c in found]
    axes = short_names(dict.fromkeys([SIZE, *(name for point in points for name in point)]))
    rows = [
        [
            *(c.cell.dataset, c.cell.method.label, c.baseline.method.label),
            *(show(v) if isinstance(v := point.get(name), list) else v for name in axes),
            *(c.metric, c.difference.mean, c.difference.low, c.difference.high, c.difference.p),
            *(c.p_adjusted, c.conclusion, c.splits, c.pairs, c.unpaired, _varies_over(view, c)),
            *(c.cell.name, c.baseline.name, counts(c.needs) or None),
        ]
        for c, point in zip(found, points, strict=True)
    ]
    names = [f"param_{short}" if short in _FIRST + _LAST else short for short in axes.values()]
    return pd.DataFrame(rows, columns=[*_FIRST, *names, *_LAST])


def _varies_over(view: StudyView, found: Comparison) -> str | None:
    if np.isnan(found.difference.low):
        return None
    if found.splits > 1:
        return "splits"
    replicates = " and replicates" if found.pairs > 1 else ""
    if replicates and found.searches > 1:
        replicates = ", replicates and searches"
    return f"test {drawn(view.plan(found.cell.dataset))}{replicates}"


def prediction_frame(
    view: StudyView, found: CellStatus, replicate: int, split: int
) -> pd.DataFrame:
    outcomes = Outcomes(view.ledger, [found.replicate(replicate, split)])
    # A row that was not scored holds −1, which finds the None.
    names = np.array([*view.header.data[found.cell.dataset].classes, None], dtype=object)
    columns = {
        "row": view.ledger.source_rows(found.cell.dataset, split),
        "label": names[outcomes.labels],
    }
    stored = outcomes.stacked("predicted")
    columns["predicted"] = names[np.full(len(outcomes.labels), -1) if stored is None else stored[0]]
    if (noisy := outcomes.stacked("perturbed_predicted")) is not None:  # from an earlier release
        columns["under_noise"] = names[noisy[0]]
    return pd.DataFrame(columns)


def outcome_frame(view: StudyView, found: CellStatus, name: str, split: int) -> pd.DataFrame:
    tested = (r for status in found.splits if status.split == split for r in status.replicates)
    records = [record for record in tested if f"test_{name}" in record.measures]
    outcomes = Outcomes(view.ledger, records) if records else None
    if not outcomes or (table := outcomes.stacked(outcomes.declared[name].outcomes or "")) is None:
        raise InputError(f"{found.cell.name} has no outcomes of {name} by row in split {split}.")
    measure = outcomes.declared[name]
    labels = outcomes.rows_of(measure)[0]
    tested_rows = view.ledger.source_rows(found.cell.dataset, split)
    rows = range(len(labels)) if measure.own_rows else tested_rows
    values = (table == labels if isinstance(measure, Accuracy) else table).astype(float)
    values[(table < 0) & measure.share] = np.nan
    columns = pd.Index([record.spec.number for record in records], name="replicate")
    return pd.DataFrame(values.T, pd.Index(rows, name="row"), columns).dropna(how="all")


def recall_frame(view: StudyView, cells: list[CellStatus]) -> pd.DataFrame:
    """A row for each tested class and a column for each cell, over all replicates and splits."""
    classes, columns = view.header.data[cells[0].cell.dataset].classes, {}
    for found in cells:
        right, asked = np.zeros((2, len(classes)))
        for records in filter(None, (status.complete_replicates for status in found.splits)):
            outcomes = Outcomes(view.ledger, records)
            if (predicted := outcomes.stacked("predicted")) is not None:
                for total, hits in ((right, predicted == outcomes.labels), (asked, predicted >= 0)):
                    total += np.bincount(outcomes.labels, hits.sum(axis=0), len(classes))
        columns[found.cell.name] = np.where(asked > 0, right / np.maximum(asked, 1), np.nan)
    return pd.DataFrame(columns, index=pd.Index(classes, name="class")).dropna(how="all")
