"""Results as tables for people."""

import shlex
from collections.abc import Iterator

import pandas as pd
from rich.console import Console

from drtstudy.analysis.view import StudyView
from drtstudy.cli.console import make_table, print_table
from drtstudy.display.formatting import number
from drtstudy.ledger.folder import REPORT_FILE, Ledger
from drtstudy.measures.base import Measure
from drtstudy.reporting import captions, tables
from drtstudy.reporting.notes import study_notes
from drtstudy.reporting.verdict import verdict
from drtstudy.reporting.writing import report_is_current
from drtstudy.settings.forms import show
from drtstudy.study.family import Family, family_of
from drtstudy.study.plan import DatasetPlan

WIDEST = 90  # characters


def print_summary(console: Console, ledger: Ledger, measure: str | None = None) -> None:
    view = StudyView(ledger, measure)
    study, main = view.study, view.measure
    for plan in study.datasets:
        name = f"{study.options.name}, {plan.name}" if study.datasets[1:] else study.options.name
        pool, unit = "test" if view.tested else "validation", " in %" * view.declared[main].share
        console.print(f"{name}: {pool} {main}{unit}\n", style="bold")
        _print(console, tables.results_table(view, plan.name))
        for sweep in plan.sweeps if view.tested else []:
            console.print(
                f"\nSweep {sweep.label}: {sweep.method} with its other settings frozen\n",
                style="bold",
            )
            _print(console, tables.sweep_table(view, plan.name, sweep))
        for heading, table in _robustness_tables(view, plan):
            console.print(heading and f"\n{heading}\n", style="bold")
            _print(console, table)
        scopes = (
            captions.chance_line,
            captions.interval_scope,
            captions.labels_used,
            captions.stress_scope,
        )
        console.print(f"\n{' '.join(filter(None, (scope(view, plan) for scope in scopes)))}\n")
    if view.declared[main].is_target and view.comparisons(family := family_of(study, metric=main)):
        console.print(captions.family_scope(view, family))
    if view.label_noise_costs:
        console.print(captions.label_noise_scope(view))
    if explained := captions.other_columns(view):
        console.print(" ".join(explained))
    if measure and not any(view.has(found, measure) for found in view.cells):
        console.print(f"No trial of this study has {measure}.")
    for note in study_notes(view):
        console.print(note)
    if main == view.family.metric:
        console.print("\n" + "\n\n".join(verdict(view)), style="bold")


def _robustness_tables(view: StudyView, plan: DatasetPlan) -> Iterator[tuple[str, tables.Table]]:
    stressed = (view.declared[name] for stress in plan.stresses for name in stress.measures())
    kind = "balanced accuracy" if any(measure.per_class for measure in stressed) else "accuracy"
    heading, group = f"Under stress: {'test' if view.tested else 'validation'} {kind} in %", []
    for place, stress in enumerate(plan.stresses, 1):  # as many side by side as a screen holds
        group.append(stress)
        wider = tables.stress_table(view, plan.name, [*group, *plan.stresses[place : place + 1]])
        if place == len(plan.stresses) or sum(len(c.heading) + 2 for c in wider) > WIDEST:
            if any(view.has(c, m) for c in view.cells for s in group for m in s.measures()):
                yield heading, tables.stress_table(view, plan.name, group)
                heading = ""
            group = []
    if front := tables.front_table(view, plan.name):
        yield "Points of each validation front, on test data", front
    if costs := [found for found in view.label_noise_costs if found.cell.dataset == plan.name]:
        yield "What label noise costs", tables.label_noise_table(costs)


def print_comparisons(console: Console, view: StudyView, family: Family) -> None:
    if found := view.comparisons(family):
        _print(console, tables.comparison_table(found))
        console.print()
    console.print(captions.family_scope(view, family))
    for plan in view.study.datasets if found else []:
        prefix = f"{plan.name}: " if view.study.datasets[1:] else ""
        console.print(prefix + captions.interval_scope(view, plan))
    if any(c.pairs and c.comparable and c.conclusion == "untested" for c in found):
        console.print(f"`untested`: here, a test of {family.metric} needs several splits.")
    for note in study_notes(view) if found else []:
        console.print(note)


def _print(console: Console, columns: tables.Table) -> None:
    table = make_table(*(">" * column.numeric + column.heading for column in columns))
    for row in zip(*(column.texts for column in columns), strict=True):
        table.add_row(*row)
    print_table(console, table)


def print_trials(console: Console, trials: pd.DataFrame, measure: Measure) -> None:
    """The columns that fit a screen; CSV and JSON have them all."""
    table = make_table(
        "cell", ">split", "phase", ">number", "state", ">seconds", ">val", ">test", "settings"
    )
    varying = trials.filter(like="param_").groupby(trials["cell"]).nunique() > 1
    for row in trials.to_dict("records"):
        settings = [
            f"{name.removeprefix('param_')}={show(row[name])}"
            for name in varying
            if varying.at[row["cell"], name] and pd.notna(row[name])
        ]
        state = (
            f"pruned at {row['pruned_at_step']:.0f}" if row["state"] == "pruned" else row["state"]
        )
        table.add_row(
            *(str(row[name]) for name in ("cell", "split", "phase", "number")),
            "chosen" if row["chosen"] else state,
            f"{row['seconds']:.2f}",
            *(number(measure, row[f"{pool}_{measure.name}"]) for pool in ("val", "test")),
            " ".join(settings + ([f"({row['cause']})"] if pd.notna(row["cause"]) else [])),
        )
    print_table(console, table)
    if (trials["state"] == "pruned").any():
        console.print("\nA pruned trial's `val` is its score at that step, not at the end.")


def print_next_steps(console: Console, ledger: Ledger) -> None:
    folder, uri = shlex.quote(str(ledger.folder)), ledger.header.study.tracking.uri
    report = ledger.folder / REPORT_FILE
    steps = {f"drtstudy report {folder}": "writes the report"}
    if report_is_current(ledger):
        steps = {shlex.quote(str(report)): "the report; open it in a browser"}
    steps |= {
        f"drtstudy results {folder} --compare": "paired differences",
        f"drtstudy results {folder} --trials": "every trial",
        f"drtstudy results {folder} --format csv": "every measure",
        f"drtstudy export {folder} --to model": "the model that validation picks",
    }
    if any(record.state == "failed" for record in ledger.records.values()):
        steps[f"drtstudy status {folder}"] = "why trials failed"
    steps[uri or f"drtstudy ui {folder}"] = "curves and models"
    console.print("\nNext:", style="bold")
    for command, purpose in steps.items():
        console.print(f"  {command:{max(map(len, steps))}}  # {purpose}", soft_wrap=True)
