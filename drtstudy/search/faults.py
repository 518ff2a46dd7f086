"""Tells a fault that hits every trial from the failures that any search runs into."""

import math
from collections import Counter

from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import SplitStatus
from drtstudy.methods import method_class
from drtstudy.search.schedule import Schedule
from drtstudy.study.cells import cells_of

FAILURES_IN_A_ROW = 8


class FaultWatch:
    """Trips on a run of failures that includes every method with work left.

    It must also reach several of their cells, since one pack can fail many times in a row. `raw`
    counts only when it is alone, because it survives most faults of training.
    """

    def __init__(self, ledger: Ledger) -> None:
        header = ledger.header
        self.cells = [cell for cell in cells_of(header.study) if cell.id not in header.skipped]
        self.only_raw = not any(_learns(cell.method.objective) for cell in self.cells)
        ids = {cell.id for cell in self.cells}
        self.ever_worked = any(
            r.state == "complete" and r.spec.cell_id in ids and self._counts(r.spec.objective)
            for r in ledger.records.values()
        )
        self.streak: list[Record] = []

    def tripped_by(self, record: Record, schedule: Schedule) -> bool:
        if not self._counts(record.spec.objective):
            return False
        self.ever_worked |= record.state != "failed"
        # Once anything has trained, a divergence or a slow trial is the fault of its settings.
        ominous = record.fault == "error" or not self.ever_worked
        self.streak = [*self.streak, record] if ominous else []
        if len(self.streak) < FAILURES_IN_A_ROW:
            return False
        cells = self.cells
        if len(schedule.rounds) <= 1:  # before the last round, every cell has work left
            cells = [status.cell for status in schedule.statuses if status.remaining]
        cells = [cell for cell in cells if self._counts(cell.method.objective) and not cell.mixes]
        busy = {(cell.dataset, cell.method.label) for cell in cells}
        hit = {record.spec.cell_id for record in self.streak}
        untried = {cell.id for cell in cells if not cell.sweep} - hit
        if untried and len(hit) < FAILURES_IN_A_ROW:
            return False
        return bool(busy) and busy <= {(r.spec.dataset, r.spec.method) for r in self.streak}

    def cause(self) -> str:
        cause = Counter(record.cause for record in self.streak).most_common(1)[0][0]
        return f"{len(self.streak)} trials in a row failed, most often with: {cause}"

    def _counts(self, objective: str) -> bool:
        return self.only_raw or _learns(objective)


def _learns(objective: str) -> bool:
    return method_class(objective).learns


def worth_retrying(header: Header, statuses: list[SplitStatus]) -> list[Record]:
    """The failed trials whose fault may be mended, and that no other result depends on.

    They ran out of a time limit that has since been raised, or they raised. But a study that ended
    with a result in every cell does not repeat the latter.
    """
    unfinished = any(status.remaining or status.failed for status in statuses)
    limit = header.study.resources.time_limit or math.inf

    def mendable(record: Record) -> bool:
        if record.fault == "time":
            return record.seconds < limit
        return record.fault == "error" and unfinished

    batch, found = header.study.search.batch, []
    swept = {
        (status.cell.source.id, status.split)
        for status in statuses
        if status.cell.source and not all(map(mendable, status.replicates))
    }
    for status in statuses:
        raised = [record for record in status.replicates if mendable(record)]
        found += raised + [r for r in status.records if r.spec.phase == "front" and mendable(r)]
        if len(raised) == len(status.replicates) and (status.cell.id, status.split) not in swept:
            for search in status.searches:
                sound = [record.spec.number for record in search.trials if not mendable(record)]
                first = max(sound, default=0) // batch * batch
                found += [r for r in search.trials if mendable(r) and r.spec.number >= first]
    return found
