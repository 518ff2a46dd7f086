"""What more labels buy, and which classes the pick takes for which."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from drtstudy.analysis.forecast import curves, forecasts
from drtstudy.analysis.mistakes import confusions
from drtstudy.analysis.picks import has_pick, pick
from drtstudy.analysis.view import BaseResults
from drtstudy.messages import natural_order
from drtstudy.plots import style

MOST_CLASSES = 15
DRAWN_AHEAD = 4  # times the labels
_SAMPLINGS = ["per_class", "random", "coverage"]


def labels(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    measure: str | None = None,
) -> Axes:
    """Plot the pick's test score against the number of labels, for each way of `sampling` them.

    Validation picks the method at each point. From three sizes on, a dotted line continues the
    accuracy as `Results.forecast` does, within a band for its range.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    measure : str, optional
        Such as ``"attack/0.25"``. By default it is the one that the study compares.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If fewer than two values of a grid of `train_per_class` have a test score.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.labels(results)
    >>> ax.get_xlabel(), ax.lines[0].get_xdata().tolist()
    ('labels in all', [15.0, 30.0])
    """
    view = results.view
    measure = view.checked(measure)
    found = {
        sampling: [point for point in points if view.has(point.cell, measure)]
        for sampling, points in curves(view, dataset).items()
    }
    style.require(any(points[1:] for points in found.values()), "grid of training sizes")
    ahead = forecasts(view, dataset) if measure == view.accuracy else {}
    title = f"The pick's {style.title(view, measure)} by the number of labels"
    ax = style.prepared(ax, "labels in all", style.measure_label(view, measure), title=title)
    entries = []
    for sampling, points in (entry for entry in found.items() if entry[1]):
        place = _SAMPLINGS.index(sampling)
        look = {"color": style.CLASS_COLOURS[(1, 0, 3)[place]], "marker": style.MARKERS[place]}
        scores = style.scores(view, [point.cell for point in points], measure)
        line = style.curve(ax, [point.labels for point in points], scores, look)
        entries.append((line, sampling))
        if sampling in ahead:
            x = ahead[sampling].labels * np.geomspace(1, DRAWN_AHEAD, 12)
            y = style.scaled(view, list(map(ahead[sampling].accuracy_at, x)), measure)
            style.curve(ax, x.tolist(), y, {"color": look["color"], "linestyle": ":"})
    if any(found.get(sampling) for sampling in ahead):
        entries.append((Line2D([], [], linestyle=":", color=style.GREY), "forecast"))
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    style.legend(ax, entries)
    return ax


def confusion(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    cell: str | None = None,
) -> Axes:
    """Draw what the pick answers for the test rows of each class, in per cent of that class.

    It covers all replicates and splits. Of more than 15 classes, it shows the 15 that take part in
    the commonest confusions, so that a line may add up to less than 100.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    cell : str, optional
        The name of a cell or a method, in place of the pick.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If the study has no test predictions.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.confusion(results)
    >>> ax.get_xlabel(), ax.get_ylabel(), len(ax.get_yticks())
    ('answer', 'label', 3)
    """
    view = results.view
    style.require(view.tested and (cell or has_pick(view, dataset)), "test prediction")
    found = view.named(cell) if cell else pick(view, dataset)
    counts = confusions(view, found)
    style.require(len(counts), "test prediction")
    errors_first = counts.iloc[np.argsort(counts["label"] == counts["predicted"], kind="stable")]
    classes = list(dict.fromkeys(errors_first[["label", "predicted"]].to_numpy().ravel()))
    shown = sorted(classes[:MOST_CLASSES], key=natural_order)
    table = counts.pivot_table("share", "label", "predicted").reindex(index=shown, columns=shown)
    of_all = f", for {len(shown)} of {len(classes):,} classes" if len(shown) < len(classes) else ""
    title = f"What {style.plain(found.cell.method.label)} answers for each class (%)"
    ax = style.prepared(ax, "answer", f"label{of_all}", rows=len(shown) + 5, title=title)
    style.heat_map(ax, 100 * table.to_numpy(), shown, shown, low=0)
    return ax
