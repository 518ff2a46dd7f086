"""A study's results as tables."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from drtstudy.analysis.frames import comparison_frame, prediction_frame
from drtstudy.analysis.notes import study_notes
from drtstudy.analysis.searches import search_of
from drtstudy.analysis.summary import cell_measures
from drtstudy.analysis.verdict import pick, verdict
from drtstudy.analysis.view import StudyView
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.selection import pareto_front
from drtstudy.ledger.status import CellStatus
from drtstudy.measures import MEASURES
from drtstudy.settings.forms import Values, show
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import Cell
from drtstudy.study.family import checked_family

if TYPE_CHECKING:
    import optuna
    from sklearn.pipeline import Pipeline

_WHERE = ("dataset", "method", "cell", "split")


class Results:
    """What a study folder held when it was read."""

    def __init__(self, ledger: Ledger) -> None:
        self.view = StudyView(ledger)  # what the plots and the report read
        self._ledger, self._cells = ledger, self.view.cells

    def __repr__(self) -> str:
        return f"<Results of {self.folder}: {len(self._cells)} cells, {len(self.trials)} trials>"

    @property
    def folder(self) -> Path:
        return self._ledger.folder

    @property
    def complete(self) -> bool:
        """Whether every cell that can run has run all its trials and has a result."""
        return all(cell.state in ("done", "skipped") for cell in self._cells)

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know, in sentences."""
        return study_notes(self._ledger.header, self._cells)

    @property
    def verdict(self) -> str:
        """Which method to use, how sure that is, and what it costs in robustness."""
        return " ".join(verdict(self.view))

    def best_cell(self, dataset: str | None = None) -> str:
        """The cell that the verdict names: the best on validation, at the largest training size."""
        if not self.view.scored(dataset):
            raise InputError("No method has a result yet.")
        return pick(self.view, self.view.plan(dataset).name).cell.name

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row per trial that counts."""
        rows, search = [], self._ledger.header.study.search
        for status in (status for cell in self._cells for status in cell.splits):
            front = {record.id for record in pareto_front(search, status.search)}
            rows += [
                _where(status.cell, status.split)
                | {
                    "phase": record.spec.phase,
                    "number": record.spec.number,
                    "state": record.state,
                    "seconds": record.seconds,
                    **_params(record.spec.settings),
                    **record.measures,
                    **record.facts,
                    "pareto": record.id in front,
                    "chosen": record is status.best and status.chosen is not None,
                    "cause": record.cause,
                    "key": record.spec.key,
                }
                for record in status.records
            ]
        first = [*_WHERE, "phase", "number", "state", "train_per_class", "seconds"]
        return _frame(rows, first, last=["pareto", "chosen", "cause", "key"])

    def summary(self, *, by_split: bool = False) -> pd.DataFrame:
        """One row per cell and sweep point: the chosen settings, and means with 95% intervals.

        A setting is shown where all splits chose the same. `by_split` gives a row for each split.
        """
        parts, pruned = self._cells, ["pruned"] if self.view.study.search.prune else []
        if by_split:
            parts = [CellStatus(c.cell, [s], None) for c in self._cells for s in c.splits]
        rows = [
            _where(part.cell, part.splits[0].split if len(part.splits) == 1 else None)
            | {
                "sweep": part.cell.sweep,
                "state": part.state,
                "train_per_class": part.cell.fixed.get("train_per_class"),
                "splits": len(part.splits),
                "trials": sum(len(status.search) for status in part.splits),
                "replicates": sum(len(status.complete_replicates) for status in part.splits),
                "failed": sum(record.state == "failed" for record in part.records),
                **{name: sum(r.state == name for r in part.records) for name in pruned},
                **_params(part.chosen),
                **(
                    cell_measures(self._ledger, part.splits)
                    if by_split
                    else self.view.measures(part)
                ),
                "cause": part.skipped,
            }
            for part in parts
        ]
        first = [*_WHERE, "sweep", "state", "train_per_class", "splits", "trials", "replicates"]
        return _frame(rows, [*first, "failed", *pruned], last=["search_best", "cause"])

    def compare(
        self,
        baseline: str | None = None,
        methods: Iterable[str] | None = None,
        metric: str | None = None,
    ) -> pd.DataFrame:
        """One row per paired comparison on the test pool; by default, the study's `compare`."""
        named = [methods] if isinstance(methods, str) else list(methods or [])
        family = checked_family(self.view.study, baseline, named, metric)
        return comparison_frame(self.view, self.view.comparisons(family))

    def predictions(self, cell: str, replicate: int = 0, split: int = 0) -> pd.DataFrame:
        """For each test row: its place in the data, its label, and the k-NN predictions."""
        return prediction_frame(self.view, self.view.named(cell), replicate, split)

    def optuna_study(self, cell: str, split: int = 0) -> "optuna.Study":
        """A cell's complete search trials, for Optuna's own plots. More is better in its values."""
        return search_of(self.view, self.view.named(cell), split)

    def model_folder(self, cell: str, replicate: int = 0, split: int = 0) -> Path:
        """Where one replicate of a cell has its model, for `drtstudy.load_model`."""
        cells = {found.cell.name: found for found in self._cells if not found.cell.sweep}
        if cell not in cells:
            raise InputError(f"{cell!r} is not a cell with models. Use one of: {list(cells)}.")
        return self._ledger.model_folder(cells[cell].replicate(replicate, split).spec.key)

    def estimator(
        self, method: str | None = None, dataset: str | None = None, *, trust_code: bool = False
    ) -> "Pipeline":
        """An unfitted scikit-learn Pipeline with the settings that `drtstudy export` would take."""
        from drtstudy.analysis.estimator import chosen_pipeline

        return chosen_pipeline(self._ledger.header, self._cells, method, dataset, trust_code)


def load(folder: str | os.PathLike[str]) -> Results:
    """Read a study folder, finished or not. It runs no plug-in."""
    return Results(Ledger.open(folder))


def _where(cell: Cell, split: int | None) -> dict[str, Any]:
    return dict(zip(_WHERE, (cell.dataset, cell.method.label, cell.name, split), strict=True))


def _params(settings: Values) -> dict[str, Any]:
    columns = {name: f"param_{short}" for name, short in short_names(settings).items()}
    columns["train_per_class"] = "train_per_class"
    return {columns[name]: show(v) if isinstance(v, list) else v for name, v in settings.items()}


def _frame(rows: list[dict[str, Any]], first: list[str], last: Iterable[str]) -> pd.DataFrame:
    """Order the columns. Every measure has one, even while no row has a value for it."""
    names = dict.fromkeys(name for row in rows for name in row)
    params = [name for name in names if name.startswith("param_")]
    measures = [
        column
        for pool in ("val", "test")
        for name in MEASURES
        for column in (f"{pool}_{name}{end}" for end in ("", "_ci_low", "_ci_high"))
        if column in names or "_ci_" not in column
    ]
    others = [name for name in names if name not in (*first, *params, *measures, *last)]
    frame = pd.DataFrame(rows, columns=[*first, *params, *measures, *others, *last])
    for name in (*params, "split", "train_per_class"):  # gaps would turn whole numbers into floats
        values = [row[name] for row in rows if row.get(name) is not None]
        if values and all(type(value) is int for value in values):
            frame[name] = frame[name].astype("Int64")
    return frame
