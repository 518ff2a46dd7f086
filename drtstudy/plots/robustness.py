"""What accuracy costs in robustness: across the methods, and along a sweep."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from drtstudy.analysis.formatting import title
from drtstudy.analysis.results import Results
from drtstudy.analysis.view import StudyView, shares_thresholds, swept
from drtstudy.errors import InputError
from drtstudy.ledger.status import CellStatus
from drtstudy.measures import MEASURES
from drtstudy.messages import did_you_mean
from drtstudy.plots import style
from drtstudy.settings.forms import Value, show
from drtstudy.study.plan import Sweep

COSTS = {
    "noise": "perturbed_accuracy",
    "gap": "generalization_gap",
    "distortion": "isometry_distortion",
}
_DASHES = ("-", "--", ":", "-.")


def trade_off(
    results: Results,
    ax: Axes | None = None,
    *,
    cost: str = "noise",
    dataset: str | None = None,
    size: Value = None,
) -> Axes:
    """Plot each cell's score against a measure of its lack of robustness.

    Dashed steps join the Pareto front: the cells that no other equals in both and beats in one.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    cost : {"noise", "gap", "distortion"}, default="noise"
        What the x axis shows. `noise` is the nearest-neighbour accuracy that is lost when inputs
        are moved at random. `gap` is the ROC AUC of training pairs minus that of held-out pairs.
        `distortion` is how much the embedding changes the distances between nearby rows of one
        class, apart from their overall scale.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    size : int or "all", optional
        A value of the study's grid of `train_per_class`. By default it is the largest.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If fewer than two cells have both measures.

    Examples
    --------
    >>> from drtstudy import plots
    >>> plots.trade_off(results, cost="noise").get_xlabel()
    'k-NN accuracy lost under noise (points)'
    """
    view = results.view
    if cost not in COSTS:
        raise InputError(f"cost cannot be {cost}. {did_you_mean(cost, COSTS)}")
    measure, other = view.measure, COSTS[cost]
    cells = [c for c in view.at_size(dataset, size) if view.has(c, measure) and view.has(c, other)]
    style.require(cells[1:], f"two cells with {title(other)}")
    x = np.array([view.score(cell, other).mean for cell in cells])
    if cost == "noise":
        x = 100 * (np.array([view.score(cell, "knn_accuracy").mean for cell in cells]) - x)
    y = style.scaled([view.score(cell, measure) for cell in cells], measure)
    label = "k-NN accuracy lost under noise (points)" if cost == "noise" else title(other)
    ax = style.prepared(ax, label, style.measure_label(measure, view.pool))
    front, entries = pareto(x, MEASURES[measure].sign * y[0]), []
    steps = ax.step(x[front], y[0, front], "--", where="post", color=style.GREY, linewidth=1)[0]
    ax.scatter(x[front], y[0, front], 150, facecolors="none", edgecolors=style.GREY)
    for method in (leader.cell.method.label for leader in view.leaders(cells)):
        own = np.array([cell.cell.method.label == method for cell in cells])
        look = style.look(view, method) | {"linestyle": "none"}
        entries.append((style.curve(ax, list(x[own]), y[:, own], look), style.plain(method)))
    ax.margins(0.08)
    ax.locator_params("x", nbins=6)
    style.legend(ax, [*entries, (steps, "front")])
    return ax


def pareto(cost: np.ndarray, gain: np.ndarray) -> list[int]:
    """The points that no other equals in both and beats in one, by rising cost."""
    front: list[int] = []
    cost, gain = cost.round(9), gain.round(9)  # equal means may differ in their last bit
    for i in np.lexsort((-gain, cost)):
        twin = front and (cost[i], gain[i]) == (cost[front[-1]], gain[front[-1]])
        if not front or twin or gain[i] > gain[front[-1]]:
            front.append(int(i))
    return front


def sweep(
    results: Results,
    ax: Axes | None = None,
    *,
    name: str | None = None,
    measure: str | None = None,
    source: str | None = None,
    dataset: str | None = None,
) -> Axes:
    """Plot a test measure along a sweep, which varies some settings and keeps the others.

    The first setting that the sweep varies is the x axis, and each value of any others has a line.
    Where the measure has no interval, the single replicates are drawn as dots.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    name : str, optional
        The sweep's name in the study. By default it is the first that can show the measure.
    measure : str, optional
        The name of a measure, such as ``"roc_auc"``. By default it is the one in which the study
        compares its methods.
    source : str, optional
        The cell whose chosen settings the sweep started from, which also settles the data set. By
        default it is the swept method's best cell at the largest training size.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If there is no such sweep. Also for `empirical_loss`, `expected_loss` and
        `generalization_error` along a sweep that changes the loss's thresholds, since the
        thresholds set the unit of these three.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.sweep(results, name="balance", source="drt dim=2 train_per_class=5")
    >>> ax.get_xlabel(), [label.get_text() for label in ax.get_xticklabels()]
    ('λ', ['0.5', '1'])
    """
    view = results.view
    measure = view.checked(measure)
    plan, axis, lines = _lines(view, dataset, name, source, measure)
    ax = style.prepared(ax, style.setting_label(axis), style.measure_label(measure, "test"))
    values = style.ordered([cell.cell.axes[axis] for line in lines.values() for cell in line])
    at, entries = style.places(ax, values), []
    for number, (label, line) in enumerate(lines.items()):
        y = style.scaled([view.score(cell, measure) for cell in line], measure)
        x, look = [at[show(cell.cell.axes[axis])] for cell in line], _look(view, plan, number)
        look |= {} if any(map(style.is_number, values)) else {"linestyle": "none"}
        entries.append((style.curve(ax, x, y, look), label))
        if np.isnan(y[1]).all():  # without intervals, the replicates show the spread
            for place, cell in zip(x, line, strict=True):
                each = [r.measures.get(f"test_{measure}", np.nan) for r in cell.records]
                dots = style.scale(measure) * np.array(each)
                ax.plot([place] * len(each), dots, ".", color=look["color"], alpha=0.25)
    style.legend(ax, entries)
    return ax


def sweep_losses(
    results: Results,
    ax: Axes | None = None,
    *,
    name: str | None = None,
    source: str | None = None,
    dataset: str | None = None,
) -> Axes:
    """Plot the DRT paper's trade-off between fit and generalisation, along a sweep.

    The x axis is R_emp, the hinge loss on training pairs. The y axis is R − R_emp, by which the
    same loss is larger on test pairs. Both depend on the hinge's thresholds, so the sweep may vary
    only `lambda` and the settings of the neighbourhood, which leave the thresholds as they are.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    name : str, optional
        The sweep's name in the study. By default it is the first that keeps the thresholds.
    source : str, optional
        The cell whose chosen settings the sweep started from, which also settles the data set. By
        default it is the swept method's best cell at the largest training size.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If there is no such sweep.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.sweep_losses(results)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('R_emp', 'R − R_emp')
    """
    view, measures = results.view, ("empirical_loss", "generalization_error")
    plan, axis, lines = _lines(view, dataset, name, source, measures[0])
    ax = style.prepared(ax, title(measures[0]), title(measures[1]))
    entries: list[tuple[Artist, str]] = []
    for number, (label, line) in enumerate(lines.items()):
        x, y = ([view.score(cell, measure).mean for cell in line] for measure in measures)
        entries.append((ax.plot(x, y, markersize=5, **_look(view, plan, number))[0], label))
        for place, cell in enumerate(line if number == 0 else []):
            text = f"{style.setting_label(axis)} = {style.plain(cell.cell.axes[axis])}"
            aside = (6, -11 if place % 2 == 0 else 5)  # in turn, as neighbours may lie close
            ax.annotate(text, (x[place], y[place]), aside, textcoords="offset points", size=9)
    ax.margins(0.15)
    style.legend(ax, entries)
    return ax


def _look(view: StudyView, plan: Sweep, number: int) -> dict[str, Any]:
    own = style.look(view, plan.method) | {"linestyle": _DASHES[number % len(_DASHES)]}
    return own | ({"marker": style.nth_look(-number)["marker"]} if number else {})


def _lines(
    view: StudyView, dataset: str | None, name: str | None, source: str | None, measure: str
) -> tuple[Sweep, str, dict[str, list[CellStatus]]]:
    """The sweep, its first axis, and its points along that for each value of the other axes."""
    dataset = view.named(source).cell.dataset if source else dataset
    plans = [s for s in view.plan(dataset).sweeps if swept(s) and name in (None, s.label)]
    if MEASURES[measure].in_units_of_t:
        plans = [plan for plan in plans if shares_thresholds(plan)]
        style.require(plans, f"sweep that keeps the thresholds, and so no {title(measure)},")
    style.require(plans, f"sweep {name}" if name else "sweep")
    plan, (axis, *others) = plans[0], swept(plans[0])
    sources = [view.named(source)] if source else view.leaders(view.at_size(dataset))
    wanted, lines = {cell.cell.id for cell in sources}, defaultdict(list)
    for found in view.cells_of(dataset, plan.label):
        cell = found.cell
        if (
            cell.source
            and cell.source.id in wanted
            and axis in cell.axes
            and view.has(found, measure)
        ):
            parts = [
                f"{style.setting_label(other)} = {style.plain(cell.axes[other])}"
                for other in others
                if other in cell.axes
            ]
            lines[", ".join(parts) or style.plain(plan.method)].append(found)
    style.require(lines, f"{title(measure)} along the sweep {plan.label}")
    order = style.ordered([found.cell.axes[axis] for line in lines.values() for found in line])
    for line in lines.values():
        line.sort(key=lambda found: order.index(found.cell.axes[axis]))
    return plan, axis, lines
