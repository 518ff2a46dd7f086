"""What a study will do (`--dry-run`) and how far it has come (`status`)."""

import shlex
from collections import Counter

from rich.console import Console
from rich.table import Table

from drtstudy.ledger.folder import Ledger, is_running
from drtstudy.ledger.header import Header
from drtstudy.ledger.standing import Standing, search_score, standings
from drtstudy.study.objectives import short_name

CAUSES_SHOWN = 20


def make_table(*columns: str) -> Table:
    """A column whose name starts with > holds numbers."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in columns:
        justify = "right" if name.startswith(">") else "left"
        table.add_column(name.removeprefix(">"), justify=justify, overflow="fold")  # type: ignore[arg-type]
    return table


def print_table(console: Console, table: Table) -> None:
    if console.is_terminal:
        console.print(table)
        return
    with console.capture() as captured:
        console.print(table)
    console.out("\n".join(line.rstrip() for line in captured.get().splitlines()))


def data_lines(header: Header) -> list[str]:
    data, rows = header.data, header.data.rows
    shape = "×".join(
        map(str, data.shape[1:] if data.shape[:1] == [1] and data.shape[1:] else data.shape)
    )
    return [
        f"{header.study.data.name}: {sum(rows.values()):,} rows of {shape} "
        f"{'pixels' if data.shape[1:] else 'features'} in {len(data.classes):,} classes. Pools: "
        f"{rows['train']:,} training, {rows['validation']:,} validation, {rows['test']:,} test.",
        *data.notes,
    ]


def print_plan(console: Console, ledger: Ledger) -> None:
    study = ledger.header.study
    found = standings(
        study, {k: r for k, r in ledger.records.items() if k not in ledger.header.retry}
    )
    for line in data_lines(ledger.header):
        console.print(line, soft_wrap=True)
    table = make_table("cell", ">search", ">replicates", "searched")
    for standing in found:
        cell = standing.cell
        searched = ", ".join(map(short_name, cell.searched)) if standing.budget else ""
        if cell.source:
            searched = f"frozen from {cell.source.name}"
        table.add_row(cell.name, str(standing.budget), str(study.options.replicates), searched)
    console.print()
    print_table(console, table)
    done, remaining = sum(len(s.records) for s in found), sum(s.remaining for s in found)
    console.print(
        f"\n{len(found):,} cells, {done + remaining:,} trials, {remaining:,} of them to run. "
        f"Output folder: {ledger.folder}",
        soft_wrap=True,
    )


def print_status(console: Console, ledger: Ledger) -> None:
    study = ledger.header.study
    found = standings(study, ledger.records)
    done, remaining = sum(len(s.records) for s in found), sum(s.remaining for s in found)
    running = is_running(ledger.folder)
    state = "running" if running else "not running" if remaining else "finished"
    console.print(f"{study.options.name}: {state}, {done:,} of {done + remaining:,} trials done.\n")
    table = make_table("cell", "state", ">search", ">replicates", ">failed", ">best val %")
    for s in found:
        table.add_row(
            s.cell.name,
            s.state,
            f"{len(s.search)}/{s.budget}" if s.budget else "-",
            f"{len(s.replicates)}/{study.options.replicates}",
            str(sum(record.state == "failed" for record in s.records)),
            f"{100 * search_score(study, s.best):.1f}" if s.best else "-",
        )
    print_table(console, table)
    _print_failures(console, ledger, found)
    if ledger.header.stopped:
        console.print(f"\nThe last run stopped early: {ledger.header.stopped}", soft_wrap=True)
    if remaining and not running:
        out = shlex.quote(str(ledger.folder))
        console.print(f"\nTo continue, repeat the `drtstudy run` that wrote {out}.", soft_wrap=True)


def _print_failures(console: Console, ledger: Ledger, found: list[Standing]) -> None:
    failed = [(s.cell.name, r) for s in found for r in s.records if r.state == "failed"]
    counts = Counter((name, record.cause) for name, record in failed)
    examples = {(name, record.cause): record for name, record in reversed(failed)}
    if failed:
        console.print("\nFailures:")
    for (name, cause), count in counts.most_common(CAUSES_SHOWN):
        record = examples[name, cause]
        more = f" and {count - 1} more" if count > 1 else ""
        console.print(
            f"  {name}, {record.spec.phase} {record.spec.number}{more}: {cause}", soft_wrap=True
        )
        if record.traceback:
            console.print(f"    traceback in trials/{record.spec.key}.json")
    if len(counts) > CAUSES_SHOWN:
        console.print("  `drtstudy results --trials` has the rest, in the column `cause`.")
