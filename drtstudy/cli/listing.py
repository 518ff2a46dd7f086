"""`drtstudy results`: which table, and in what format."""

import sys
from pathlib import Path

from drtstudy.analysis.view import StudyView
from drtstudy.cli.results import print_comparisons, print_summary, print_trials
from drtstudy.display.formatting import check_choice
from drtstudy.errors import InputError
from drtstudy.ledger.folder import Ledger
from drtstudy.reporting import tables
from drtstudy.reporting.captions import EXPLORATORY, is_declared
from drtstudy.reporting.formats import as_csv, as_json, as_latex, as_markdown
from drtstudy.reporting.frames import comparison_frame, summary_frame, trial_frame
from drtstudy.reporting.labelling import checked_forecasts, needs_in_words
from drtstudy.study.family import checked_family

FOR_PROGRAMS = {"csv": as_csv, "json": as_json}
FOR_DOCUMENTS = {"markdown": as_markdown, "latex": as_latex}
FORMATS = ["table", *FOR_PROGRAMS, *FOR_DOCUMENTS]


def list_results(folder: Path, format: str, measure: str | None, trials: bool) -> None:
    """A row for each cell, or for each trial."""
    if trials and format in FOR_DOCUMENTS:
        raise InputError(f"--trials has no --format {format}. Use table, csv or json.")
    if measure and format in FOR_PROGRAMS:
        raise InputError(f"--measure is for the table; --format {format} has every measure.")
    view = StudyView(Ledger.open(folder), measure)
    check_choice("--measure", measure, view.declared)
    if format in FOR_PROGRAMS:
        sys.stdout.write(FOR_PROGRAMS[format](trial_frame(view) if trials else summary_frame(view)))
    elif trials:
        print_trials(trial_frame(view), view.declared[measure or view.target])
    elif format == "table":
        print_summary(view, measure)
    else:
        each = [_named(view, plan.name) for plan in view.study.datasets]
        sys.stdout.write("\n".join(map(FOR_DOCUMENTS[format], each)))


def list_comparisons(
    folder: Path, format: str, measure: str | None, baseline: str | None, methods: list[str]
) -> None:
    view = StudyView(Ledger.open(folder))
    check_choice("--measure", measure, view.declared)
    labels = [  # a label may itself hold a comma
        label.strip()
        for given in methods
        for label in ([given] if given in view.labels else given.split(","))
    ]
    family = checked_family(view.study, baseline, labels, measure)
    if format == "table":
        print_comparisons(view, family)
        return
    if not is_declared(view, family):
        print(EXPLORATORY, file=sys.stderr)
    found = view.comparisons(family)
    if format in FOR_PROGRAMS:
        sys.stdout.write(FOR_PROGRAMS[format](comparison_frame(view, found)))
    else:
        sys.stdout.write(FOR_DOCUMENTS[format](tables.comparison_table(found)))


def _named(view: StudyView, dataset: str) -> tables.Columns:
    table = tables.results_table(view, dataset)
    name = tables.Column("data set", [dataset] * len(table[0].texts), False)
    return [name, *table] if view.several_datasets else table


def list_forecasts(folder: Path, accuracy: float) -> None:
    view = StudyView(Ledger.open(folder))
    for plan in view.study.datasets:
        for sampling, forecast in checked_forecasts(view, plan.name, accuracy).items():
            where = f"{plan.name}: " * view.several_datasets
            print(where + needs_in_words(view, sampling, forecast, accuracy))
