"""Which search trial wins. Only validation measures enter, and a tie goes to the earlier trial."""

from typing import NamedTuple, Self

import numpy as np

from drtstudy.ledger.records import Record
from drtstudy.settings.forms import Values
from drtstudy.study.cells import Cell
from drtstudy.study.plan import Study


class Tried(NamedTuple):
    """All that a sampler learns from a search trial. More is better in its scores and checks."""

    settings: Values  # the searched ones
    scores: list[float] | None  # if it is complete
    checks: dict[int, float]  # by rung

    @classmethod
    def of(cls, study: Study, cell: Cell, record: Record) -> Self:
        settings = record.spec.settings
        sign = study.scored_by[study.search.metric[0]].sign
        return cls(
            {name: settings[name] for name in cell.searched if name in settings},
            scores(study, record) if record.state == "complete" else None,
            {rung: sign * score for rung, score in enumerate(record.checks) if score is not None},
        )


def scores(study: Study, record: Record) -> list[float]:
    """The searched measures, signed so that more is better."""
    declared, values = study.scored_by, record.measures
    return [declared[name].sign * values[f"val_{name}"] for name in study.search.metric]


def pareto_front(study: Study, records: list[Record]) -> list[Record]:
    """The complete trials that no other equals in every measure and beats in one."""
    scored = [(scores(study, record), record) for record in records if record.state == "complete"]
    points: set[tuple[float, ...]] = set()
    for point in sorted({tuple(own) for own, _ in scored}, reverse=True):
        # In this order a point can be dominated only by one that is already on the front.
        if not any(all(map(float.__ge__, other, point)) for other in points):
            points.add(point)
    front = (record for own, record in scored if tuple(own) in points)
    return sorted(front, key=lambda record: record.spec.number)


def choose(study: Study, records: list[Record]) -> Record | None:
    """The best trial or, with several measures, one point of the Pareto front.

    Among the points within `tolerance` of the best first measure, it is the one best in the second,
    then in the third, and so on.
    """
    front = pareto_front(study, records)
    if not front:
        return None
    enough = max(scores(study, record)[0] for record in front) - study.search.tolerance - 1e-12
    near = [record for record in front if scores(study, record)[0] >= enough]
    return max(near, key=lambda record: scores(study, record)[1:])


def spread_over_front(
    study: Study, records: list[Record], chosen: Record, count: int
) -> list[Record]:
    """Up to `count` points of the Pareto front, the best in the first measure first.

    It starts from the chosen one, and keeps adding the point that is farthest from all so far, with
    each measure scaled to the front's extent. So a larger `count` keeps a smaller one's points.
    """
    front = pareto_front(study, records)
    points = np.array([scores(study, record) for record in front])
    points /= np.where(extent := np.ptp(points, axis=0), extent, 1)
    taken = [front.index(chosen)]
    while len(taken) < count:
        gaps = np.linalg.norm(points[:, None] - points[taken], axis=2).min(axis=1).round(12)
        if not gaps.any():
            break
        taken.append(int(gaps.argmax()))
    return sorted((front[n] for n in taken), key=lambda r: scores(study, r), reverse=True)
