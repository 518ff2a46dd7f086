"""`drtstudy fit`."""

import logging
import sys
from pathlib import Path

import typer

from drtstudy.environment import collect_rarely
from drtstudy.errors import InputError
from drtstudy.settings.data import DataOptions
from drtstudy.signals import remember_interrupts
from drtstudy.study.data_options import read_data_options
from drtstudy.workflows.request import Request, ray_address, read_request

MOST_ROWS = 0.75  # of a refit's. A model of fewer has a score that may be far lower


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
    from drtstudy.analysis.picks import pick
    from drtstudy.analysis.view import StudyView
    from drtstudy.cli.console import messages_shown
    from drtstudy.cli.ending import print_answer, print_next, steps_to_read_on
    from drtstudy.cli.init import with_flag_hint
    from drtstudy.cli.models import origin_lines, strangers_line, use_of
    from drtstudy.cli.progress import ProgressDisplay
    from drtstudy.workflows.fit import fit_model

    try:
        with messages_shown(logging.INFO):
            model, ledger = fit_model(request, ProgressDisplay(), own_folder, True, to)
    except InputError as error:
        raise with_flag_hint(error) from None
    print(file=sys.stderr)
    view = StudyView(ledger)
    about = origin_lines(model)
    picked = pick(view, None)
    if model.description.origin["cell"] != picked.cell.name:
        about.insert(0, "Choosing again on all rows prefers another method.")
    scored = [r.facts["train_rows"] for own in picked.splits for r in own.complete_replicates]
    if scored and model.gallery and max(scored) < MOST_ROWS * len(model.training_rows):
        about.append(f"The scored models had only {max(scored):,.0f} labels, so it may do better.")
    if ledger.header.study.identifies and model.gallery:
        about.append(strangers_line(model))
    print_answer(view, about)
    print_next({use_of(model, to): "use the model"} | steps_to_read_on(view))
