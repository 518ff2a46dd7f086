"""Which search trial wins. Only validation measures enter, and a tie goes to the earlier trial."""

import numpy as np

from drtstudy.ledger.records import Record
from drtstudy.study.plan import Study


def scores(study: Study, record: Record) -> list[float]:
    """The searched measures, signed so that more is better."""
    declared, values = study.scored_by, record.measures
    return [declared[name].sign * values[f"val_{name}"] for name in study.search.metric]


def pareto_front(study: Study, records: list[Record]) -> list[Record]:
    """The complete trials that no other equals in every measure and beats in one."""
    scored = [(scores(study, record), record) for record in records if record.state == "complete"]
    front: list[tuple[list[float], Record]] = []
    for own, record in sorted(scored, key=lambda pair: pair[0], reverse=True):
        # In this order a trial can be dominated only by one that is already on the front.
        if not any(other != own and all(map(float.__ge__, other, own)) for other, _ in front):
            front.append((own, record))
    return sorted((record for _, record in front), key=lambda record: record.spec.number)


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
