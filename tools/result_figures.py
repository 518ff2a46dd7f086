"""The figures in docs/results/, each drawn from a study's results and its table of cells."""

from collections.abc import Callable

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drtstudy import plots
from drtstudy.results import Results

LOSSES = ("test_empirical_loss", "test_generalization_error")


def _training_size(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    plots.training_size(results, figure.add_subplot())


def _against_lambda(ax: Axes, cells: pd.DataFrame, sweep: str, measure: str, look: int) -> Artist:
    """From the table and not by `plots.sweep`, which has no band for the losses in one split."""
    points = cells[cells.sweep == sweep].sort_values("param_lambda")
    y = points[[measure, f"{measure}_ci_low", f"{measure}_ci_high"]].to_numpy(float).T
    x, scale = list(points.param_lambda), 1 if measure in LOSSES else 100
    return plots.style.curve(ax, x, scale * y, plots.style.nth_look(look))


def _lambda_curves(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(9, 2.8)
    shown = zip((*LOSSES, "test_knn_accuracy"), ("R_emp", "R − R_emp", "1-NN (%)"), strict=True)
    for ax, (measure, label) in zip(figure.subplots(1, 3), shown, strict=True):
        _against_lambda(plots.style.prepared(ax, "λ", label), cells, "lambda-curve", measure, 0)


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


def _faces(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(9, 3.6)
    left, right = figure.subplots(1, 2)
    plots.roc(results, left)
    plots.style.prepared(right, "λ", "verification accuracy (%)")
    entries = [
        (_against_lambda(right, cells, name, "test_verification_accuracy", number), name)
        for number, name in enumerate(("balanced", "uniform"))
    ]
    plots.style.legend(right, entries)


def _dimensions(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    names = cells.dataset.unique()
    figure.set_size_inches(3 + 3 * len(names), 3.4)
    for place, name in enumerate(names, 1):
        ax = figure.add_subplot(1, len(names), place)
        plots.dimension(results, ax, dataset=name).set_title(name, loc="left", size=10)
        key = ax.get_legend()
        key.remove()
    labels = [text.get_text() for text in key.get_texts()]
    figure.legend(key.legend_handles, labels, loc="outside right center", frameon=False, fontsize=9)


def _planes(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    """The first data set's test rows, as each method puts them in two dimensions."""
    figure.set_size_inches(9, 5)
    flat = cells[(cells.dataset == cells.dataset.iloc[0]) & (cells.param_dim.astype(str) == "2")]
    for place, (cell, method) in enumerate(flat.method.items(), 1):
        ax = plots.embedding(results, figure.add_subplot(2, 4, place), cell=str(cell), key=False)
        ax.set_xlabel("")
        ax.set_title(method, loc="left", size=10)


def _fronts(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    """The raw pixels lie so far below that they would hide the fronts' shape."""
    figure.set_size_inches(7, 4.6)
    learned = cells[cells.sweep.isna() & (cells.method != "raw")]
    low, high = learned.test_knn_accuracy_ci_low.min(), learned.test_knn_accuracy_ci_high.max()
    plots.trade_off(results, figure.add_subplot()).set_ylim(100 * low - 1, 100 * high + 0.5)


def _fronts_of_tables(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(10, 4.4)
    for ax, name in zip(figure.subplots(1, 2), cells.dataset.unique(), strict=True):
        plots.trade_off(results, ax, dataset=name).set_ylabel(f"{name}: test 1-NN (%)")


def _stress_curves(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(9, 3.8)
    for ax, name in zip(figure.subplots(1, 2), ("noise", "attack"), strict=True):
        plots.stress(results, ax, name=name)


def _trade_off(results: Results, cells: pd.DataFrame, figure: Figure) -> None:
    plots.trade_off(results, figure.add_subplot())


FIGURES: dict[str, dict[str, Callable[[Results, pd.DataFrame, Figure], None]]] = {
    "mnist-table": {"mnist-table": _training_size},
    "mnist-lambda": {"mnist-lambda": _lambda_curves},
    "mnist-robust": {"mnist-robust": _fronts},
    "mnist-stress": {"mnist-stress": _stress_curves},
    "tables-robust": {"tables-robust": _fronts_of_tables},
    "quickstart": {"quickstart": _trade_off},
    "mnist-unlabelled": {"mnist-unlabelled": _trade_off},
    "banking77-unlabelled": {"banking77-unlabelled": _trade_off},
    "moons": {"moons": _moons},
    "lfw": {"lfw": _faces},
    "uci": {"uci": _dimensions, "wine-planes": _planes},
    "usps": {"usps": _dimensions, "usps-planes": _planes},
    "yale": {"yale": _dimensions},
}
