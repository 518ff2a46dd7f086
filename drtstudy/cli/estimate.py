"""`drtstudy run --estimate`."""

from rich.filesize import decimal

from drtstudy.cli.console import make_console, make_table, print_table
from drtstudy.cli.overview import print_data
from drtstudy.display.formatting import duration, number, title
from drtstudy.study.family import family_of
from drtstudy.workflows.estimate import estimate
from drtstudy.workflows.preparation import Prepared


def print_estimate(prepared: Prepared, in_process: bool, report: bool) -> None:
    console = make_console()
    study = prepared.ledger.header.study
    print_data(console, prepared.ledger.header)
    console.print("Timing a few short trials. They choose nothing, and nothing is saved.\n")
    found = estimate(prepared, in_process, report)
    if found.methods:
        table = make_table("method", ">trials", ">time on one worker")
        for label, cost in found.methods.items():
            table.add_row(label, f"{cost.trials:,}", duration(cost.seconds))
        print_table(console, table)
        workers = f"{found.workers} worker{'s' * (found.workers > 1)}"
        console.print(f"\nTime: about {duration(found.seconds)}, on {workers} of this machine.")
        console.print(f"Disk: about {decimal(int(found.disk), precision=0)}.")
    else:
        console.print("Every trial has run.")
    for label, cost in found.methods.items():
        if cost.failure:
            console.print(f"The trials of {label} failed, so their time is unknown: {cost.failure}")
    measure = study.scored_by[family_of(study).metric]
    for name, least in found.detectable.items():
        where = f" on {name}" if study.datasets[1:] else ""
        size = f"about {number(measure, least)} points of {title(measure)}"
        size = size if least < 1 else "none. Compare fewer methods, or get more rows"
        console.print(f"Smallest detectable difference{where}: {size}.")
    if not found.detectable:
        console.print(
            "The smallest detectable difference is unknown. It takes two methods, replicates, and "
            "a measure that is a share of the test rows."
        )
    if min(found.detectable.values(), default=1) >= 1:
        return
    console.print(
        "A true difference of that size would be found in four studies of five, allowing for the "
        "number of comparisons. The figure can be off by a factor of two."
        + " The networks were trained only in part, so it may be too high."
        * found.shortened
    )
