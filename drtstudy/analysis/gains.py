"""What new labels have gained: a version's pick against the one before, on the same test rows."""

from dataclasses import dataclass, replace

import numpy as np

from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.paired import Estimate, row_difference, split_difference
from drtstudy.analysis.picks import pick_row
from drtstudy.analysis.summary import split_design
from drtstudy.analysis.view import StudyView
from drtstudy.measures.base import Measure


@dataclass(frozen=True)
class Gain:
    measure: Measure
    before: float
    now: float
    difference: Estimate
    test_rows: int  # of all the splits together
    train_rows: int  # of this version's first model


def gain_of(view: StudyView) -> Gain | None:
    """Both are judged by today's labels. None without a pick on either side."""
    name = view.plan(None).name
    earlier = view.ledger.earlier_predictions(name) if view.header.succession else {}
    choosing = pick_row(view, name) if earlier else None
    if choosing is None:
        return None
    measure = view.declared[view.accuracy]
    splits = [own for own in choosing.splits if own.split in earlier and own.complete_replicates]
    scores = []
    differences = []
    rows: set[int] = set()
    for status in splits:
        outcomes = Outcomes(view.ledger, status.complete_replicates, len(status.searches))
        answers = earlier[status.split]
        table = outcomes.by_row(measure.name, answers[0] >= 0)
        if table is None:
            continue
        before = (answers == outcomes.labels).mean(axis=0)[table.scored]
        design = table.classes, table.units, outcomes.searches
        scores.append(row_difference(table.values, *design).mean)
        differences.append(row_difference(table.values - before, *design))
        rows.update(outcomes.pools["test_rows"][table.scored].tolist())
    if not differences:
        return None
    difference = differences[0]
    if differences[1:]:
        means = np.array([each.mean for each in differences])
        difference = split_difference(means, *split_design(view.header.data[name], measure))
    difference = replace(difference, low=max(difference.low, -1), high=min(difference.high, 1))
    now = float(np.mean(scores))
    trained = int(splits[0].complete_replicates[0].facts["train_rows"])
    return Gain(measure, now - difference.mean, now, difference, len(rows), trained)
