"""Each method's validation front, as its replicates found it on test data."""

import dataclasses

from drtstudy.ledger.status import CellStatus


def front_points(found: CellStatus) -> list[CellStatus]:
    """The cell at each replicated point of its front, the best in the first target first.

    Each split has a front of its own. Their points are matched by how far along it they lie.
    """
    count, points = max((len(status.front) for status in found.splits), default=0), []
    for number in range(count):
        splits = []
        for status in found.splits:
            if status.front:
                point = status.front[round(number * (len(status.front) - 1) / (count - 1))]
                own = {"best": point.trial, "chosen": point.trial.spec.settings, "front": []}
                status = dataclasses.replace(status, replicates=point.replicates, **own)  # type: ignore[arg-type]
            splits.append(status)
        points.append(CellStatus(found.cell, splits, None, number))
    return points


def is_chosen(point: CellStatus, found: CellStatus) -> bool:
    """Whether every split chose this point of the cell's front."""
    return all(a.best is b.best for a, b in zip(point.splits, found.splits, strict=True))
