"""Which search trial wins. Only validation measures enter, and a tie goes to the earlier trial."""

from drtstudy.ledger.records import Record
from drtstudy.measures import MEASURES
from drtstudy.study.plan import SearchOptions


def scores(search: SearchOptions, record: Record) -> list[float]:
    """The searched measures, signed so that more is better."""
    return [MEASURES[name].sign * record.measures[f"val_{name}"] for name in search.metric]


def pareto_front(search: SearchOptions, records: list[Record]) -> list[Record]:
    """The complete trials that no other equals in every measure and beats in one."""
    scored = [(scores(search, record), record) for record in records if record.state == "complete"]
    front: list[tuple[list[float], Record]] = []
    for own, record in sorted(scored, key=lambda pair: pair[0], reverse=True):
        # In this order a trial can be dominated only by one that is already on the front.
        if not any(other != own and all(map(float.__ge__, other, own)) for other, _ in front):
            front.append((own, record))
    return sorted((record for _, record in front), key=lambda record: record.spec.number)


def choose(search: SearchOptions, records: list[Record]) -> Record | None:
    """The best trial or, with several measures, one point of the Pareto front.

    Among the points within `tolerance` of the best first measure, it is the one best in the second,
    then in the third, and so on.
    """
    front = pareto_front(search, records)
    if not front:
        return None
    enough = max(scores(search, record)[0] for record in front) - search.tolerance - 1e-12
    near = [record for record in front if scores(search, record)[0] >= enough]
    return max(near, key=lambda record: scores(search, record)[1:])
