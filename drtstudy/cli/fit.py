"""`drtstudy fit`."""

import logging
import shlex
import sys
from pathlib import Path

import typer

from drtstudy.environment import collect_rarely
from drtstudy.errors import InputError
from drtstudy.settings.data import DataOptions
from drtstudy.signals import remember_interrupts
from drtstudy.study.data_options import read_data_options
from drtstudy.workflows.request import Request, ray_address, read_request


def write_fitted(
    data: str,
    given: dict[str, str | None],
    overrides: list[str],
    goal: str | None,
    budget: str | None,
    to: Path,
    out: Path | None,
    in_process: bool,
) -> None:
    remember_interrupts()
    collect_rarely()
    flags = {key: value for key, value in given.items() if value is not None}
    options = vars(read_data_options({"source": data, **flags}, overrides))
    stated = {key: value for key, value in options.items() if value != getattr(DataOptions(), key)}
    address = ray_address(None, in_process)
    request = read_request({"data": stated, "goal": goal}, out, [], [], budget, address)
    try:
        _fit(request, to, out is not None)
    except KeyboardInterrupt:
        print(
            "Interrupted. The same command continues, and `drtstudy export` takes the pick so far.",
            file=sys.stderr,
        )
        raise typer.Exit(130) from None


def _fit(request: Request, to: Path, own_folder: bool) -> None:
    """It imports what is slow only now, once the budget's clock runs."""
    from drtstudy.analysis.view import StudyView
    from drtstudy.cli.console import make_console, messages_shown, print_table
    from drtstudy.cli.init import with_flag_hint
    from drtstudy.cli.models import print_origin
    from drtstudy.cli.progress import ProgressDisplay
    from drtstudy.cli.results import leaderboard_table
    from drtstudy.data.notes import lookalike_notes
    from drtstudy.reporting.labelling import on_new_labels
    from drtstudy.reporting.verdict import on_unlabelled_rows
    from drtstudy.workflows.fit import fit_model

    try:
        with messages_shown(logging.INFO):
            model, ledger = fit_model(request, ProgressDisplay(), own_folder, True, to)
    except InputError as error:
        raise with_flag_hint(error) from None
    console = make_console()
    console.print()
    view = StudyView(ledger)
    print_table(console, leaderboard_table(view))
    console.print("\n`pick` scores the choosing itself, so that is what to expect on new data.")
    alike = lookalike_notes(model.description.classes)
    for paragraph in filter(None, [on_unlabelled_rows(view), *alike]):
        console.print(paragraph)
    console.print(f"For the whole study: drtstudy results {shlex.quote(str(ledger.folder))}")
    if view.header.succession:
        console.print(f"\n{on_new_labels(view)}", style="bold")
    print_origin(model, to)
