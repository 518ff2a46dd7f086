"""A progress bar with the time left; in a log file, a line now and then."""

import time
from collections import Counter, defaultdict
from datetime import timedelta

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from drtstudy.cli.console import make_console
from drtstudy.cli.overview import print_data, progress
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import SplitStatus

LOG_LINE_SECONDS = 15
LOOK_SECONDS = 0.5  # between looks at every cell, which in a large study cost more than a trial


class TimeLeft:
    """Weighs the remaining trials by their own cell's cost, since cells differ a hundredfold."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)  # by cell
        self.trials: Counter[str] = Counter()
        self.workers: set[tuple[str | None, ...]] = set()
        self.began = 0.0

    def note(self, record: Record, now: float) -> None:
        worker = record.environment.get("host"), record.environment.get("process")
        if worker not in self.workers:  # its first trial also paid for starting up
            self.workers.add(worker)
            if not self.seconds:
                self.began = now
            return
        self.seconds[record.spec.cell_id] += record.seconds
        self.trials[record.spec.cell_id] += 1

    def estimate(self, statuses: list[SplitStatus], now: float) -> float | None:
        if not self.seconds:
            return None
        cost = {cell: taken / self.trials[cell] for cell, taken in self.seconds.items()}
        typical = sum(cost.values()) / len(cost)
        work = sum(
            s.remaining * cost.get(s.cell.id, cost.get((s.cell.source or s.cell).id, typical))
            for s in statuses
        )
        return work * (now - self.began) / max(sum(self.seconds.values()), 1e-9)


class ProgressDisplay:
    def __init__(self, shown: bool = True) -> None:
        self.console = make_console(stderr=True)
        self.console.quiet = not shown
        self.live = shown and (self.console.is_terminal or self.console.is_jupyter)
        self.bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("trials"),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
            disable=not self.live,
        )
        self.task = self.bar.add_task("starting")
        self.time_left = TimeLeft()
        self.last_line = time.monotonic()
        self.last_look = -LOOK_SECONDS

    def begin(self, ledger: Ledger, statuses: list[SplitStatus]) -> None:
        done, total = progress(statuses)
        print_data(self.console, ledger.header)
        state = "all done" if done == total else f"{done:,} already done" if done else "none done"
        self.console.print(f"{ledger.folder}: {total:,} trials, {state}.")
        self.bar.update(self.task, completed=done, total=total)
        if self.live and done < total:
            self.bar.start()

    def advance(self, record: Record, statuses: list[SplitStatus]) -> None:
        now = time.monotonic()
        self.time_left.note(record, now)
        if now - self.last_look < LOOK_SECONDS:
            return
        self.last_look = now
        done, total = progress(statuses)
        left = self.time_left.estimate(statuses, now)
        text = "warming up" if left is None else f"about {timedelta(seconds=round(left))} left"
        failed = sum(r.state == "failed" for status in statuses for r in status.records)
        if failed:
            text += f", {failed} failed"
        self.bar.update(self.task, completed=done, total=total, description=text)
        if not self.live and now - self.last_line >= LOG_LINE_SECONDS:
            self.last_line = now
            self.console.print(f"{done}/{total} trials, {text}")

    def end(self) -> None:
        self.bar.live.stop()
