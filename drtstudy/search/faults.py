"""Tells a fault that hits every trial from the failures that any search runs into."""

import math
from collections import Counter

from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.standing import Standing

FAILURES_IN_A_ROW = 8


class FaultWatch:
    """Trips on a run of failures that includes every method with work left.

    `raw` counts only when it is alone, because it survives most faults of training.
    """

    def __init__(self, standings: list[Standing]) -> None:
        self.only_raw = not any("dim" in standing.cell.space for standing in standings)
        records = (record for standing in standings for record in standing.records)
        self.ever_worked = any(r.state == "complete" and self._counts(r) for r in records)
        self.streak: list[Record] = []

    def tripped_by(self, record: Record, standings: list[Standing]) -> bool:
        if not self._counts(record):
            return False
        self.ever_worked |= record.state != "failed"
        # Once anything has trained, a divergence or a slow trial is the fault of its settings.
        ominous = record.fault == "error" or not self.ever_worked
        self.streak = [*self.streak, record] if ominous else []
        if len(self.streak) < FAILURES_IN_A_ROW:
            return False
        cells = [
            s.cell for s in standings if s.remaining and (self.only_raw or "dim" in s.cell.space)
        ]
        busy = {(cell.dataset, cell.method.label) for cell in cells}
        return bool(busy) and busy <= {(r.spec.dataset, r.spec.method) for r in self.streak}

    def cause(self) -> str:
        cause = Counter(record.cause for record in self.streak).most_common(1)[0][0]
        return f"{len(self.streak)} trials in a row failed, most often with: {cause}"

    def _counts(self, record: Record) -> bool:
        return self.only_raw or "dim" in record.spec.settings


def worth_retrying(header: Header, standings: list[Standing]) -> list[Record]:
    """The failed trials whose fault may be mended, and that no other result depends on.

    They ran out of a time limit that has since been raised, or they raised. But a study that ended
    with a result in every cell does not repeat the latter.
    """
    unfinished = any(standing.remaining or standing.failed for standing in standings)
    limit = header.study.resources.time_limit or math.inf

    def mendable(record: Record) -> bool:
        if record.fault == "time":
            return record.seconds < limit
        return record.fault == "error" and unfinished

    batch, found = header.study.search.batch, []
    swept = {
        (standing.cell.source.id, standing.split)
        for standing in standings
        if standing.cell.source and not all(map(mendable, standing.replicates))
    }
    for standing in standings:
        raised = [record for record in standing.replicates if mendable(record)]
        found += raised
        if (
            len(raised) == len(standing.replicates)
            and (standing.cell.id, standing.split) not in swept
        ):
            sound = [record.spec.number for record in standing.search if not mendable(record)]
            first = max(sound, default=0) // batch * batch
            found += [r for r in standing.search if mendable(r) and r.spec.number >= first]
    return found
