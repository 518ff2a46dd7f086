"""How the classes lie: recall, same-or-different curves, and the embedding itself."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from drtstudy.analysis.frames import recall_frame
from drtstudy.analysis.outcomes import Outcomes
from drtstudy.analysis.results import Results
from drtstudy.analysis.verdict import pick
from drtstudy.errors import InputError
from drtstudy.measures.pairs import Pairs
from drtstudy.plots import style
from drtstudy.settings.forms import Value

MOST_CLASSES = 25


def class_recall(
    results: Results, ax: Axes | None = None, *, dataset: str | None = None, size: Value = None
) -> Axes:
    """The test recall of each class, in per cent. Of many classes, the hardest."""
    view = results.view
    cells = [c for c in view.leaders(view.at_size(dataset, size)) if view.has(c, "knn_accuracy")]
    style.require(view.tested and cells, "test prediction")
    recall = recall_frame(view, cells)
    label = "class"
    if len(recall) > MOST_CLASSES:
        label = f"the {MOST_CLASSES} hardest of {len(recall):,} classes"
        recall = recall.iloc[
            np.argsort(recall.mean(axis=1).to_numpy(), kind="stable")[:MOST_CLASSES]
        ]
    ax = style.prepared(ax, y=label, rows=len(recall) + 1)
    methods = [cell.cell.method.label for cell in cells]
    style.heat_map(ax, 100 * recall.to_numpy(), list(recall.index), methods)
    return ax


def roc(
    results: Results, ax: Axes | None = None, *, dataset: str | None = None, size: Value = None
) -> Axes:
    """The ROC curve of the test pairs, as a mean over replicates and splits."""
    view, curves, fewest = results.view, {}, np.inf
    for cell in view.leaders(view.at_size(dataset, size)):
        found = []
        for records in filter(None, (status.complete_replicates for status in cell.splits)):
            outcomes = Outcomes(view.ledger, records)
            same, distances = outcomes.same, outcomes.stacked("pair_distance")
            if distances is not None and Pairs(distances[0], same).has_both_kinds():
                found += [Pairs(d, same).roc for d in distances]
                fewest = min(fewest, int((~same).sum()))
        if found:
            curves[cell.cell.method.label] = found
    style.require(curves, "test pair")
    ax, entries = style.prepared(ax, "false accept rate (%)", "true accept rate (%)"), []
    far = np.geomspace(min(max(1 / fewest, 1e-3), 0.1), 1, 80)
    for number, (method, found) in enumerate(curves.items()):
        tar = np.mean([c.tar[np.searchsorted(c.far, far, side="right") - 1] for c in found], axis=0)
        look = style.look(view, method) | {"markevery": (2 * number % 16, 16), "markersize": 4}
        entries.append((ax.semilogx(100 * far, 100 * tar, **look)[0], style.plain(method)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    style.legend(ax, entries)
    return ax


def embedding(
    results: Results,
    ax: Axes | None = None,
    *,
    cell: str | None = None,
    pool: str = "test",
    key: bool = True,
) -> Axes:
    """The first replicate's `train` or `test` embedding, by default of validation's pick.

    Both pools lie on the training embedding's first two principal axes, within the same limits.
    """
    view = results.view
    if pool not in ("train", "test"):
        raise InputError(f"pool is {pool}, but must be train or test.")
    style.require(cell or view.scored(None), "result")
    found = view.named(cell) if cell else pick(view, view.plan(None).name)
    first = [r for s in found.splits[:1] for r in s.complete_replicates if r.spec.number == 0]
    stored = view.ledger.rows(first[0].spec) if first else {}
    style.require("picture_test" in stored, f"stored embedding of {found.cell.name}")
    ax = style.prepared(ax)
    points, labels = stored[f"picture_{pool}"], stored[f"picture_{pool}_labels"]
    # Where the pools share their classes, they share the colours too.
    ranked = stored["picture_test_labels"]
    ranked = ranked if np.isin(labels, ranked).any() else labels
    classes, counts = np.unique(ranked, return_counts=True)
    shown = np.sort(classes[np.argsort(-counts, kind="stable")[: len(style.CLASS_COLOURS)]])
    dots = {"linestyle": "none", "markersize": 3.3, "markeredgewidth": 0, "rasterized": True}
    ax.plot(*points[~np.isin(labels, shown)].T, "o", color="#cccccc", **dots)  # type: ignore[arg-type]
    entries, names = [], view.header.data[found.cell.dataset].classes
    for number, label in enumerate(shown):
        look = style.nth_look(number)
        look["color"] = style.CLASS_COLOURS[number]
        ax.plot(*points[labels == label].T, alpha=0.8, **dots, **look)  # type: ignore[arg-type]
        mark = Line2D([], [], linestyle="none", markersize=5, **look)
        entries.append((mark, style.plain(names[label], 12)))
    both = np.concatenate([stored["picture_train"], stored["picture_test"]])
    centre, half = (both.max(axis=0) + both.min(axis=0)) / 2, 0.53 * np.ptp(both, axis=0).max() or 1
    ax.set(xticks=[], yticks=[])
    ax.axis((centre[0] - half, centre[0] + half, centre[1] - half, centre[1] + half))
    ax.set_aspect("equal")
    ax.spines[:].set(visible=True, color="#cccccc")
    share = f"{stored['picture_variance'][0]:.0%} of the variance"
    ax.set_xlabel(f"training rows, {share}" if pool == "train" else "test rows", size=9)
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
