"""A very large search goes to MLflow as one table for each cell, in place of its trials' runs."""

import tempfile
from pathlib import Path

import pandas as pd
from mlflow.entities import Run

from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import CellStatus
from drtstudy.reporting.formats import as_csv, csv_bytes
from drtstudy.seeds import digest
from drtstudy.study.cells import cells_of, search_budget
from drtstudy.tracking import contents
from drtstudy.tracking.experiment import Experiment

TABLE_FILE = "search.csv"
TABLE_TAG = "drtstudy.table"  # a digest of its trials, which is set once it is whole


def is_large(header: Header) -> bool:
    study = header.study
    cells = (cell for cell in cells_of(study) if cell.id not in header.skipped)
    each = (search_budget(study, cell) * len(header.data[cell.dataset].pools) for cell in cells)
    return study.repeats * sum(each) > study.tracking.search_runs


def attach(experiment: Experiment, parent: Run, status: CellStatus) -> None:
    records = [record for split in status.splits for record in split.search]
    stamp = digest([record.id for record in records])
    if not records or parent.data.tags.get(TABLE_TAG) == stamp:
        return
    table = pd.DataFrame([_row(record, status.cell.searched) for record in records])
    with tempfile.TemporaryDirectory(prefix="drtstudy-") as scratch:
        path = Path(scratch, TABLE_FILE)
        path.write_bytes(csv_bytes(as_csv(table)))
        experiment.upload(parent.info.artifact_uri, path)
    experiment.client.set_tag(parent.info.run_id, TABLE_TAG, stamp)


def _row(record: Record, searched: list[str]) -> dict[str, object]:
    spec = record.spec
    place = {"split": spec.split, "repeat": spec.repeat, "number": spec.number}
    settings = {name: spec.settings[name] for name in searched if name in spec.settings}
    ending = {"state": record.state, "seconds": record.seconds, "cause": record.cause}
    return {**place, **contents.shown(settings), **record.measures, **ending}
