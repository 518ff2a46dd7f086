"""The plane of accuracy and robustness, with each method's front and sweeps in it."""

from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from drtstudy.analysis.fronts import front_points, pareto
from drtstudy.analysis.intervals import Interval
from drtstudy.analysis.robustness import gradient_free, levels, unstressed
from drtstudy.analysis.view import BaseResults, StudyView, swept
from drtstudy.display.formatting import check_choice, pool_name
from drtstudy.display.stresses import stress_in_words, stressed_title
from drtstudy.ledger.status import CellStatus
from drtstudy.measures.retired import PERTURBED
from drtstudy.plots import style
from drtstudy.plots.sweeps import sweep_lines
from drtstudy.settings.forms import Value
from drtstudy.study.extras import extra_of, spelled
from drtstudy.study.plan import Sweep
from drtstudy.study.targets import is_stress

COSTS = {"gap": "generalization_gap", "distortion": "isometry_distortion"}


def trade_off(
    results: BaseResults,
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
    paths = []
    for sweep in view.plan(dataset).sweeps:
        if swept(sweep) and sweeps in (True, sweep.label):
            found = list(filter(plane.has, view.sweep_points(dataset, sweep, leaders)))
            paths += [(sweep, *line) for line in sweep_lines(sweep, found).items()]
    points = len(cells) + sum(map(len, fronts.values())) + sum(len(line) for *_, line in paths)
    style.require(points > 1, f"two cells with {style.title(view, plane.across)}")
    style.require(paths or not isinstance(sweeps, str), f"sweep {sweeps}")
    title = f"{style.title(view, plane.up)} against {plane.subject}"
    if isinstance(sweeps, str):
        title += f", with the sweep {style.plain(sweeps)}"
    ax = style.prepared(ax, plane.label, style.measure_label(view, plane.up), title=title)
    entries: list[tuple[Artist, str]] = []
    for leader in leaders:
        method = leader.cell.method.label
        look = style.look(view, method)
        x, y = plane.places([cell for cell in cells if cell.cell.method.label == method])
        faint = {"color": look["color"], "linewidth": 1, "alpha": 0.35}
        ax.vlines(x[0], y[1], y[2], **faint)
        ax.hlines(y[0], x[1], x[2], **faint)
        front = fronts.get(leader.cell.id)
        if front:
            along, up = plane.places(front)
            ax.plot(along[0], up[0], markersize=3.5, linewidth=1.5, **look)
        name = style.plain(method) + " (no gradient)" * gradient_free(leader, plane.across)
        entries.append((ax.plot(x[0], y[0], linestyle="none", markersize=7, **look)[0], name))
    entries += [_draw_path(ax, plane, number, *path) for number, path in enumerate(paths)]
    if cells[1:] and not any(fronts.values()):
        entries.append((_draw_steps(ax, plane, cells), "front"))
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
    lost: bool = False  # that axis shows what the stress `across` costs

    @property
    def subject(self) -> str:
        """The x axis, for a title."""
        if self.lost:
            return "what noise costs"
        if is_stress(self.view.study, self.across):
            return f"robustness to {style.plain(extra_of(self.across))}"
        return style.title(self.view, self.across)

    def has(self, cell: CellStatus) -> bool:
        return self.view.has(cell, self.across) and self.view.has(cell, self.up)

    def places(self, cells: list[CellStatus]) -> tuple[np.ndarray, np.ndarray]:
        x = style.scores(self.view, cells, self.across)
        if self.lost:
            losses = [Interval(self.view.lost(cell, self.across)) for cell in cells]
            x = style.scaled(self.view, losses, self.across)
        return x, style.scores(self.view, cells, self.up)


def _plane(view: StudyView, dataset: str, cost: str | None, up: str) -> _Plane:
    cost = spelled(cost or view.robustness(dataset) or "gap")
    check_choice("cost", cost, ["noise", *COSTS, *view.declared])
    if cost in COSTS:
        return _Plane(view, COSTS[cost], up, style.title(view, COSTS[cost]))
    if cost != "noise":
        return _Plane(view, cost, up, _in_words(view, dataset, cost))
    plan = view.plan(dataset)
    sizes = [m.name for stress in plan.stresses if stress.kind == "noise" for m in levels(stress)]
    style.require(sizes or plan.retired, "noise stress")
    across = sizes[len(sizes) // 2] if sizes else PERTURBED
    clean = style.title(view, unstressed(view.declared[across]))
    return _Plane(view, across, up, f"{clean} lost under noise (points)", lost=True)


def _in_words(view: StudyView, dataset: str, measure: str) -> str:
    if not is_stress(view.study, measure):
        return style.measure_label(view, measure)
    under = style.plain(stress_in_words(view, dataset, measure), 120)
    return f"{pool_name(view)} {stressed_title(view, measure)} (%) under {under}"


def _draw_path(
    ax: Axes, plane: _Plane, number: int, sweep: Sweep, others: str, line: list[CellStatus]
) -> tuple[Artist, str]:
    """One line of a sweep. `others` says where its other axes stand."""
    (x, *_), (y, *_) = plane.places(line)
    colour = style.look(plane.view, sweep.method)["color"]
    if number == 0:
        for end, aside in [(0, (4, -10)), (-1, (4, 4))][: len(line)]:
            text = style.point_label(line[end].cell, swept(sweep)[0], 14)
            ax.annotate(
                text, (x[end], y[end]), aside, textcoords="offset points", size=8, color=colour
            )
    marker = "+x1*234"[number % 7]
    (path,) = ax.plot(x, y, linestyle=":", marker=marker, color=colour, linewidth=1)
    return path, style.plain(sweep.label, 16) + (others and f" ({others})")


def _draw_steps(ax: Axes, plane: _Plane, cells: list[CellStatus]) -> Artist:
    (x, *_), (y, *_) = plane.places(cells)
    declared = plane.view.declared
    cost = x if plane.lost else -declared[plane.across].sign * x
    front = pareto(cost, declared[plane.up].sign * y)
    ax.scatter(x[front], y[front], 170, facecolors="none", edgecolors=style.GREY)
    ax.step(x[front], y[front], "--", where="post", color=style.GREY, linewidth=1)
    steps = "--" if len({*zip(x[front], y[front], strict=True)}) > 1 else "none"
    return Line2D([], [], ls=steps, lw=1, marker="o", ms=9, mfc="none", color=style.GREY)
