"""Each method's validation front, as its replicates found it on test data."""

import dataclasses

import numpy as np

from drtstudy.analysis.searches import searches_of
from drtstudy.ledger.status import CellStatus, matched_point


def front_points(found: CellStatus) -> list[CellStatus]:
    """The cell at each replicated point of its front, the best in the first target first.

    Each split has a front of its own. Their points are matched by how far along it they lie.
    """
    count = max((len(status.front) for status in found.splits), default=0)
    points = []
    for number in range(count):
        splits = []
        for status in found.splits:
            if status.front:
                point = status.front[matched_point(number, count, len(status.front))]
                status = dataclasses.replace(
                    status, searches=point.searches, replicates=point.replicates, front=[]
                )
            splits.append(status)
        points.append(CellStatus(found.cell, splits, None, number))
    return points


def is_chosen(point: CellStatus, found: CellStatus) -> bool:
    """Whether every search of every split chose this point of the cell's front."""
    searches = zip(searches_of(point), searches_of(found), strict=True)
    return all(ours.best is theirs.best for ours, theirs in searches)


def pareto(cost: np.ndarray, gain: np.ndarray) -> list[int]:
    """The points that no other equals in both and beats in one, by rising cost."""
    front: list[int] = []
    cost, gain = np.round([cost, gain], 9)  # equal means may differ in their last bit
    for i in np.lexsort((-gain, cost)):
        twin = front and (cost[i], gain[i]) == (cost[front[-1]], gain[front[-1]])
        if not front or twin or gain[i] > gain[front[-1]]:
            front.append(int(i))
    return front
