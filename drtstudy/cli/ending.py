"""The one screen with which `run` and `fit` end."""

import shlex
from collections.abc import Iterator, Sequence

from rich.table import Table

from drtstudy.analysis.view import StudyView
from drtstudy.cli.console import make_console, print_columns, print_table
from drtstudy.errors import InputError
from drtstudy.ledger.folder import REPORT_FILE
from drtstudy.ledger.winner import pick_winner
from drtstudy.reporting.answer import answer
from drtstudy.reporting.leaderboard import LEADERS, leaderboard
from drtstudy.reporting.notes import urgent_notes
from drtstudy.reporting.writing import report_is_current
from drtstudy.study.cells import cells_behind

LONGEST_LINE = 100  # characters, on a wider terminal
MOST_NOTES = 4
LEADERS_BESIDE_NOTES = 3


def print_answer(view: StudyView, of_the_model: Sequence[str] = ()) -> None:
    notes = urgent_notes(view)
    if len(notes) > MOST_NOTES:
        hidden = len(notes) - MOST_NOTES + 1
        notes[MOST_NOTES - 1 :] = [f"`drtstudy results` has {hidden} more warnings."]
    paragraphs = list(answer(view).items())
    if of_the_model:
        paragraphs.append(("Model", " ".join(of_the_model)))
    paragraphs += [("Warning", note) for note in notes]
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    console = make_console()
    grid.add_column(overflow="fold", max_width=LONGEST_LINE - 11 if console.is_terminal else None)
    for heading, text in paragraphs:
        grid.add_row(heading, text)
    print_table(console, grid)
    heading, table = leaderboard(view, LEADERS_BESIDE_NOTES if notes or of_the_model else LEADERS)
    if table:
        console.print(f"\n{heading}:")
        print_columns(console, table)


def steps_after_run(view: StudyView) -> dict[str, str]:
    """Commands, with what each is for."""
    folder = shlex.quote(str(view.ledger.folder))
    export = next(_export_commands(view), None)
    steps = {export: "save the pick"} if export else {}
    uri = view.ledger.header.study.tracking.uri
    return steps | steps_to_read_on(view) | {uri or f"drtstudy ui {folder}": "the runs in MLflow"}


def _export_commands(view: StudyView) -> Iterator[str]:
    """One for each data set that has a pick, with the options that it cannot do without."""
    for plan in view.study.datasets:
        try:
            winner = pick_winner(view.header, view.cells, None, plan.name)
        except InputError:
            continue
        spec = winner.record.spec
        words = ["drtstudy", "export", str(view.ledger.folder)]
        if view.several_datasets:
            words += ["--dataset", plan.name]
        words += ["--to", "model"]
        if spec.phase == "search" and not view.study.identifies:
            words.append("--refit")
        if any(
            cell.method.code for cell in cells_behind(view.ledger.header.study, winner.cell, spec)
        ):
            words.append("--trust-code")
        yield shlex.join(words)


def steps_to_read_on(view: StudyView) -> dict[str, str]:
    ledger = view.ledger
    folder = shlex.quote(str(ledger.folder))
    steps = {}
    if any(record.state == "failed" for record in ledger.records.values()):
        steps[f"drtstudy status {folder}"] = "why trials failed"
    if report_is_current(ledger):
        steps[shlex.quote(str(ledger.folder / REPORT_FILE))] = "open it in a browser"
    else:
        steps[f"drtstudy report {folder}"] = "write the report"
    return steps | {f"drtstudy results {folder}": "all tables and notes"}


def print_next(steps: dict[str, str]) -> None:
    console = make_console(stderr=True)
    console.print()
    width = max(map(len, steps))
    for place, (command, purpose) in enumerate(steps.items()):
        console.print("    " if place else "Next", style="bold", end="  ")
        console.print(f"{command:{width}}  # {purpose}", soft_wrap=True)
