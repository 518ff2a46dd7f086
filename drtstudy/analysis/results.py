"""A study's results as tables."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drtstudy.analysis.intervals import accuracy_interval
from drtstudy.analysis.notes import study_notes
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.standing import Standing, search_score, standings
from drtstudy.study.cells import Cell
from drtstudy.study.forms import Fixed, Values, show
from drtstudy.study.objectives import short_name

# Each measure's per-row predictions, and whether it weighs the classes equally.
_MEASURES = {
    "knn_accuracy": ("knn_predicted", False),
    "balanced_accuracy": ("knn_predicted", True),
    "head_accuracy": ("head_predicted", False),
}
_ALWAYS = ("knn_accuracy", "balanced_accuracy")


class Results:
    """What a study folder held when it was read."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._standings = standings(ledger.header.study, ledger.records)

    def __repr__(self) -> str:
        return (
            f"<Results of {self.folder}: {len(self._standings)} cells, {len(self.trials)} trials>"
        )

    @property
    def folder(self) -> Path:
        return self._ledger.folder

    @property
    def complete(self) -> bool:
        """Whether every cell has run all its trials and has a result."""
        return all(standing.state == "done" for standing in self._standings)

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know, in sentences."""
        return study_notes(self._ledger.header, self._standings)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row per trial that counts."""
        rows = [
            _where(standing.cell)
            | {
                "phase": record.spec.phase,
                "number": record.spec.number,
                "state": record.state,
                "train_per_class": record.spec.settings["train_per_class"],
                "seconds": record.seconds,
                **_params(record.spec.settings),
                **record.measures,
                **record.facts,
                "cause": record.cause,
                "key": record.spec.key,
            }
            for standing in self._standings
            for record in standing.records
        ]
        first = [*_WHERE, "phase", "number", "state", "train_per_class", "seconds"]
        return _frame(rows, first, last=["cause", "key"])

    def summary(self) -> pd.DataFrame:
        """One row per cell and sweep point: the chosen settings, and means with 95% intervals."""
        rows = []
        for standing in self._standings:
            cell, chosen = standing.cell, standing.chosen or {}
            size = cell.space["train_per_class"]
            rows.append(
                _where(cell)
                | {
                    "sweep": cell.sweep,
                    "state": standing.state,
                    "train_per_class": size.value
                    if isinstance(size, Fixed)
                    else chosen.get("train_per_class"),
                    "trials": len(standing.search),
                    "replicates": sum(r.state == "complete" for r in standing.replicates),
                    "failed": sum(record.state == "failed" for record in standing.records),
                    **_params(
                        {
                            n: f.value
                            for n, f in cell.space.items()
                            if n in cell.axes and isinstance(f, Fixed)
                        }
                        | chosen
                    ),
                    **cell_measures(self._ledger, standing),
                }
            )
        first = [*_WHERE, "sweep", "state", "train_per_class", "trials", "replicates", "failed"]
        return _frame(rows, first, last=["search_best"])

    def model_folder(self, cell: str, replicate: int = 0) -> Path:
        """Where one replicate of a cell has its model, for `drtstudy.load_model`."""
        cells = {s.cell.name: s for s in self._standings if not s.cell.sweep}
        if cell not in cells:
            raise InputError(f"{cell!r} is not a cell with models. Use one of: {list(cells)}.")
        for record in cells[cell].replicates:
            if record.spec.number == replicate and record.state == "complete":
                return self._ledger.model_folder(record.spec.key)
        raise InputError(f"{cell} has no complete replicate {replicate}.")


def load(folder: str | os.PathLike[str]) -> Results:
    """Read a study folder, finished or not."""
    return Results(Ledger.open(folder))


def cell_measures(ledger: Ledger, standing: Standing) -> dict[str, float]:
    """The best search score, and the mean of each measure over the complete replicates."""
    found = {}
    if standing.best:
        found["search_best"] = search_score(ledger.header.study, standing.best)
    complete = [record for record in standing.replicates if record.state == "complete"]
    if not complete:
        return found
    labels = ledger.pools(standing.cell.dataset, standing.cell.split)["test_labels"]
    predictions = [ledger.rows(record.spec) for record in complete]
    for name, (array, balanced) in _MEASURES.items():
        if array in predictions[0]:
            found[f"val_{name}"] = float(np.mean([r.measures[f"val_{name}"] for r in complete]))
            correct = np.stack([rows[array] == labels for rows in predictions])
            interval = accuracy_interval(correct, labels if balanced else None)
            found[f"test_{name}"] = interval.mean
            found[f"test_{name}_ci_low"] = interval.low
            found[f"test_{name}_ci_high"] = interval.high
    return found


_WHERE = ("dataset", "method", "cell", "split")


def _where(cell: Cell) -> dict[str, Any]:
    return dict(zip(_WHERE, (cell.dataset, cell.method.label, cell.name, cell.split), strict=True))


def _params(settings: Values) -> dict[str, Any]:
    return {
        f"param_{short_name(name)}": show(value) if isinstance(value, list) else value
        for name, value in settings.items()
        if name != "train_per_class"
    }


def _frame(rows: list[dict[str, Any]], first: list[str], last: Iterable[str]) -> pd.DataFrame:
    """Order the columns, and keep the usual ones even while no row has a value for them."""
    usual = [f"{pool}_{name}" for pool in ("val", "test") for name in _ALWAYS]
    names = dict.fromkeys([*(name for row in rows for name in row), *usual])
    grouped = [n for prefix in ("param_", "val_", "test_") for n in names if n.startswith(prefix)]
    others = [name for name in names if name not in (*first, *grouped, *last)]
    frame = pd.DataFrame(rows, columns=[*first, *grouped, *others, *last])
    for name in grouped:  # gaps would turn whole numbers into floats
        values = [row[name] for row in rows if name in row]
        if values and all(type(value) is int for value in values):
            frame[name] = frame[name].astype("Int64")
    return frame
