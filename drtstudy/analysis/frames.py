"""What became of each test row, and of each class, as DataFrames."""

import numpy as np
import pandas as pd

from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.view import StudyView
from drtstudy.errors import InputError
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.base import Accuracy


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
    noisy = outcomes.stacked("perturbed_predicted")  # from an earlier release
    if noisy is not None:
        columns["under_noise"] = names[noisy[0]]
    return pd.DataFrame(columns)


def outcome_frame(view: StudyView, found: CellStatus, name: str, split: int) -> pd.DataFrame:
    tested = (r for status in found.splits if status.split == split for r in status.replicates)
    records = [record for record in tested if f"test_{name}" in record.measures]
    outcomes = Outcomes(view.ledger, records) if records else None
    table = outcomes.stacked(outcomes.declared[name].outcomes) if outcomes else None
    if not outcomes or table is None:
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
    classes = view.header.data[cells[0].cell.dataset].classes
    columns = {}
    for found in cells:
        right, asked = np.zeros((2, len(classes)))
        for outcomes in view.outcomes(found):
            predicted = outcomes.stacked("predicted")
            if predicted is not None:
                labels = outcomes.labels
                right += np.bincount(labels, (predicted == labels).sum(axis=0), len(classes))
                asked += np.bincount(labels, (predicted >= 0).sum(axis=0), len(classes))
        columns[found.cell.name] = right / np.where(asked, asked, np.nan)
    return pd.DataFrame(columns, index=pd.Index(classes, name="class")).dropna(how="all")
