"""The methods' scores: side by side, along a grid axis, and as paired differences."""

import numpy as np
from matplotlib.axes import Axes

from drtstudy.analysis.formatting import title
from drtstudy.analysis.results import Results
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.ledger.status import CellStatus
from drtstudy.measures import MEASURES
from drtstudy.plots import style
from drtstudy.settings.forms import Value, show

MOST_ROWS = 60


def scores(
    results: Results,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    size: Value = None,
    measure: str | None = None,
) -> Axes:
    """Each method's mean and 95% interval at one training size, by default the largest."""
    view = results.view
    measure = view.checked(measure)
    cells = [c for c in view.leaders(view.at_size(dataset, size)) if view.has(c, measure)]
    style.require(cells, title(measure))
    ax = style.prepared(ax, style.measure_label(measure, view.pool), rows=len(cells) + 2)
    found = style.scaled([view.score(cell, measure) for cell in cells], measure)
    methods = [cell.cell.method.label for cell in cells]
    _rows(ax, view, methods, methods, found, [True] * len(cells))
    return ax


def training_size(
    results: Results,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    measure: str | None = None,
) -> Axes:
    """The score against the labels per class, with 95% bands."""
    return along(results, ax, axis=SIZE, dataset=dataset, measure=measure)


def dimension(
    results: Results,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    measure: str | None = None,
) -> Axes:
    """The error against the embedding's dimension, at the largest training size."""
    return along(results, ax, axis="dim", dataset=dataset, measure=measure, error=True)


def along(
    results: Results,
    ax: Axes | None = None,
    *,
    axis: str = SIZE,
    dataset: str | None = None,
    measure: str | None = None,
    error: bool = False,
) -> Axes:
    """The score along any grid axis. A method without that axis is a dashed line.

    Where a method has several cells at one value, the best on validation is shown.
    """
    view = results.view
    measure = view.checked(measure)
    cells = view.scored(dataset) if axis == SIZE else view.at_size(dataset)
    cells = [cell for cell in cells if view.has(cell, measure)]
    values = style.ordered([cell.cell.axes[axis] for cell in cells if axis in cell.cell.axes])
    style.require(values[1:], f"grid of {axis}")
    error = error and measure.endswith("accuracy")
    label = style.measure_label(measure, view.pool)
    label = label.replace("accuracy", "error") if error else label
    ax = style.prepared(ax, style.setting_label(axis), label)
    at, entries = style.places(ax, values), []
    methods = [cell.cell.method.label for cell in view.leaders(cells)]
    words = not any(map(style.is_number, values))  # which have no order to draw a line through
    for number, method in enumerate(methods):
        own = [cell for cell in cells if cell.cell.method.label == method]
        points, look = _best_along(view, own, axis, values), style.look(view, method)
        y = style.scaled([view.score(c, measure) for c in points or view.leaders(own)], measure)
        y = 100 - y if error else y
        if not points:
            line = ax.axhline(y[0, 0], color=look["color"], linestyle="--", linewidth=1.2)
            entries.append((line, style.plain(method)))
            continue
        aside = words * 0.4 * (number - (len(methods) - 1) / 2) / len(methods)
        x = [at[show(cell.cell.axes[axis])] + aside for cell in points]
        look |= {"linestyle": "none"} if words else {}
        entries.append((style.curve(ax, x, y, look), style.plain(method)))  # type: ignore[arg-type]
    style.legend(ax, entries)
    return ax


def _best_along(
    view: StudyView, cells: list[CellStatus], axis: str, values: list[Value]
) -> list[CellStatus]:
    groups = ([c for c in cells if show(c.cell.axes.get(axis)) == show(v)] for v in values)
    return [max(group, key=view.merit) for group in groups if group]


def differences(results: Results, ax: Axes | None = None, *, dataset: str | None = None) -> Axes:
    """The study's paired comparisons with their 95% intervals. A filled marker is significant."""
    view, name = results.view, results.view.plan(dataset).name
    found = [c for c in view.comparisons() if c.cell.dataset == name and c.pairs]
    found, count = found[-MOST_ROWS:], len(found)
    style.require(found, "paired comparison")
    metric, baseline = view.family.metric, style.plain(view.family.baseline, 16)
    unit = " (points)" if MEASURES[metric].share else ""
    ax = style.prepared(ax, f"{title(metric)} minus {baseline}'s{unit}", rows=len(found) + 1)
    ax.set_ylabel(f"the last {MOST_ROWS} of {count} comparisons" if count > MOST_ROWS else "")
    ax.axvline(0, color=style.GREY, linewidth=1)
    gaps = np.array([[c.difference.mean, c.difference.low, c.difference.high] for c in found]).T
    methods = [c.cell.method.label for c in found]
    points = [", ".join(map(show, c.axes.values())) for c in found]
    names = [f"{m} at {point}" if point else m for m, point in zip(methods, points, strict=True)]
    filled = [c.conclusion in ("better", "worse") for c in found]
    _rows(ax, view, methods, names, style.scale(metric) * gaps, filled)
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
