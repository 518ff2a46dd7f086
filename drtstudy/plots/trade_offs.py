"""The plane of accuracy and robustness, with each method's front and sweeps in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from drtstudy.analysis.fronts import front_points
from drtstudy.analysis.intervals import Interval
from drtstudy.analysis.robustness import gradient_free, levels, size_in_words
from drtstudy.analysis.view import StudyView, swept
from drtstudy.errors import InputError
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.retired import PERTURBED
from drtstudy.messages import did_you_mean
from drtstudy.plots import style
from drtstudy.plots.sweeps import sweep_lines
from drtstudy.results import Results
from drtstudy.settings.forms import Value
from drtstudy.study.extras import spelled

COSTS = {"gap": "generalization_gap", "distortion": "isometry_distortion"}


def trade_off(
    results: Results,
    ax: Axes | None = None,
    *,
    cost: str | None = None,
    dataset: str | None = None,
    size: Value = None,
    measure: str | None = None,
    sweeps: bool | str = False,
) -> Axes:
    """Plot each cell's score against a measure of its robustness, with 95% intervals.

    Where points of a method's validation front were replicated, a line joins their test scores,
    and the large marker is the point that was chosen. Where none were, dashed steps join the cells
    that no other equals in both measures and beats in one.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    cost : str, optional
        What the x axis shows: any measure, such as ``"attack/0.25"``, or one of three words.
        `noise` is the accuracy that is lost at the middle size of that stress. `gap` is the ROC
        AUC of training pairs minus that of held-out pairs. `distortion` is how much the embedding
        changes the distances between nearby rows of one class, apart from their overall scale.
        By default it is the study's leading stress or, if it has no stress, `gap`.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    size : int or "all", optional
        A value of the study's grid of `train_per_class`. By default it is the largest.
    measure : str, optional
        What the y axis shows. By default it is the study's measure of accuracy without stress.
    sweeps : bool or str, default=False
        Whether to draw each sweep as a dotted path too, or the name of one to draw.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If fewer than two points have both measures.

    Examples
    --------
    >>> from drtstudy import plots
    >>> plots.trade_off(results, cost="noise").get_xlabel()
    'accuracy lost under noise (points)'
    >>> plots.trade_off(results, cost="gap", sweeps=True).get_xlabel()
    'generalisation gap'
    """
    view = results.view
    plane = _plane(view, view.plan(dataset).name, cost, view.checked(measure or view.clean))
    cells = [cell for cell in view.at_size(dataset, size) if plane.has(cell)]
    cells = [c for c in cells if c.cell.label_noise == min(c.cell.label_noise for c in cells)]
    leaders = view.leaders(cells)
    fronts = {c.cell.id: [*filter(plane.has, front_points(c))] for c in leaders if view.tested}
    paths = _paths(view, dataset, leaders, sweeps, plane)
    points = len(cells) + sum(map(len, fronts.values())) + sum(len(line) for *_, line in paths)
    style.require(points > 1, f"two cells with {style.title(view, plane.across)}")
    style.require(paths or not isinstance(sweeps, str), f"sweep {sweeps}")
    ax = style.prepared(ax, plane.label, style.measure_label(view, plane.up, view.pool))
    entries: list[tuple[Artist, str]] = []
    for leader in leaders:
        method = leader.cell.method.label
        look, name = style.look(view, method), style.plain(method)
        x, y = plane.places([cell for cell in cells if cell.cell.method.label == method])
        faint = {"color": look["color"], "linewidth": 1, "alpha": 0.35}
        ax.vlines(x[0], y[1], y[2], **faint)
        ax.hlines(y[0], x[1], x[2], **faint)
        if front := fronts.get(leader.cell.id):
            along, up = plane.places(front)
            ax.plot(along[0], up[0], markersize=3.5, linewidth=1.5, **look)
        name += " (no gradient)" * gradient_free(leader, plane.across)
        entries.append((ax.plot(x[0], y[0], linestyle="none", markersize=7, **look)[0], name))
    entries += [_draw_path(ax, view, plane, number, *path) for number, path in enumerate(paths)]
    if cells[1:] and not any(fronts.values()):
        entries.append((_draw_steps(ax, view, plane, cells), "front"))
    ax.margins(0.08)
    ax.locator_params("x", nbins=6)
    style.legend(ax, entries)
    return ax


@dataclass(frozen=True)
class _Plane:
    view: StudyView
    across: str
    up: str
    label: str  # of the x axis
    sign: int  # +1 if further right is more robust
    x: Callable[[CellStatus], Interval]

    def has(self, cell: CellStatus) -> bool:
        return self.view.has(cell, self.across) and self.view.has(cell, self.up)

    def places(self, cells: list[CellStatus]) -> tuple[np.ndarray, np.ndarray]:
        ups = [self.view.score(cell, self.up) for cell in cells]
        across = style.scaled(self.view, [*map(self.x, cells)], self.across)
        return across, style.scaled(self.view, ups, self.up)


def _plane(view: StudyView, dataset: str, cost: str | None, up: str) -> _Plane:
    cost = spelled(cost or view.robustness(dataset) or "gap")
    if cost == "noise":
        return _lost_under_noise(view, dataset, up)
    if cost not in COSTS and cost not in view.declared:
        known = ["noise", *COSTS, *view.declared]
        raise InputError(f"cost cannot be {cost}. {did_you_mean(cost, known)}")
    across = COSTS.get(cost, cost)
    measure = view.declared[across]
    label = (
        style.title(view, across) if cost in COSTS else style.measure_label(view, cost, view.pool)
    )
    if across in view.plan(dataset).scored_by and (
        size := size_in_words(view.header, dataset, measure)
    ):
        label += f"\nat {size}"
    return _Plane(view, across, up, label, measure.sign, lambda cell: view.score(cell, across))


def _lost_under_noise(view: StudyView, dataset: str, up: str) -> _Plane:
    plan = view.plan(dataset)
    sizes = [m.name for stress in plan.stresses if stress.kind == "noise" for m in levels(stress)]
    style.require(sizes or plan.retired, "noise stress")
    across = sizes[len(sizes) // 2] if sizes else PERTURBED
    clean = view.declared["balanced_accuracy" if view.declared[across].per_class else "accuracy"]

    def lost(cell: CellStatus) -> Interval:
        before, after = (view.score(cell, name).mean for name in (clean.name, across))
        return Interval(before - after, np.nan, np.nan)

    return _Plane(view, across, up, f"{clean.title} lost under noise (points)", -1, lost)


def _paths(
    view: StudyView,
    dataset: str | None,
    leaders: list[CellStatus],
    wanted: bool | str,
    plane: _Plane,
) -> list[tuple[str, str, list[CellStatus]]]:
    """Each line of each sweep: its name, its axis and its points."""
    return [
        (f"{style.plain(plan.label, 16)}{others and f' ({others})'}", swept(plan)[0], line)
        for plan in view.plan(dataset).sweeps
        if swept(plan) and wanted in (True, plan.label)
        for others, line in sweep_lines(view, dataset, plan, leaders, plane.has).items()
    ]


def _draw_path(
    ax: Axes,
    view: StudyView,
    plane: _Plane,
    number: int,
    name: str,
    axis: str,
    line: list[CellStatus],
) -> tuple[Artist, str]:
    (x, *_), (y, *_) = plane.places(line)
    colour = style.look(view, line[0].cell.method.label)["color"]
    look = {"marker": "+x1*234"[number % 7], "color": colour, "linewidth": 1}
    for end, aside in ((0, (4, -10)), (-1, (4, 4)))[: len(line)] if number == 0 else ():
        text = f"{style.setting_label(axis)} = {style.plain(line[end].cell.axes[axis], 14)}"
        ax.annotate(text, (x[end], y[end]), aside, textcoords="offset points", size=8, color=colour)
    return ax.plot(x, y, linestyle=":", **look)[0], name


def _draw_steps(ax: Axes, view: StudyView, plane: _Plane, cells: list[CellStatus]) -> Artist:
    (x, *_), (y, *_) = plane.places(cells)
    front = pareto(-plane.sign * x, view.declared[plane.up].sign * y)
    ax.scatter(x[front], y[front], 170, facecolors="none", edgecolors=style.GREY)
    return ax.step(x[front], y[front], "--", where="post", color=style.GREY, linewidth=1)[0]


def pareto(cost: np.ndarray, gain: np.ndarray) -> list[int]:
    """The points that no other equals in both and beats in one, by rising cost."""
    front: list[int] = []
    cost, gain = cost.round(9), gain.round(9)  # equal means may differ in their last bit
    for i in np.lexsort((-gain, cost)):
        twin = front and (cost[i], gain[i]) == (cost[front[-1]], gain[front[-1]])
        if not front or twin or gain[i] > gain[front[-1]]:
            front.append(int(i))
    return front
