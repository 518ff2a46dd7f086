"""Results as a table for people, and as CSV or JSON for programs."""

import json
import shlex

import pandas as pd
from rich.console import Console

from drtstudy.analysis.notes import study_notes
from drtstudy.analysis.results import cell_measures
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.standing import Standing, standings
from drtstudy.study.forms import show
from drtstudy.study.objectives import short_name
from drtstudy.terminal.overview import make_table, print_table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def print_summary(console: Console, ledger: Ledger) -> None:
    study, rows = ledger.header.study, ledger.header.data.rows
    found = standings(study, ledger.records)
    tested = study.options.replicates > 0
    title = f"{'Test' if tested else 'Validation'} {study.search.metric} in %"
    console.print(f"{study.options.name}: {title}\n", style="bold")
    _print_cells(console, ledger, [s for s in found if not s.cell.sweep], "chosen settings")
    for sweep in study.sweeps if tested else []:
        console.print(
            f"\nSweep {sweep.label}: {sweep.method} with its other settings frozen\n", style="bold"
        )
        _print_cells(console, ledger, [s for s in found if s.cell.sweep == sweep.label], None)

    if not tested:
        lines = ["No trial has seen the test pool. The best of a search is an optimistic score."]
    else:
        replicates = "the training samples and initial weights of the n replicates"
        lines = [
            f"An interval covers the draw of the {rows['test']:,} test rows and, where n is above "
            f"1, {replicates}. It does not cover the search."
        ]
    if any(standing.budget for standing in found):
        lines.append(f"Settings were chosen with {rows['validation']:,} validation labels.")
    console.print()
    for line in lines + study_notes(ledger.header, found):
        console.print(line)


def _print_cells(
    console: Console, ledger: Ledger, found: list[Standing], settings_title: str | None
) -> None:
    study = ledger.header.study
    tested, name = study.options.replicates > 0, f"test_{study.search.metric}"
    axes = list(dict.fromkeys(axis for standing in found for axis in standing.cell.axes))
    headings = [">per class" if a == "train_per_class" else f">{short_name(a)}" for a in axes]
    scores = [">mean", ">95% interval", ">n"] if tested else [">best", ">trials"]
    table = make_table("method", *headings, *scores, *filter(None, [settings_title]))
    for column in table.columns[1 : 1 + len(axes) + len(scores)]:
        column.no_wrap = True
    sizes = list(dict.fromkeys(s.cell.axes.get("train_per_class") for s in found))
    for standing in sorted(found, key=lambda s: sizes.index(s.cell.axes.get("train_per_class"))):
        cell, measures = standing.cell, cell_measures(ledger, standing)
        row = [cell.method.label, *(show(cell.axes.get(axis, "")) for axis in axes)]
        if not tested:
            best = measures.get("search_best")
            row += [
                standing.state if best is None else f"{100 * best:.1f}",
                str(len(standing.search)),
            ]
        elif name in measures:
            mean, low, high = (100 * measures[name + end] for end in ("", "_ci_low", "_ci_high"))
            complete = sum(record.state == "complete" for record in standing.replicates)
            row += [f"{mean:.1f}", f"{low:.1f} to {high:.1f}", str(complete)]
        else:
            row += ["-", standing.state, "0"]
        if settings_title:
            chosen = standing.chosen or {}
            searched = (f"{short_name(n)}={show(chosen[n])}" for n in cell.searched if n in chosen)
            row.append(" ".join(searched))
        table.add_row(*row)
    print_table(console, table)


def print_trials(console: Console, trials: pd.DataFrame, metric: str) -> None:
    """The columns that fit a screen; CSV and JSON have them all."""
    table = make_table(
        "cell", "phase", ">number", "state", ">seconds", ">val %", ">test %", "settings"
    )
    varying = trials.filter(like="param_").groupby(trials["cell"]).nunique() > 1
    for row in trials.to_dict("records"):
        scores = [row[f"{pool}_{metric}"] for pool in ("val", "test")]
        settings = [
            f"{name.removeprefix('param_')}={show(row[name])}"
            for name in varying
            if varying.at[row["cell"], name] and pd.notna(row[name])
        ]
        table.add_row(
            *(row["cell"], row["phase"], str(row["number"]), row["state"], f"{row['seconds']:.2f}"),
            *("" if pd.isna(score) else f"{100 * score:.1f}" for score in scores),
            " ".join(settings + ([f"({row['cause']})"] if pd.notna(row["cause"]) else [])),
        )
    print_table(console, table)


def print_next_steps(console: Console, ledger: Ledger) -> None:
    folder, uri = shlex.quote(str(ledger.folder)), ledger.header.study.tracking.uri
    steps = {f"drtstudy results {folder} --trials": "every trial; add --format csv for all columns"}
    if any(record.state == "failed" for record in ledger.records.values()):
        steps[f"drtstudy status {folder}"] = "why trials failed"
    steps[uri or f"drtstudy ui {folder}"] = "runs, loss curves and models in MLflow"
    console.print("\nNext:", style="bold")
    for command, purpose in steps.items():
        console.print(f"  {command:{max(map(len, steps))}}  # {purpose}", soft_wrap=True)


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(value: object) -> object:
        risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if risky else value

    text = frame.select_dtypes(exclude="number")
    return frame.assign(**{name: text[name].map(safe) for name in text}).to_csv(index=False)


def as_json(frame: pd.DataFrame) -> str:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.dumps(rows, indent=1, ensure_ascii=False) + "\n"
