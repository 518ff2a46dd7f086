"""A measure along a sweep, which varies some settings and keeps the others."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from drtstudy.analysis.view import PAPER_LOSSES, BaseResults, StudyView, shares_thresholds, swept
from drtstudy.display.formatting import is_number, ordered
from drtstudy.ledger.status import CellStatus
from drtstudy.plots import style
from drtstudy.settings.forms import show
from drtstudy.study.plan import Sweep

_DASHES = ("-", "--", ":", "-.")


def sweep(
    results: BaseResults,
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
    across = style.setting_label(axis)
    title = f"{style.title(view, measure)} of {style.plain(plan.method)} as {across} varies"
    ax = style.prepared(ax, across, style.measure_label(view, measure, "test"), title=title)
    values = ordered([cell.cell.axes[axis] for line in lines.values() for cell in line])
    at = style.places(ax, values)
    entries = []
    for number, (label, line) in enumerate(lines.items()):
        y = style.scores(view, line, measure)
        x = [at[show(cell.cell.axes[axis])] for cell in line]
        look = _look(view, plan, number)
        if not any(map(is_number, values)):
            look["linestyle"] = "none"
        entries.append((style.curve(ax, x, y, look), label))
        if np.isnan(y[1]).all():  # without intervals, the replicates show the spread
            for place, cell in zip(x, line, strict=True):
                each = [r.measures.get(f"test_{measure}", np.nan) for r in cell.records]
                dots = style.scale(view, measure) * np.array(each)
                ax.plot([place] * len(each), dots, ".", color=look["color"], alpha=0.25)
    style.legend(ax, entries)
    return ax


def sweep_losses(
    results: BaseResults,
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
    view = results.view
    across, up = PAPER_LOSSES
    plan, axis, lines = _lines(view, dataset, name, source, across)
    title = f"Fit against generalisation as {style.setting_label(axis)} varies"
    ax = style.prepared(ax, style.title(view, across), style.title(view, up), title=title)
    entries = []
    for number, (label, line) in enumerate(lines.items()):
        x, y = (style.scores(view, line, measure)[0] for measure in PAPER_LOSSES)
        entries.append((ax.plot(x, y, markersize=5, **_look(view, plan, number))[0], label))
        for place, cell in enumerate(line if number == 0 else []):
            text = style.point_label(cell.cell, axis)
            aside = (6, -11 if place % 2 == 0 else 5)  # in turn, as neighbours may lie close
            ax.annotate(text, (x[place], y[place]), aside, textcoords="offset points", size=9)
    ax.margins(0.15)
    style.legend(ax, entries)
    return ax


def _look(view: StudyView, plan: Sweep, number: int) -> dict[str, Any]:
    own = style.look(view, plan.method) | {"linestyle": _DASHES[number % len(_DASHES)]}
    if number:
        own["marker"] = style.nth_look(-number)["marker"]
    return own


def _lines(
    view: StudyView, dataset: str | None, name: str | None, source: str | None, measure: str
) -> tuple[Sweep, str, dict[str, list[CellStatus]]]:
    """The sweep, its first axis, and its points along that for each value of the other axes."""
    dataset = view.named(source).cell.dataset if source else dataset
    plans = [s for s in view.plan(dataset).sweeps if swept(s) and name in (None, s.label)]
    if view.declared[measure].in_units_of_t:
        plans = [plan for plan in plans if shares_thresholds(plan)]
        style.require(
            plans, f"sweep that keeps the thresholds, and so no {style.title(view, measure)},"
        )
    style.require(plans, f"sweep {name}" if name else "sweep")
    plan = plans[0]
    sources = [view.named(source)] if source else view.leaders_at(dataset)
    lines = sweep_lines(plan, view.having(measure, view.sweep_points(dataset, plan, sources)))
    style.require(lines, f"{style.title(view, measure)} along the sweep {plan.label}")
    return plan, swept(plan)[0], {k or style.plain(plan.method): v for k, v in lines.items()}


def sweep_lines(plan: Sweep, points: list[CellStatus]) -> dict[str, list[CellStatus]]:
    """The points along its first axis, under words for each value of its other axes."""
    axis, *others = swept(plan)
    points = [found for found in points if axis in found.cell.axes]
    lines = defaultdict(list)
    for found in points:
        parts = [style.point_label(found.cell, name) for name in others if name in found.cell.axes]
        lines[", ".join(parts)].append(found)
    order = ordered([found.cell.axes[axis] for found in points])
    for line in lines.values():
        line.sort(key=lambda found: order.index(found.cell.axes[axis]))
    return lines
