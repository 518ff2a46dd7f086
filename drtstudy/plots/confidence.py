"""What a model gains by answering only where it is sure."""

import numpy as np
from matplotlib.axes import Axes

from drtstudy.analysis.view import BaseResults
from drtstudy.measures.calibration_error import CONFIDENCE
from drtstudy.plots import style
from drtstudy.settings.forms import Value

SHARES = np.linspace(0.1, 1, 46)


def coverage(
    results: BaseResults, ax: Axes | None = None, *, dataset: str | None = None, size: Value = None
) -> Axes:
    """Plot each method's test accuracy against the share of the rows that it answers.

    It answers the rows of which it is surest. Each curve is a mean over replicates and splits.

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

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If the study has no confidence for its test rows.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.coverage(results)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('test rows answered, surest first (%)', 'accuracy of those answers (%)')
    """
    view = results.view
    curves = {}
    for cell in view.leaders_at(dataset, size):
        found: list[np.ndarray] = []
        for outcomes in view.outcomes(cell):
            sure = outcomes.stacked(CONFIDENCE)
            predicted = outcomes.stacked("predicted")
            if sure is not None and predicted is not None:
                found += map(_accuracies, sure, predicted == outcomes.labels)
        if found:
            curves[cell.cell.method.label] = np.mean(found, axis=0)
    style.require(curves, "confidence")
    ax = style.prepared(
        ax,
        "test rows answered, surest first (%)",
        "accuracy of those answers (%)",
        title="Accuracy when only the surest rows are answered",
    )
    entries = []
    for method, curve in curves.items():
        (line,) = ax.plot(100 * SHARES, 100 * curve, **style.look(view, method), markevery=9)
        entries.append((line, style.plain(method)))
    style.legend(ax, entries)
    return ax


def _accuracies(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    scored = np.isfinite(confidence)
    hits = right[scored][np.argsort(-confidence[scored], stable=True)].cumsum()
    answered = np.ceil(SHARES * len(hits)).astype(int)
    return hits[answered - 1] / answered
