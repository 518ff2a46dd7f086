"""What a study will do (`--dry-run`) and how far it has come (`status`)."""

import shlex
from collections import Counter

from rich.console import Console

from drtstudy.cli.console import make_table, print_table
from drtstudy.display.formatting import number
from drtstudy.ledger.folder import Ledger, is_running
from drtstudy.ledger.header import Header
from drtstudy.ledger.status import CellStatus, by_cell, statuses
from drtstudy.reporting.captions import data_line
from drtstudy.reporting.notes import data_notes
from drtstudy.study.catalogue import short_names
from drtstudy.study.targets import front_size

CAUSES_SHOWN = 20


def data_lines(header: Header) -> list[str]:
    return [data_line(header, plan) for plan in header.study.datasets] + data_notes(header)


def print_plan(console: Console, ledger: Ledger) -> None:
    cells, done, remaining = _progress(ledger)
    for line in data_lines(ledger.header):
        console.print(line)
    table = make_table("cell", ">search", ">replicates", "searched")
    for found in cells:
        cell, budget = found.cell, sum(status.budget for status in found.splits)
        searched = ", ".join(short_names(cell.searched).values()) if budget else ""
        if cell.source:
            searched = f"frozen from {cell.source.name}"
        replicates = len(found.splits) * ledger.header.study.options.replicates
        remark = f"skipped: {found.skipped}" if found.skipped else searched
        table.add_row(cell.name, str(budget), str(replicates), remark)
    console.print()
    print_table(console, table)
    console.print(
        f"\n{len(cells):,} cell{'s' * (len(cells) != 1)}, {done + remaining:,} trials, "
        f"{remaining:,} of them to run. Output folder: {ledger.folder}"
    )
    if unscored := sum(len(status.unscored) for found in cells for status in found.splits):
        console.print(f"{unscored:,} of those have run before, and need only further scores.")
    if (points := front_size(ledger.header.study)) > 1:
        console.print(f"That allows for replicates of up to {points} points of each front.")
    if changes := ledger.header.changes_after_test:
        console.print(f"Changes since its first test scores: {'; '.join(changes)}.")


def print_status(console: Console, ledger: Ledger) -> None:
    study, (cells, done, remaining) = ledger.header.study, _progress(ledger)
    running = is_running(ledger.folder)
    ended = "failed" if any(cell.state == "failed" for cell in cells) else "finished"
    state = "running" if running else "not running" if remaining else ended
    console.print(f"{study.options.name}: {state}, {done:,} of {done + remaining:,} trials done.\n")
    pruned = [">pruned"] if study.search.prune else []
    target = study.scored_by[study.search.metric[0]]
    best_heading = ">best val" + " %" * target.share
    table = make_table("cell", "state", ">search", *pruned, ">replicates", ">failed", best_heading)
    for found in cells:
        budget, splits = sum(status.budget for status in found.splits), found.splits
        bests = (search.best for status in splits for search in status.searches)
        best = [record.measures[f"val_{target.name}"] for record in bests if record]
        table.add_row(
            found.cell.name,
            found.state,
            f"{sum(len(s.search) for s in splits)}/{budget}" if budget else "-",
            *[str(sum(record.state == "pruned" for record in found.records))] * len(pruned),
            f"{sum(len(s.replicates) for s in splits)}/{len(splits) * study.options.replicates}",
            str(sum(record.state == "failed" for record in found.records)),
            number(target, sum(best) / len(best)) if best else "-",
        )
    print_table(console, table)
    _print_failures(console, cells)
    if ledger.header.stopped:
        console.print(f"\nThe last run stopped early: {ledger.header.stopped}")
    if remaining and not running:
        out = shlex.quote(str(ledger.folder))
        console.print(f"\nTo continue, repeat the `drtstudy run` that wrote {out}, with any --set.")


def _progress(ledger: Ledger) -> tuple[list[CellStatus], int, int]:
    cells = by_cell(ledger.header, statuses(ledger.header, ledger.records))
    done = sum(status.done for cell in cells for status in cell.splits)
    return cells, done, sum(cell.remaining for cell in cells)


def _print_failures(console: Console, cells: list[CellStatus]) -> None:
    failed = [(c.cell.name, r) for c in cells for r in c.records if r.state == "failed"]
    counts = Counter((name, record.cause) for name, record in failed)
    examples = {(name, record.cause): record for name, record in reversed(failed)}
    if failed:
        console.print("\nFailures:")
    for (name, cause), count in counts.most_common(CAUSES_SHOWN):
        record = examples[name, cause]
        more = f" and {count - 1} more" if count > 1 else ""
        console.print(f"  {name}, {record.spec.phase} {record.spec.number}{more}: {cause}")
        if record.traceback:
            console.print(f"    traceback in trials/{record.spec.key}.json")
    if len(counts) > CAUSES_SHOWN:
        console.print("  `drtstudy results --trials` has the rest, in the column `cause`.")
