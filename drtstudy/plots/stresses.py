"""Accuracy against the size of a stress."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from drtstudy.analysis.intervals import Interval
from drtstudy.analysis.robustness import gradient_free, levels, unstressed
from drtstudy.analysis.summary import interval_of
from drtstudy.analysis.view import BaseResults, StudyView
from drtstudy.display.formatting import length_name, neighbour_unit
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.stresses.measure import StressMeasure
from drtstudy.plots import style
from drtstudy.plots.scores import scores
from drtstudy.settings.forms import Value
from drtstudy.study.extras import StressPlan, extra_of


def stress(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    name: str | None = None,
    dataset: str | None = None,
    size: Value = None,
) -> Axes:
    """Plot each method's accuracy against the size of one stress, with 95% bands.

    A curve starts from the accuracy without stress. For an attack that is the accuracy on the
    attacked rows, and dotted lines show what is certified, where that is less. A stress
    without sizes, such as a shifted test set, is drawn as `scores` draws it. Of more than six
    methods, only the best on validation has a band.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    name : str, optional
        The stress's name in the study, such as ``"noise"``. By default it is the leading stress.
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
        If the study has no such stress, or no method has met it yet.

    Examples
    --------
    >>> from drtstudy import plots
    >>> more = {"methods": ["raw"], "sweeps": {}, "stress": {"noise": {"size": [1, 2]}}}
    >>> noisy = drtstudy.run(study | more, "noisy", in_process=True, progress=False, report=False)
    >>> plots.stress(noisy).get_xlabel()
    'noise: size in neighbour units'
    """
    view = results.view
    data = view.plan(dataset)
    name = name or extra_of(view.robustness(dataset) or "")
    found = [plan for plan in data.stresses if plan.name == name]
    style.require(found, f"stress {name}" if data.stresses else "stress")
    plan = found[0]
    measures = levels(plan, admitted=True) or levels(plan)
    if measures[0].level.size is None:
        return scores(results, ax, dataset=dataset, size=size, measure=measures[0].name)
    cells = view.having(measures[0].name, view.leaders_at(dataset, size))
    style.require(cells, f"score under {name}")
    unit = neighbour_unit(view, data.name, plan.stress)
    across = "size in neighbour units" if unit else length_name(plan.stress)
    clean = unstressed(measures[0])
    title = f"{style.title(view, clean)} under {style.plain(name)}"
    ax = style.prepared(ax, f"{name}: {across}", style.measure_label(view, clean), title=title)
    banded = style.banded(view, cells)
    proven = levels(plan, certified=True)
    entries = []
    dotted = []
    for cell in cells:
        method = cell.cell.method.label
        look = style.look(view, method)
        x, y = _curve(view, cell, plan, measures)
        label = style.plain(method) + " (no gradient)" * gradient_free(cell, name)
        entries.append((style.curve(ax, x, y, look, method in banded), label))
        if proven and view.has(cell, proven[0].name):
            certified = _curve(view, cell, plan, proven)[1][0]
            if not np.allclose(certified, y[0]):  # or the attack's own line would hide it
                dotted += ax.plot(x, certified, ":", color=look["color"], linewidth=1.5)
    if dotted:
        entries.append((Line2D([], [], linestyle=":", color=style.GREY), "certified"))
    if plan.stress.mildest:
        ax.invert_xaxis()
    if unit:
        scales = partial(np.multiply, unit.length), partial(np.multiply, 1 / unit.length)
        second = ax.secondary_xaxis("bottom", functions=scales)
        second.spines["bottom"].set_position(("outward", 38))
        second.set_xlabel(unit.name)
    style.legend(ax, entries)
    return ax


def _curve(
    view: StudyView, cell: CellStatus, plan: StressPlan, measures: list[StressMeasure]
) -> tuple[list[float], np.ndarray]:
    x = [measure.level.size or 0 for measure in measures]
    y = [view.score(cell, measure.name) for measure in measures]
    if not plan.code and plan.stress.mildest not in x:  # a plug-in's 0 may mean anything
        x.insert(0, plan.stress.mildest)
        y.insert(0, _before(view, cell, measures[0]))
    return x, style.scaled(view, y, measures[0].name)


def _before(view: StudyView, cell: CellStatus, measure: StressMeasure) -> Interval:
    """Without the stress, on the rows that met it, which for an attack are not all."""
    clean = unstressed(measure)
    if not measure.stress.certifies:
        return view.score(cell, clean)
    found = []
    for outcomes in view.outcomes(cell):
        met = outcomes.by_row(measure.name)
        interval = met and interval_of(outcomes, clean, met.scored)
        if interval:
            found.append(interval)
    if len(found) == 1:
        return found[0]
    return Interval(np.mean([each.mean for each in found] or [np.nan]).item())
