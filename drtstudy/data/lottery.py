"""The random rows that `suggest` offers, and how a study finds them again without any record.

A row's key is its lottery ticket, and the lowest tickets are drawn first. So in the order of the
tickets, a data set begins with a run of labelled rows, which is a fair sample of all its rows.
"""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from drtstudy.data.dataset import Dataset

# The log of the likelihood ratio from which a run is no accident. Of files whose labels lie
# anywhere, fewer than one in a thousand reach it.
EVIDENCE = 10.0
MOST_TESTED = 0.75  # of the labels. Where more are random, ordinary splits are fair enough


def next_drawn(keys: np.ndarray, open_rows: np.ndarray) -> np.ndarray:
    """Those of the rows that the mask leaves open, in the order of the draw."""
    rows = np.flatnonzero(open_rows)
    return rows[np.argsort(keys[rows], kind="stable")]


def were_drawn(labelled: np.ndarray, waiting: np.ndarray) -> np.ndarray:
    """Marks the labelled keys of the opening run. `waiting` are those of the unlabelled rows.

    The run ends where the share of labelled rows falls most surely. So it may have gaps, from rows
    that the user has skipped or has added since.
    """
    tickets = np.union1d(labelled, waiting)
    rows = len(tickets)
    so_far = np.isin(tickets, labelled).cumsum()
    total = so_far[-1]
    before = so_far[:-1]
    lengths = np.arange(1, rows)
    evidence = (
        _log_likelihood(before, lengths)
        + _log_likelihood(total - before, rows - lengths)
        - _log_likelihood(total, rows)
    )
    evidence[before * rows <= total * lengths] = 0
    if evidence.max(initial=0) < EVIDENCE:
        return np.zeros(len(labelled), bool)
    return labelled <= tickets[evidence.argmax()]


def with_drawn_test(
    data: Dataset, marked: np.ndarray | None, seen: np.ndarray | tuple[()]
) -> Dataset:
    """Its drawn rows become its own test set, but for those whose keys a study has `seen`.

    The rows that are `marked` as drawn count too, since a new column changes every ticket. A drawn
    row trains like the others if one of those is in its group.
    """
    if data.keys is None or data.waiting is None or data.test_rows:
        return data
    drawn = were_drawn(data.keys, data.waiting) | (False if marked is None else marked)
    drawn &= ~np.isin(data.keys, seen)
    drawn &= ~np.isin(data.groups, data.groups[~drawn])
    if not 0 < drawn.mean() <= MOST_TESTED:
        return data
    return as_drawn(data.taken(np.argsort(drawn, kind="stable")), int(drawn.sum()))


def as_drawn(data: Dataset, count: int) -> Dataset:
    """Whose last rows are the drawn ones."""
    note = (
        f"Only {count:,} rows are tested, since scores on chosen rows mislead. They are those that "
        "`suggest` drew at random, or would have drawn next. If the other labels are a fair sample "
        "too, set data.test_on to any."
    )
    return replace(data, test_rows=count, drawn=True, notes=[*data.notes, note])


def _log_likelihood(labelled: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
    return xlogy(labelled, labelled / rows) + xlogy(rows - labelled, 1 - labelled / rows)
