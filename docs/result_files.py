"""Boils a study's folder down to the few small files that docs/results/ keeps of it."""

import json
import platform
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import drtstudy
from drtstudy import plots
from drtstudy.analysis.results import Results
from drtstudy.reporting.figures import Wanted, drawing

FOLDER = Path(__file__).with_name("results")
LOSSES = ("test_empirical_loss", "test_generalization_error")
_KEPT = (
    r"^(dataset|method|cell|sweep|train_per_class|splits|replicates|failed|param_.*"
    r"|(val|test)_(knn|head|perturbed|verification)_accuracy.*|test_(roc_auc.*|isometry_distortion)"
    r"|test_(empirical_loss|generalization_error).*)$"
)


def collect(folder: Path) -> None:
    """Run it on the machine that ran the study, whose processor it records."""
    results = drtstudy.load(folder)
    if not results.complete:
        raise SystemExit(f"{folder} is not finished.")
    name = results.view.study.options.name
    FOLDER.mkdir(exist_ok=True)
    cells = results.summary().filter(regex=_KEPT).set_index("cell")
    cells = cells.combine_first(_over_replicates(results)).reindex(cells.index)
    cells.to_csv(FOLDER / f"{name}.csv", float_format="%.5g")
    if len(compared := results.compare()):
        compared.to_csv(FOLDER / f"{name}-compared.csv", index=False, float_format="%.5g")
    (FOLDER / f"{name}.json").write_text(json.dumps(_about(results), indent=1) + "\n")
    with drawing():
        for figure, draw in FIGURES.get(name, {}).items():
            drawn = Wanted("", figure, "", partial(draw, results, cells)).render({"png"})
            (FOLDER / f"{figure}.png").write_bytes(drawn["png"])


def _over_replicates(results: Results) -> pd.DataFrame:
    """In one split the paper's two losses have no interval. These hold the test rows fixed."""
    losses = results.trials.groupby("cell")[[n for n in LOSSES if n in results.trials]]
    mean, half = losses.mean(), losses.sem() * stats.t.ppf(0.975, losses.count() - 1)
    return (mean - half).add_suffix("_ci_low").join((mean + half).add_suffix("_ci_high"))


def _about(results: Results) -> dict[str, object]:
    records = sorted(results.view.ledger.records.values(), key=lambda record: record.started)
    busy = until = 0.0  # the time in which any trial ran, so that a pause does not count
    for record in records:
        end = record.started + record.seconds
        busy, until = busy + max(0, end - max(until, record.started)), max(until, end)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return {
        "trials": len(records),
        "minutes": round(busy / 60, 1),
        "processor": named[1] if named else platform.machine(),
        "changes_after_test": results.view.header.changes_after_test,
    }


def _training_size(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    plots.training_size(results, figure.add_subplot())


def _lambda_curves(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(9, 2.8)
    curve = cells[cells.sweep == "lambda-curve"].sort_values("param_lambda")
    shown = zip(
        (*LOSSES, "test_knn_accuracy"), ("R_emp", "R − R_emp", "1-NN (%)"), (1, 1, 100), strict=True
    )
    for ax, (measure, label, scale) in zip(figure.subplots(1, 3), shown, strict=True):
        y = scale * curve[[measure, f"{measure}_ci_low", f"{measure}_ci_high"]].to_numpy(float).T
        plots.style.prepared(ax, "λ", label)
        plots.style.curve(ax, list(curve.param_lambda), y, plots.style.nth_look(0))


def _moons(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(9, 5)
    curve = cells[cells.sweep == "lambda-curve"]
    for column, (cell, lam) in zip(
        figure.subplots(2, len(curve)).T, curve.param_lambda.items(), strict=True
    ):
        for ax, pool in zip(column, ("train", "test"), strict=True):
            plots.embedding(results, ax, cell=cell, pool=pool, key=False)
            ax.set_xlabel("")
            ax.set_title(f"λ = {lam:g}, {pool}", loc="left", size=10)


FIGURES: dict[str, dict[str, Callable[[Results, pd.DataFrame, Figure], None]]] = {
    "mnist-table": {"mnist-table": _training_size},
    "mnist-lambda": {"mnist-lambda": _lambda_curves},
    "moons": {"moons": _moons},
}
