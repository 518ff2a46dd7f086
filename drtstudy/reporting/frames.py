"""Trials, cells, fronts and comparisons as the DataFrames that users get."""

import math
from collections import Counter
from itertools import chain
from typing import Any

import pandas as pd

from drtstudy.analysis.chance import chance
from drtstudy.analysis.comparisons import Comparison
from drtstudy.analysis.fronts import front_points, is_chosen
from drtstudy.analysis.picks import PICK, pick_row, times_picked, unlabelled_rows
from drtstudy.analysis.summary import ENDINGS, cell_measures
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import counts
from drtstudy.ledger.records import UNLABELLED_ROWS
from drtstudy.ledger.selection import pareto_front
from drtstudy.ledger.status import CellStatus
from drtstudy.ledger.winner import ranked
from drtstudy.reporting.captions import drawn
from drtstudy.settings.forms import Value, Values, show
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import Cell

_WHERE = ("dataset", "method", "cell", "split")
_SIDES = ("dataset", "method", "baseline")
_FINDINGS = (
    "metric",
    "difference",
    "ci_low",
    "ci_high",
    "p_value",
    "p_adjusted",
    "conclusion",
    "splits",
    "pairs",
    "failed",
    "varies_over",
    "cell",
    "baseline_cell",
    "needs",
)


def trial_frame(view: StudyView) -> pd.DataFrame:
    rows = []
    for status in view.statuses:
        front = {
            r.id for search in status.searches for r in pareto_front(view.study, search.trials)
        }
        chosen = {search.best.id for search in status.searches if search.best and search.chosen}
        rows += [
            {
                **_where(status.cell, status.split),
                "phase": record.spec.phase,
                "repeat": status.repeat_of(record),
                "number": record.spec.number,
                "state": record.state,
                "seconds": record.seconds,
                **_params(record.spec.settings | status.cell.implied),
                **record.measures,
                **record.facts,
                "pareto": record.id in front,
                "chosen": record.id in chosen,
                "cause": record.cause,
                "key": record.spec.key,
            }
            for record in status.records
        ]
    first = ["phase", "repeat", "number", "state", SIZE, "seconds"]
    frame = _frame(view, rows, first, last=["pareto", "chosen", "cause", "key"])
    return frame if view.study.repeats > 1 else frame.drop(columns="repeat")


def summary_frame(view: StudyView, by_split: bool = False) -> pd.DataFrame:
    parts = view.cells
    if by_split:
        parts = [CellStatus(status.cell, [status], None) for status in view.statuses]
    levels = {plan.name: chance(view, plan.name, view.measure) for plan in view.study.datasets}
    rows = []
    for part in parts:
        level = levels[part.cell.dataset]
        states = Counter(record.state for record in part.records)
        rows.append(
            {
                **_where(part.cell, part.splits[0].split if len(part.splits) == 1 else None),
                "sweep": part.cell.sweep,
                "state": part.state,
                SIZE: part.cell.fixed.get(SIZE),
                "splits": len(part.splits),
                "trials": sum(len(status.search) for status in part.splits),
                "replicates": sum(len(status.complete_replicates) for status in part.splits),
                "failed": states["failed"],
                "pruned": states["pruned"],
                **_params(part.chosen),
                **(cell_measures(view.ledger, part.splits) if by_split else view.measures(part)),
                "chance": level.rate if level else None,
                "cause": part.skipped,
            }
        )
    first = ["sweep", "state", SIZE, "splits", "trials", "replicates", "failed", "pruned"]
    frame = _frame(view, rows, first, last=["search_best", "chance", "cause"])
    return frame if view.study.search.prune else frame.drop(columns="pruned")


def leaderboard_frame(view: StudyView, dataset: str | None) -> pd.DataFrame:
    """The `pick`, and then the cells in their rank on validation, at the largest training size."""
    cells = ranked(view.header, view.at_size(dataset))
    choosing = pick_row(view, dataset)
    stress = view.robustness(dataset)
    rows = {}
    any_unlabelled = any(map(unlabelled_rows, cells))
    for found in [choosing, *cells] if choosing else cells:
        score = view.score(found, view.measure)
        row = {view.measure: score.mean, "ci_low": score.low, "ci_high": score.high}
        if stress and view.having(stress, cells):
            row[stress] = view.score(found, stress).mean
        row[f"val_{view.target}"] = view.measures(found)[f"val_{view.target}"]
        if any_unlabelled:
            row[UNLABELLED_ROWS] = unlabelled_rows(found)
        if choosing:
            picks = choosing.splits
            row["picked"] = len(picks) if found is choosing else times_picked(picks, found.cell)
        rows[PICK if found is choosing else found.cell.name] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def front_frame(view: StudyView) -> pd.DataFrame:
    rows = [
        _where(found.cell, 0 if len(found.splits) == 1 else None)
        | {"point": point.point, "chosen": is_chosen(point, found)}
        | _params(point.chosen)
        | view.measures(point)
        for found in view.cells
        for point in front_points(found)
    ]
    return _frame(view, rows, [SIZE, "point", "chosen"], last=["search_best"])


def comparison_frame(view: StudyView, found: list[Comparison]) -> pd.DataFrame:
    points = [{SIZE: c.cell.fixed.get(SIZE)} | c.axes for c in found]
    axes = short_names(dict.fromkeys(chain([SIZE], *points)))
    rows = [
        [
            c.cell.dataset,
            c.cell.method.label,
            c.baseline.method.label,
            *(_entry(point.get(name)) for name in axes),
            c.measure.name,
            c.difference.mean,
            c.difference.low,
            c.difference.high,
            c.difference.p,
            c.p_adjusted,
            c.conclusion,
            c.splits,
            c.pairs,
            c.unpaired,
            _varies_over(view, c),
            c.cell.name,
            c.baseline.name,
            counts(c.needs) or None,
        ]
        for c, point in zip(found, points, strict=True)
    ]
    names = [f"param_{short}" if short in _SIDES + _FINDINGS else short for short in axes.values()]
    return pd.DataFrame(rows, columns=[*_SIDES, *names, *_FINDINGS])


def _varies_over(view: StudyView, found: Comparison) -> str | None:
    if math.isnan(found.difference.low):
        return None
    if found.splits > 1:
        return "splits"
    tested = f"test {drawn(view.plan(found.cell.dataset))}"
    if found.pairs == 1:
        return tested
    return tested + (", replicates and searches" if found.searches > 1 else " and replicates")


def _where(cell: Cell, split: int | None) -> dict[str, Any]:
    return {"dataset": cell.dataset, "method": cell.method.label, "cell": cell.name, "split": split}


def _params(settings: Values) -> Values:
    columns = {name: f"param_{short}" for name, short in short_names(settings).items()}
    columns[SIZE] = SIZE
    return {columns[name]: _entry(value) for name, value in settings.items()}


def _entry(value: Value) -> Value:
    return show(value) if isinstance(value, list) else value


def _frame(
    view: StudyView, rows: list[dict[str, Any]], first: list[str], last: list[str]
) -> pd.DataFrame:
    """Order the columns. Every measure has one, even while no row has a value for it."""
    names = dict.fromkeys(name for row in rows for name in row)
    params = [name for name in names if name.startswith("param_")]
    keys = (f"{pool}_{name}" for pool in ("val", "test") for name in view.declared)
    measures = [key + end for key in keys for end in ENDINGS if not end or key + end in names]
    columns = dict.fromkeys([*_WHERE, *first, *params, *measures, *names])
    frame = pd.DataFrame(rows, columns=[name for name in columns if name not in last] + last)
    for name in (*params, "split", SIZE):  # gaps would turn whole numbers into floats
        values = [row[name] for row in rows if row.get(name) is not None]
        if values and all(type(value) is int for value in values):
            frame[name] = frame[name].astype("Int64")
    return frame
