"""The methods' scores: side by side, along a grid axis, and as paired differences."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from drtstudy.analysis.view import SIZE, BaseResults, StudyView
from drtstudy.display.formatting import is_number, ordered
from drtstudy.plots import style
from drtstudy.settings.forms import Value, show

MOST_ROWS = 60


def scores(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    size: Value = None,
    measure: str | None = None,
) -> Axes:
    """Plot each method's mean score and its 95% interval, at one training size.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    size : int or "all", optional
        A value of the study's grid of `train_per_class`. By default it is the largest.
    measure : str, optional
        The name of a measure, such as ``"roc_auc"``. By default it is the one in which the study
        compares its methods.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If no method has the measure.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.scores(results, size=5)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['raw', 'drt']
    >>> ax.figure.savefig("scores.png")
    """
    view = results.view
    measure = view.checked(measure)
    cells = view.having(measure, view.leaders_at(dataset, size))
    style.require(cells, style.title(view, measure))
    title = f"{style.title(view, measure)} by method"
    ax = style.prepared(ax, style.measure_label(view, measure), rows=len(cells) + 2, title=title)
    found = style.scores(view, cells, measure)
    methods = [cell.cell.method.label for cell in cells]
    _rows(ax, view, methods, methods, found, [True] * len(cells))
    return ax


def training_size(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    measure: str | None = None,
) -> Axes:
    """Plot each method's score against the training rows per class, with 95% bands.

    Of more than six methods, only the best on validation has a band.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    measure : str, optional
        The name of a measure, such as ``"roc_auc"``. By default it is the one in which the study
        compares its methods.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If fewer than two values of a grid of `train_per_class` have a result.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.training_size(results)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('training labels per class', 'test accuracy (%)')
    """
    return along(results, ax, axis=SIZE, dataset=dataset, measure=measure)


def dimension(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    measure: str | None = None,
) -> Axes:
    """Plot each method's error against the embedding's dimension, at the largest training size.

    An accuracy is shown as its error rate, and any other measure as it is. A method without a grid
    of `dim`, such as `raw`, is a dashed level line.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    measure : str, optional
        The name of a measure, such as ``"roc_auc"``. By default it is the one in which the study
        compares its methods.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If fewer than two values of a grid of `dim` have a result.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.dimension(results)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('dimension', 'test error (%)')
    """
    return along(results, ax, axis="dim", dataset=dataset, measure=measure, error=True)


def along(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    axis: str = SIZE,
    dataset: str | None = None,
    measure: str | None = None,
    error: bool = False,
) -> Axes:
    """Plot each method's score along any setting that the study gives as a grid.

    A method without that grid is a dashed level line. Where a method has several cells at one
    value, the best on validation is shown.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    axis : str, default="train_per_class"
        The setting's full name in a study file, such as ``"dim"`` or ``"training.steps"``. Any but
        the default is drawn at the largest training size.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    measure : str, optional
        The name of a measure, such as ``"roc_auc"``. By default it is the one in which the study
        compares its methods.
    error : bool, default=False
        Whether to show an accuracy as its error rate. It has no effect on other measures.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If fewer than two values of that grid have a result.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.along(results, axis="dim", measure="balanced_accuracy")
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['2', '4']
    """
    view = results.view
    measure = view.checked(measure)
    cells = view.having(measure, view.scored(dataset) if axis == SIZE else view.at_size(dataset))
    values = ordered([cell.cell.axes[axis] for cell in cells if axis in cell.cell.axes])
    style.require(values[1:], f"grid of {axis}")
    error = error and view.declared[measure].share and "accuracy" in style.title(view, measure)
    label = style.measure_label(view, measure)
    label = label.replace("accuracy", "error") if error else label
    what = style.title(view, measure)
    what = what.replace("accuracy", "error") if error else what
    across = style.setting_label(axis)
    ax = style.prepared(ax, across, label, title=f"{what} by {across}")
    banded = style.banded(view, view.leaders(cells))
    at = style.places(ax, values)
    entries = []
    methods = [cell.cell.method.label for cell in view.leaders(cells)]
    words = not any(map(is_number, values))  # which have no order to draw a line through
    for number, method in enumerate(methods):
        own = [cell for cell in cells if cell.cell.method.label == method]
        groups = ([c for c in own if show(c.cell.axes.get(axis)) == value] for value in at)
        points = [view.leaders(group)[0] for group in groups if group]
        look = style.look(view, method)
        y = style.scores(view, points or view.leaders(own), measure)
        y = 100 - y if error else y
        if not points:
            line = ax.axhline(y[0, 0], color=look["color"], linestyle="--", linewidth=1.2)
            entries.append((line, style.plain(method)))
            continue
        aside = words * 0.4 * (number - (len(methods) - 1) / 2) / len(methods)
        x = [at[show(cell.cell.axes[axis])] + aside for cell in points]
        if words:
            look["linestyle"] = "none"
        curve = style.curve(ax, x, y, look, words or method in banded)
        entries.append((curve, style.plain(method)))  # type: ignore[arg-type]
    style.legend(ax, entries)
    return ax


def differences(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    measure: str | None = None,
) -> Axes:
    """Plot each method's test score minus the baseline's, with its 95% interval.

    These are the study's own paired comparisons, which `Results.compare` lists. A marker is filled
    where the difference is significant after correction for their number. Of more than 60
    comparisons, the last 60 are drawn.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    measure : str, optional
        The measure to compare, such as ``"attack/0.25"``. By default it is the study's own.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If the study has no paired comparison, for want of replicates or of a second method.

    Examples
    --------
    >>> from drtstudy import plots
    >>> plots.differences(results).get_xlabel()
    "accuracy minus raw's (points)"
    """
    view = results.view
    name = view.plan(dataset).name
    measure = view.checked(measure)
    found = [c for c in view.comparisons(view.family_in(measure), name) if c.pairs]
    style.require(found, "paired comparison")
    cut = f"the last {MOST_ROWS} of {len(found)} comparisons" if len(found) > MOST_ROWS else ""
    found = found[-MOST_ROWS:]
    baseline = style.plain(view.family.baseline, 16)
    unit = " (points)" if view.declared[measure].share else ""
    what = style.title(view, measure)
    title = f"Difference from {baseline} in {what}"
    what += "\n" if len(what) > 24 else " "
    ax = style.prepared(ax, f"{what}minus {baseline}'s{unit}", cut, len(found) + 2, title)
    ax.axvline(0, color=style.GREY, linewidth=1)
    gaps = style.scaled(view, [c.difference for c in found], measure)
    methods = [c.cell.method.label for c in found]
    points = [", ".join(map(show, c.axes.values())) for c in found]
    names = [f"{m} at {point}" if point else m for m, point in zip(methods, points, strict=True)]
    _rows(ax, view, methods, names, gaps, [c.separated for c in found])
    fills = {"more than chance": style.GREY, "could be chance": "white"}
    drawn = {"more than chance" if c.separated else "could be chance" for c in found}
    marks = [
        (Line2D([], [], linestyle="none", marker="o", color=style.GREY, mfc=fill), meaning)
        for meaning, fill in fills.items()
        if meaning in drawn
    ]
    style.legend(ax, marks, resize=False)
    return ax


def _rows(
    ax: Axes,
    view: StudyView,
    methods: list[str],
    names: list[str],
    x: np.ndarray,
    filled: list[bool],
) -> None:
    for row, (method, (mean, low, high)) in enumerate(zip(methods, x.T, strict=True)):
        look = style.look(view, method)
        ax.plot([low, high], [row, row], color=look["color"], linewidth=1.5)
        ax.plot(mean, row, markerfacecolor=look["color"] if filled[row] else "white", **look)
    ax.set_yticks(range(len(names)), [style.plain(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params("x", nbins=6)
