"""Results as tables for people."""

from collections.abc import Iterator

import pandas as pd

from drtstudy.analysis.view import StudyView
from drtstudy.cli.console import make_console, make_table, print_columns, print_table
from drtstudy.display.formatting import number, pool_name
from drtstudy.measures.base import Measure
from drtstudy.reporting import captions, tables
from drtstudy.reporting.notes import study_notes
from drtstudy.reporting.verdict import verdict
from drtstudy.settings.forms import show
from drtstudy.study.family import Family
from drtstudy.study.plan import DatasetPlan

WIDEST = 90  # characters


def print_summary(view: StudyView, asked: str | None = None) -> None:
    """`asked` is the view's measure, if the user named it."""
    console = make_console()
    main = view.declared[view.measure]
    for plan in view.study.datasets:
        name = view.study.options.name + f", {plan.name}" * view.several_datasets
        console.print(
            f"{name}: {pool_name(view)} {main.name}{' in %' * main.share}\n", style="bold"
        )
        print_columns(console, tables.results_table(view, plan.name))
        for heading, table in _further_tables(view, plan):
            console.print(heading and f"\n{heading}\n", style="bold")
            print_columns(console, table)
        sentences = [*captions.reading(view, plan), captions.stress_scope(view, plan)]
        console.print(f"\n{' '.join(filter(None, sentences))}\n")
    family = view.family_in(main.name)
    if main.is_target and view.comparisons(family):
        console.print(captions.family_scope(view, family))
    if view.label_noise_costs():
        console.print(captions.label_noise_scope(view))
    explained = list(
        filter(None, [*captions.other_columns(view), captions.differing_choices(view)])
    )
    if explained:
        console.print(" ".join(explained))
    if asked and not view.having(asked, view.cells):
        console.print(f"No trial of this study has {asked}.")
    for note in study_notes(view):
        console.print(note)
    if family == view.family:
        console.print("\n" + "\n\n".join(verdict(view)), style="bold")


def _further_tables(view: StudyView, plan: DatasetPlan) -> Iterator[tuple[str, tables.Columns]]:
    for sweep in plan.sweeps if view.tested else []:
        heading = f"Sweep {sweep.label}: {sweep.method} with its other settings frozen"
        yield heading, tables.sweep_table(view, plan.name, sweep)
    balanced = any(stress.balanced for stress in plan.stresses)
    heading = f"Under stress: {pool_name(view)} {'balanced ' * balanced}accuracy in %"
    group = []
    for place, stress in enumerate(plan.stresses, 1):  # as many side by side as a screen holds
        group.append(stress)
        wider = tables.stress_table(view, plan.name, [*group, *plan.stresses[place : place + 1]])
        if place == len(plan.stresses) or sum(len(c.heading) + 2 for c in wider) > WIDEST:
            if any(view.having(name, view.cells) for each in group for name in each.measures()):
                yield heading, tables.stress_table(view, plan.name, group)
                heading = ""
            group = []
    front = tables.front_table(view, plan.name)
    if front:
        yield "Points of each validation front, on test data", front
    costs = view.label_noise_costs(plan.name)
    if costs:
        yield "What label noise costs", tables.label_noise_table(costs)


def print_comparisons(view: StudyView, family: Family) -> None:
    console = make_console()
    found = view.comparisons(family)
    if not found:
        console.print(captions.family_scope(view, family))
        return
    print_columns(console, tables.comparison_table(found))
    console.print(f"\n{captions.family_scope(view, family)}")
    for plan in view.study.datasets:
        console.print(
            f"{plan.name}: " * view.several_datasets + captions.interval_scope(view, plan)
        )
    if any(c.pairs and c.comparable and c.conclusion == "untested" for c in found):
        console.print(f"`untested`: here, a test of {family.metric} needs several splits.")
    for note in study_notes(view):
        console.print(note)


def print_trials(trials: pd.DataFrame, measure: Measure) -> None:
    """The columns that fit a screen; CSV and JSON have them all."""
    console = make_console()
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
