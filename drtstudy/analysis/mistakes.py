"""The test rows that a cell gets wrong, and which classes it takes for which."""

import numpy as np
import pandas as pd

from drtstudy.analysis.picks import has_pick, pick
from drtstudy.analysis.view import StudyView
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.calibration_error import CONFIDENCE
from drtstudy.study.cells import Cell


def answers(view: StudyView, found: CellStatus) -> pd.DataFrame:
    """One row for each answer that any replicate gave in any split."""
    dataset = found.cell.dataset
    classes = np.array(view.header.data[dataset].classes, dtype=object)
    inventory = view.ledger.inventory(dataset)
    files = np.array(inventory.file_names if inventory else [], dtype=object)
    parts = [pd.DataFrame(columns=["row", "label", "predicted", "confidence"])]
    for outcomes in view.outcomes(found):
        predicted = outcomes.stacked("predicted")
        if predicted is None:
            continue
        sure = outcomes.stacked(CONFIDENCE)
        sure = np.full(predicted.shape, np.nan) if sure is None else sure
        rows = view.ledger.source_rows(dataset, outcomes.records[0].spec.split)
        known = {"row": files[outcomes.pools["test_rows"]] if len(files) else rows}
        known["label"] = classes[outcomes.labels]
        for own, confidence in zip(predicted, sure, strict=True):
            frame = pd.DataFrame(known | {"predicted": classes[own], "confidence": confidence})
            parts.append(frame[own >= 0])
    return pd.concat(parts[1:] or parts, ignore_index=True)


def mistake_frame(view: StudyView, found: CellStatus) -> pd.DataFrame:
    """Each row that was ever wrong, with its commonest wrong answer. The surest come first."""
    given = answers(view, found)
    asked = given.groupby("row", sort=False).size()
    wrong = given[given["label"] != given["predicted"]]
    each = wrong.groupby(["row", "label", "predicted"], sort=False)["confidence"]
    counted = each.agg(confidence="mean", times="size").reset_index()
    commonest = counted.sort_values("times", ascending=False, kind="stable").drop_duplicates("row")
    frame = commonest.set_index("row").drop(columns="times")
    frame["wrong"] = (wrong.groupby("row", sort=False).size() / asked).reindex(frame.index)
    return frame.sort_values(["wrong", "confidence"], ascending=False, kind="stable")


def confusions(view: StudyView, found: CellStatus) -> pd.DataFrame:
    """Each label and answer that occur together, with their share of that label's answers."""
    given = answers(view, found)
    counts = given.groupby(["label", "predicted"]).size().rename("answers").reset_index()
    counts["share"] = counts["answers"] / counts.groupby("label")["answers"].transform("sum")
    return counts.sort_values("answers", ascending=False, kind="stable", ignore_index=True)


def shown_replicate(view: StudyView, dataset: str) -> tuple[Cell, Record] | None:
    """The pick's first, if it names the classes that it was trained on."""
    if not (view.tested and has_pick(view, dataset)) or view.plan(dataset).data.by_class:
        return None
    best = pick(view, dataset)
    records = best.splits[0].complete_replicates
    return (best.cell, records[0]) if records else None
