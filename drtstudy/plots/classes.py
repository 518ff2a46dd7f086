"""How the classes lie: recall, same-or-different curves, and the embedding itself."""

from itertools import chain

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from drtstudy.analysis.frames import recall_frame
from drtstudy.analysis.picks import pick
from drtstudy.analysis.view import BaseResults
from drtstudy.errors import InputError
from drtstudy.plots import style
from drtstudy.settings.forms import Value

MOST_CLASSES = 25


def class_recall(
    results: BaseResults, ax: Axes | None = None, *, dataset: str | None = None, size: Value = None
) -> Axes:
    """Draw each method's test recall of each class as a heat map, in per cent.

    The recall is that of the nearest-neighbour classifier, over all replicates and splits. Of more
    than 25 classes, the 25 with the lowest mean recall are shown.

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
        If the study has no test predictions.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.class_recall(results)
    >>> [label.get_text() for label in ax.get_xticklabels()], len(ax.get_yticks())
    (['raw', 'drt'], 3)
    """
    view = results.view
    cells = view.having("knn_accuracy", view.leaders_at(dataset, size))
    style.require(view.tested and cells, "test prediction")
    recall = recall_frame(view, cells)
    label = "class"
    if len(recall) > MOST_CLASSES:
        label = f"the {MOST_CLASSES} hardest of {len(recall):,} classes"
        recall = recall.iloc[
            np.argsort(recall.mean(axis=1).to_numpy(), kind="stable")[:MOST_CLASSES]
        ]
    ax = style.prepared(ax, y=label, rows=len(recall) + 1, title="Test recall by class (%)")
    methods = [cell.cell.method.label for cell in cells]
    style.heat_map(ax, 100 * recall.to_numpy(), list(recall.index), methods)
    return ax


def roc(
    results: BaseResults, ax: Axes | None = None, *, dataset: str | None = None, size: Value = None
) -> Axes:
    """Plot each method's ROC curve for telling whether two test rows are of one class.

    A pair is accepted when its distance in the embedding is within a threshold, which varies along
    the curve. Each curve is a mean over replicates and splits.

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
        If the study has not scored both same-class and different-class test pairs.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.roc(results)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('false accept rate (%)', 'true accept rate (%)')
    """
    view = results.view
    curves = {}
    for cell in view.leaders_at(dataset, size):
        placed = (pairs for outcomes in view.outcomes(cell) for pairs in outcomes.pairs())
        found = [pairs for pairs in placed if pairs.has_both_kinds()]
        if found:
            curves[cell.cell.method.label] = found
    style.require(curves, "test pair")
    title = "Telling whether two rows are of one class"
    ax = style.prepared(ax, "false accept rate (%)", "true accept rate (%)", title=title)
    fewest = min((~pairs.same).sum() for pairs in chain(*curves.values()))
    far = np.geomspace(np.clip(1 / fewest, 1e-3, 0.1), 1, 80)
    entries = []
    for number, (method, found) in enumerate(curves.items()):
        rocs = (pairs.roc for pairs in found)
        tar = np.mean([c.tar[np.searchsorted(c.far, far, side="right") - 1] for c in rocs], axis=0)
        look = style.look(view, method) | {"markevery": (2 * number % 16, 16), "markersize": 4}
        entries.append((ax.semilogx(100 * far, 100 * tar, **look)[0], style.plain(method)))
    ax.xaxis.set_major_formatter("{x:g}")
    style.legend(ax, entries)
    return ax


def embedding(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    cell: str | None = None,
    pool: str = "test",
    key: bool = True,
) -> Axes:
    """Draw the embedding of a cell's first replicate in two dimensions, coloured by class.

    Up to 1,000 rows are projected on the first two principal axes of the training embedding. Both
    pools get the same axes and limits, so they can be compared side by side. The ten commonest
    classes have colours, and any others are grey.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    cell : str, optional
        The name of a cell, or of a method for its best cell. By default it is the cell that
        `Results.best_cell` names.
    pool : {"test", "train"}, default="test"
        Whether to draw the test rows or the rows that the replicate was trained on.
    key : bool, default=True
        Whether to add a legend of the classes.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If the cell has no stored embedding, as in a study without replicates.

    Examples
    --------
    >>> from drtstudy import plots
    >>> from matplotlib import pyplot
    >>> figure, (left, right) = pyplot.subplots(1, 2)
    >>> plots.embedding(results, left, cell="drt", pool="train", key=False) is left
    True
    >>> plots.embedding(results, right, cell="drt").get_xlabel()
    'test rows'
    """
    view = results.view
    if pool not in ("train", "test"):
        raise InputError(f"pool is {pool}, but must be train or test.")
    style.require(cell or view.scored(None), "result")
    found = view.named(cell) if cell else pick(view, None)
    first = [r for s in found.splits[:1] for r in s.complete_replicates if r.spec.number == 0]
    stored = view.ledger.rows(first[0].spec) if first else {}
    style.require("picture_test" in stored, f"stored embedding of {found.cell.name}")
    ax = style.prepared(ax, title=f"The embedding of {style.plain(found.cell.name, 60)}")
    points = stored[f"picture_{pool}"]
    labels = stored[f"picture_{pool}_labels"]
    # Where the pools share their classes, they share the colours too.
    ranked = stored["picture_test_labels"]
    ranked = ranked if np.isin(labels, ranked).any() else labels
    classes, counts = np.unique(ranked, return_counts=True)
    shown = np.sort(classes[np.argsort(-counts, kind="stable")[: len(style.CLASS_COLOURS)]])
    dots = {"linestyle": "none", "markersize": 3.3, "markeredgewidth": 0, "rasterized": True}
    others = points[~np.isin(labels, shown)]
    ax.plot(*others.T, "o", color="#cccccc", **dots)  # type: ignore[arg-type]
    entries = []
    names = view.header.data[found.cell.dataset].classes
    for number, label in enumerate(shown):
        look = style.nth_look(number)
        look["color"] = style.CLASS_COLOURS[number]
        ax.plot(*points[labels == label].T, alpha=0.8, **dots, **look)  # type: ignore[arg-type]
        mark = Line2D([], [], linestyle="none", markersize=5, **look)
        if label in labels:
            entries.append((mark, style.plain(names[label], 12)))
    if len(others):
        entries.append((Line2D([], [], ls="none", ms=5, marker="o", color="#cccccc"), "others"))
    both = np.concatenate([stored["picture_train"], stored["picture_test"]])
    x, y = (both.max(axis=0) + both.min(axis=0)) / 2
    half = 0.53 * np.ptp(both, axis=0).max() or 1
    ax.set(xticks=[], yticks=[])
    ax.axis((x - half, x + half, y - half, y + half))
    ax.set_aspect("equal")
    ax.spines[:].set(visible=True, color="#cccccc")
    share = f"{stored['picture_variance'][0]:.0%} of the variance"
    ax.set_xlabel(f"training rows, {share}" if pool == "train" else "test rows", size=8)
    if key:
        ax.legend(
            *zip(*entries, strict=True),
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize=8,
            handletextpad=0,
            labelspacing=0.2,
            borderaxespad=0,
        )
    return ax
