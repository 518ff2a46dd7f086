"""Accuracy against the size of a stress."""

from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from drtstudy.analysis.intervals import Interval, row_interval
from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.robustness import NORMS, gradient_free, levels, unit_length
from drtstudy.analysis.view import StudyView
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.stresses.measure import StressMeasure
from drtstudy.plots import style
from drtstudy.plots.scores import scores
from drtstudy.results import Results
from drtstudy.settings.forms import Value
from drtstudy.study.extras import StressPlan, extra_of


def stress(
    results: Results,
    ax: Axes | None = None,
    *,
    name: str | None = None,
    dataset: str | None = None,
    size: Value = None,
) -> Axes:
    """Plot each method's accuracy against the size of one stress, with 95% bands.

    A curve starts from the accuracy without stress. For an attack that is the accuracy on the
    attacked rows, and dotted lines show what is certified. A stress without sizes, such as a
    shifted test set, is drawn as `scores` draws it.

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
    view, data = results.view, results.view.plan(dataset)
    name = name or extra_of(view.robustness(data.name) or "")
    found = [plan for plan in data.stresses if plan.name == name]
    style.require(found, f"stress {name}" if data.stresses else "stress")
    plan, measures = found[0], levels(found[0])
    if measures[0].level.size is None:
        return scores(results, ax, dataset=dataset, size=size, measure=name)
    cells = [c for c in view.leaders(view.at_size(dataset, size)) if view.has(c, measures[0].name)]
    style.require(cells, f"score under {name}")
    what = f"{'test' if view.tested else 'validation'} {'balanced ' * plan.balanced}accuracy (%)"
    ax, entries = style.prepared(ax, f"{name}: {_size_label(plan)}", what), []
    certified = False
    for cell in cells:
        look, method = style.look(view, cell.cell.method.label), cell.cell.method.label
        x, y = _curve(view, cell, plan, measures)
        label = style.plain(method) + " (no gradient)" * gradient_free(cell, name)
        entries.append((style.curve(ax, x, y, look), label))
        if (proven := levels(plan, certified=True)) and view.has(cell, proven[0].name):
            x, y = _curve(view, cell, plan, proven)
            certified = bool(ax.plot(x, y[0], ":", color=look["color"], linewidth=1.5))
    if plan.stress.mildest:
        ax.invert_xaxis()
    if unit := unit_length(view.header, data.name, plan):
        scales = partial(np.multiply, unit[0]), partial(np.multiply, 1 / unit[0])
        below = ax.secondary_xaxis(-0.24, functions=scales)
        below.set_xlabel(unit[1])
    key: list[tuple[Artist, str]] = [(Line2D([], [], linestyle=":", color=style.GREY), "certified")]
    style.legend(ax, entries + key * certified)
    return ax


def _size_label(plan: StressPlan) -> str:
    if not (length := plan.stress.length):
        return plan.stress.size_label
    return "size in neighbour units" if length[1] == "neighbour" else f"{NORMS[length[0]]} length"


def _curve(
    view: StudyView, cell: CellStatus, plan: StressPlan, measures: list[StressMeasure]
) -> tuple[list[float], np.ndarray]:
    x, y = [m.level.size or 0 for m in measures], [view.score(cell, m.name) for m in measures]
    if not plan.code and plan.stress.mildest not in x:  # a plug-in's 0 may mean anything
        x, y = [plan.stress.mildest, *x], [_unstressed(view, cell, measures[0]), *y]
    return x, style.scaled(view, y, measures[0].name)


def _unstressed(view: StudyView, cell: CellStatus, measure: StressMeasure) -> Interval:
    """On the rows that met the stress, which for an attack are not all."""
    clean = "balanced_accuracy" if measure.per_class else "accuracy"
    if not measure.stress.certifies:
        return view.score(cell, clean)
    found = []
    for records in filter(None, (status.complete_replicates for status in cell.splits)):
        outcomes = Outcomes(view.ledger, records)
        if (met := outcomes.by_row(measure.name)) and (table := outcomes.by_row(clean, met.scored)):
            found.append(row_interval(table.values, table.classes, table.units))
    if len(found) == 1:
        return found[0]
    return Interval(np.mean([each.mean for each in found] or [np.nan]).item(), np.nan, np.nan)
