"""Results as tables for people."""

import shlex

import pandas as pd
from rich.console import Console

from drtstudy.analysis.notes import study_notes
from drtstudy.analysis.summary import cell_measures
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.standing import CellStanding, by_cell, standings
from drtstudy.study.catalogue import short_name, short_names
from drtstudy.study.forms import Values, show
from drtstudy.study.measures import MEASURES
from drtstudy.study.plan import DatasetPlan
from drtstudy.terminal.console import make_table, print_table

_HEADINGS = {
    "train_per_class": "per class",
    "perturbed_accuracy": "noisy",
    "generalization_gap": "gap",
    "isometry_distortion": "distortion",
    "empirical_loss": "R_emp",
    "generalization_error": "R − R_emp",
}


def print_summary(console: Console, ledger: Ledger, measure: str | None = None) -> None:
    study = ledger.header.study
    cells, tested = (
        by_cell(ledger.header, standings(ledger.header, ledger.records)),
        study.options.replicates > 0,
    )
    main = measure or study.search.metric[0]
    # The other side of the trade-off: what the search also aimed at, or the measure's own pair.
    usual = "generalization_gap" if MEASURES[main].on_pairs else "perturbed_accuracy"
    others: list[str] = [*study.search.metric[1:]] or [usual]
    beside = [name for name in others if name != main]
    for plan in study.datasets:
        own = [found for found in cells if found.cell.dataset == plan.name]
        name = f"{study.options.name}, {plan.name}" if study.datasets[1:] else study.options.name
        unit = " in %" if MEASURES[main].share else ""
        console.print(f"{name}: {'test' if tested else 'validation'} {main}{unit}\n", style="bold")
        _print_cells(console, ledger, [c for c in own if not c.cell.sweep], [main, *beside])
        for sweep in plan.sweeps if tested else []:
            console.print(
                f"\nSweep {sweep.label}: {sweep.method} with its other settings frozen\n",
                style="bold",
            )
            # The paper's losses are in units of t, so they stand only where the points share t.
            same_t = sweep.space.keys() <= {
                "lambda",
                "kappa",
                "gamma",
                "gamma_quantile",
                "neighbourhood",
            }
            paper = ["empirical_loss", "generalization_error"] if same_t else []
            _print_cells(
                console,
                ledger,
                [c for c in own if c.cell.sweep == sweep.label],
                [main, *beside, *paper],
            )
        console.print(f"\n{_explanation(ledger, plan, own)}\n")
    if tested and "perturbed_accuracy" in beside:
        console.print("`noisy` is k-NN accuracy when the test inputs get noise.")
    if "generalization_gap" in beside:
        console.print("`gap` is the ROC AUC on training pairs minus that on held-out pairs.")
    if measure and not any(f"val_{measure}" in r.measures for c in cells for r in c.records):
        console.print(f"No trial of this study has {measure}.")
    for note in study_notes(ledger.header, cells):
        console.print(note)


def _explanation(ledger: Ledger, plan: DatasetPlan, cells: list[CellStanding]) -> str:
    pools, replicates = ledger.header.data[plan.name].pools, ledger.header.study.options.replicates
    if replicates == 0:
        unseen = "" if ledger.has_test_scores else "No trial has seen the test pool. "
        text = f"{unseen}The best of a search is an optimistic score."
    elif pools[1:]:
        text = (
            f"An interval varies over the {len(pools)} splits, each with its own search, "
            "and allows for their overlap."
        )
    else:
        drawn = "classes" if plan.data.by_class else "groups" if plan.data.group else "rows"
        sampled = any(found.cell.fixed.get("train_per_class") != "all" for found in cells)
        runs = f" and the replicates' {'training samples and ' if sampled else ''}initial weights"
        text = (
            f"An interval varies over the draw of the test {drawn} ({pools[0]['test']:,} rows)"
            f"{runs if replicates > 1 else ''}, but not over the search."
        )
    if not any(standing.budget for found in cells for standing in found.splits):
        return text
    if plan.protocol.validation == "cv":
        return f"{text} Settings were chosen on folds of the training sample."
    return f"{text} Settings were chosen with {pools[0]['validation']:,} validation labels."


def _print_cells(
    console: Console, ledger: Ledger, cells: list[CellStanding], names: list[str]
) -> None:
    tested = ledger.header.study.options.replicates > 0
    pool = "test" if tested else "val"
    sizes = list(dict.fromkeys(found.cell.axes.get("train_per_class") for found in cells))
    cells = sorted(cells, key=lambda found: sizes.index(found.cell.axes.get("train_per_class")))
    axes = list(dict.fromkeys(axis for found in cells for axis in found.cell.axes))
    measured = [cell_measures(ledger, found.splits) for found in cells]
    main, *beside = names
    beside = [
        n for n in dict.fromkeys(beside) if n != main and any(f"{pool}_{n}" in m for m in measured)
    ]
    settings = any(found.cell.searched and not found.cell.sweep for found in cells)

    table = make_table(
        "method",
        *(f">{_HEADINGS.get(axis, short_name(axis))}" for axis in axes),
        *([">mean", ">95% interval", ">n"] if tested else [">best", ">trials"]),
        *(f">{_HEADINGS.get(name, name)}" for name in beside),
        *(["chosen settings"] if settings else []),
    )
    for found, measures in zip(cells, measured, strict=True):
        mean, low, high = (
            _number(main, measures.get(f"{pool}_{main}{end}"))
            for end in ("", "_ci_low", "_ci_high")
        )
        count = sum(len(s.complete_replicates if tested else s.search) for s in found.splits)
        absent = "" if found.state == "done" else found.state
        table.add_row(
            found.cell.method.label,
            *(show(found.cell.axes.get(axis, "")) for axis in axes),
            mean or absent or "-",
            *([f"{low} to {high}" if low else "needs splits" if mean else ""] if tested else []),
            str(count),
            *(_number(name, measures.get(f"{pool}_{name}")) for name in beside),
            *([_chosen(found)] if settings else []),
        )
    print_table(console, table)


def _chosen(found: CellStanding) -> str:
    """Where splits chose differently: the range of a number, or each word."""
    chosen: list[Values] = [standing.chosen for standing in found.splits if standing.chosen]
    parts = []
    for name, short in short_names(found.cell.searched).items():
        values = [settings[name] for settings in chosen if name in settings]
        numbers = sorted(
            {v for v in values if isinstance(v, int | float) and not isinstance(v, bool)}
        )
        if len(numbers) > 1:
            parts.append(f"{short}={show(numbers[0])}..{show(numbers[-1])}")
        elif values:
            parts.append(f"{short}={'|'.join(dict.fromkeys(map(show, values)))}")
    return " ".join(parts)


def _number(measure: str, value: float | None) -> str:
    if value is None or pd.isna(value):
        return ""
    return f"{100 * value:.1f}" if MEASURES[measure].share else f"{round(value, 6) + 0:.3g}"


def print_trials(console: Console, trials: pd.DataFrame, measure: str) -> None:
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
        table.add_row(
            *(str(row[name]) for name in ("cell", "split", "phase", "number")),
            "chosen" if row["chosen"] else row["state"],
            f"{row['seconds']:.2f}",
            *(_number(measure, row[f"{pool}_{measure}"]) for pool in ("val", "test")),
            " ".join(settings + ([f"({row['cause']})"] if pd.notna(row["cause"]) else [])),
        )
    print_table(console, table)


def print_next_steps(console: Console, ledger: Ledger) -> None:
    folder, uri = shlex.quote(str(ledger.folder)), ledger.header.study.tracking.uri
    steps = {
        f"drtstudy results {folder} --trials": "every trial",
        f"drtstudy results {folder} --format csv": "every measure",
    }
    if any(record.state == "failed" for record in ledger.records.values()):
        steps[f"drtstudy status {folder}"] = "why trials failed"
    steps[uri or f"drtstudy ui {folder}"] = "curves and models"
    console.print("\nNext:", style="bold")
    for command, purpose in steps.items():
        console.print(f"  {command:{max(map(len, steps))}}  # {purpose}", soft_wrap=True)
