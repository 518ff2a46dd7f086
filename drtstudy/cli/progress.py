"""The leaders so far, over a progress bar. A log file gets them once for each round."""

import time
from collections import Counter, defaultdict
from datetime import timedelta

from rich.console import Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from drtstudy.analysis.view import StudyView
from drtstudy.cli.console import make_console, print_table, table_of
from drtstudy.cli.notebook import NotebookDisplay
from drtstudy.cli.overview import print_data, progress
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import SplitStatus, statuses
from drtstudy.reporting.leaderboard import leaderboard
from drtstudy.reporting.notes import round_in_words
from drtstudy.search.schedule import Schedule
from drtstudy.study.rounds import rounds_of

LOG_LINE_SECONDS = 15
LOOK_SECONDS = 0.5  # between updates
LOOK_SHARE = 0.01  # of the time, which counting the trials of every cell may take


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

    def estimate(self, whole: list[SplitStatus], now: float) -> float | None:
        if not self.seconds:
            return None
        cost = {cell: taken / self.trials[cell] for cell, taken in self.seconds.items()}
        typical = sum(cost.values()) / len(cost)
        work = sum(
            s.remaining * cost.get(s.cell.id, cost.get((s.cell.source or s.cell).id, typical))
            for s in whole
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
        )
        self.display: Live | NotebookDisplay = Live(
            self.bar,
            console=self.console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
        )
        if self.console.is_jupyter:
            self.display = NotebookDisplay(self.bar)
        self.task = self.bar.add_task("starting")
        self.time_left = TimeLeft()
        self.last_line = time.monotonic()
        self.next_look = self.next_count = 0.0
        self.whole: list[SplitStatus] = []  # of the study, where the counts are of this round
        self.total = self.failed = self.rounds_left = 0

    def begin(self, schedule: Schedule) -> None:
        ledger = schedule.ledger
        done, total = progress(statuses(ledger.header, ledger.records))
        print_data(self.console, ledger.header)
        state = "all done" if done == total else f"{done:,} already done" if done else "none done"
        self.console.print(f"{ledger.folder}: {total:,} trials, {state}.")
        if done < total and any(record.spec.provisional for record in ledger.records.values()):
            going_on = f"It goes on in {_round_number(schedule)}."
            self.console.print(f"{going_on} That count leaves out the early rounds' trials.")
        if self.live and done < total:
            self.bar.update(self.task, description=_round_number(schedule))
            self.display.start()

    def advance(self, record: Record, schedule: Schedule) -> None:
        now = time.monotonic()
        self.time_left.note(record, now)
        if now < self.next_look or self.console.quiet or not schedule.rounds:
            return
        if now >= self.next_count or len(schedule.rounds) != self.rounds_left:
            self._count(schedule)
        total = self.total
        done = max(0, total - schedule.remaining)
        left = self.time_left.estimate(self.whole, now)
        text = _round_number(schedule)
        if left is not None and not (schedule.study.options.budget or record.spec.provisional):
            text += f", about {timedelta(seconds=round(left))} left in all"
        if self.failed:
            text += f", {self.failed} failed"
        self.bar.update(self.task, completed=done, total=total, description=text)
        if self.live:
            self.display.refresh()
        if not self.live and now - self.last_line >= LOG_LINE_SECONDS:
            self.last_line = now
            self.console.print(f"{done}/{total} trials of {text}")
        self.next_look = now + LOOK_SECONDS

    def _count(self, schedule: Schedule) -> None:
        began = time.monotonic()
        in_round = schedule.statuses
        self.whole = statuses(schedule.ledger.header, schedule.ledger.records)
        self.total = progress(in_round)[1]
        self.failed = sum(r.state == "failed" for status in in_round for r in status.records)
        self.rounds_left = len(schedule.rounds)
        self.next_count = began + (time.monotonic() - began) / LOOK_SHARE

    def round_ended(self, ledger: Ledger) -> None:
        if self.console.quiet:
            return
        view = StudyView(ledger)
        _, leaders = leaderboard(view)
        if not (view.round and leaders):
            return
        heading = f"The leaders so far, with {round_in_words(ledger.header.study, view.round)}:"
        board = table_of(leaders)
        if self.live:
            self.display.update(Group(heading, board, "", self.bar))
        else:
            self.console.print(heading)
            print_table(self.console, board)

    def end(self) -> None:
        self.display.stop()


def _round_number(schedule: Schedule) -> str:
    count = len(rounds_of(schedule.study))
    return f"round {count - len(schedule.rounds) + 1} of {count}"
