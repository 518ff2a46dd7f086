"""Tells a fault that hits every trial from the failures that any search runs into."""

from collections import Counter
from collections.abc import Iterable

from drtstudy.ledger.records import Record
from drtstudy.ledger.standing import Standing
from drtstudy.study.objectives import is_trained

FAILURES_IN_A_ROW = 8


class FaultWatch:
    """Trips on a run of failures that includes every method with work to do.

    `raw` is left out when there are others, because it survives most faults of training.
    """

    def __init__(self, standings: Iterable[Standing]) -> None:
        standings = list(standings)
        busy = [standing.cell.method for standing in standings if standing.remaining]
        trained = [method for method in busy if is_trained(method.objective)]
        self.watched = {method.label for method in trained or busy}
        self.ever_worked = any(
            record.state == "complete" and is_trained(record.spec.objective)
            for standing in standings
            for record in standing.records
        )
        self.streak: list[Record] = []

    def note(self, record: Record) -> None:
        if record.spec.method not in self.watched:
            return
        if record.state == "complete":
            self.streak, self.ever_worked = [], True
        elif record.fault == "error" or not self.ever_worked:
            self.streak.append(record)
        else:  # training ran, so the machinery works and this setting is to blame
            self.streak = []

    @property
    def tripped(self) -> bool:
        methods = {record.spec.method for record in self.streak}
        return len(self.streak) >= FAILURES_IN_A_ROW and methods == self.watched

    def cause(self) -> str:
        cause = Counter(record.cause for record in self.streak).most_common(1)[0][0]
        return f"{len(self.streak)} trials in a row failed, most often with: {cause}"

    def spoiled(self) -> list[str]:
        """The trials to run again once the fault is mended. A divergence would only recur."""
        if all(record.fault == "diverged" for record in self.streak):
            return []
        return [record.spec.key for record in self.streak]
