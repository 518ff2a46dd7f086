"""What a study will do (`--dry-run`) and how far it has come (`status`)."""

import shlex
from collections import Counter, defaultdict
from pathlib import Path

from rich.console import Console

from drtstudy.analysis.summary import search_best
from drtstudy.analysis.view import StudyView
from drtstudy.cli.console import make_console, make_table, print_table
from drtstudy.display.formatting import number
from drtstudy.ledger.folder import VERSIONS, Ledger, is_running
from drtstudy.ledger.header import Header
from drtstudy.ledger.status import SplitStatus
from drtstudy.reporting.captions import data_line
from drtstudy.reporting.labelling import version_line
from drtstudy.reporting.notes import data_notes, round_in_words
from drtstudy.study.catalogue import short_names
from drtstudy.study.targets import front_size

CAUSES_SHOWN = 20


def print_data(console: Console, header: Header) -> None:
    for line in [data_line(header, plan) for plan in header.study.datasets] + data_notes(header):
        console.print(line)
    if header.succession:
        kept = f"{VERSIONS}/{header.version - 1}"
        console.print(f"{version_line(header)} The one before is kept in its folder {kept}.")


def progress(statuses: list[SplitStatus]) -> tuple[int, int]:
    """The trials that are done, and all of them."""
    done = sum(status.done for status in statuses)
    return done, done + sum(status.remaining for status in statuses)


def print_plan(ledger: Ledger) -> None:
    console = make_console()
    view = StudyView(ledger, whole=True)
    print_data(console, view.header)
    table = make_table("cell", ">search", ">replicates", "searched")
    for found in view.cells:
        cell = found.cell
        budget = sum(status.budget for status in found.splits)
        searched = ", ".join(short_names(cell.searched).values()) if budget else ""
        if cell.source:
            searched = f"frozen from {cell.source.name}"
        replicates = sum(status.quota for status in found.splits)
        remark = f"skipped: {found.skipped}" if found.skipped else searched
        table.add_row(cell.name, str(budget), str(replicates), remark)
    console.print()
    print_table(console, table)
    cells = len(view.cells)
    console.print(
        f"\n{cells:,} cell{'s' * (cells != 1)}, {progress(view.statuses)[1]:,} trials, "
        f"{view.remaining:,} of them to run. Output folder: {ledger.folder}"
    )
    unscored = sum(len(status.unscored) for status in view.statuses)
    if unscored:
        console.print(f"{unscored:,} of those have run before, and need only further scores.")
    points = front_size(view.study)
    if points > 1:
        console.print(f"That allows for replicates of up to {points} points of each front.")
    changes = "; ".join(view.header.changes_after_test)
    if changes:
        console.print(f"Changes since its first test scores: {changes}.")


def print_status(folder: Path) -> None:
    console = make_console()
    view = StudyView(Ledger.open(folder), whole=True)
    study = view.study
    running = is_running(folder)
    ended = "finished" if view.complete else "failed"
    state = "running" if running else "not running" if view.remaining else ended
    done, total = progress(view.statuses)
    console.print(f"{study.options.name}: {state}, {done:,} of {total:,} trials done.")
    shown = StudyView(view.ledger).round
    if shown:
        console.print(
            f"A round has ended, with {round_in_words(study, shown)}. You can read its results and "
            "export its pick." + " Its replicates are not counted here." * shown.provisional
        )
    console.print()
    pruned = [">pruned"] if study.search.prune else []
    target = view.declared[view.target]
    best_heading = ">best val" + " %" * target.share
    table = make_table("cell", "state", ">search", *pruned, ">replicates", ">failed", best_heading)
    for found in view.cells:
        splits = found.splits
        budget = sum(status.budget for status in splits)
        states = Counter(record.state for record in found.records)
        table.add_row(
            found.cell.name,
            found.state,
            f"{sum(len(s.search) for s in splits)}/{budget}" if budget else "-",
            *[str(states["pruned"])] * len(pruned),
            f"{sum(len(s.replicates) for s in splits)}/{sum(s.quota for s in splits)}",
            str(states["failed"]),
            number(target, search_best(splits, view.target)) or "-",
        )
    print_table(console, table)
    _print_failures(console, view)
    if view.header.stopped:
        console.print(f"\nThe last run stopped early: {view.header.stopped}")
    if view.remaining and not running:
        out = shlex.quote(str(folder))
        console.print(f"\nTo continue, repeat the `drtstudy run` that wrote {out}, with any --set.")


def _print_failures(console: Console, view: StudyView) -> None:
    names = {found.cell.id: found.cell.name for found in view.cells}
    provisional = (record for record in view.ledger.records.values() if record.spec.provisional)
    failures = defaultdict(list)
    for record in (*view.records, *provisional):
        if record.state == "failed" and record.spec.cell_id in names:
            failures[names[record.spec.cell_id], record.cause].append(record)
    if failures:
        console.print("\nFailures:")
    commonest = sorted(failures.items(), key=lambda failure: -len(failure[1]))
    for (name, cause), (first, *others) in commonest[:CAUSES_SHOWN]:
        more = f" and {len(others)} more" if others else ""
        console.print(f"  {name}, {first.spec.phase} {first.spec.number}{more}: {cause}")
        if first.traceback:
            console.print(f"    traceback in trials/{first.spec.key}.json")
    if len(failures) > CAUSES_SHOWN:
        console.print("  `drtstudy results --trials` has the rest, in the column `cause`.")
