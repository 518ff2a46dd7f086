"""What the searches tried and found, on validation data."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from drtstudy.analysis import searches
from drtstudy.analysis.searches import scored_trials, searches_of
from drtstudy.analysis.view import SIZE, BaseResults, StudyView
from drtstudy.display.formatting import is_number, ordered
from drtstudy.ledger.records import Record
from drtstudy.ledger.status import CellStatus
from drtstudy.plots import style
from drtstudy.settings.forms import Range, Value, show
from drtstudy.study.catalogue import short_name


def history(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    size: Value = None,
    measure: str | None = None,
) -> Axes:
    """Plot the validation scores of each method's search in order, with the best so far as a line.

    It shows the complete trials of the first search. Trials far worse than the rest are left off
    the scale, and the axis label counts them.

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
        The name of a measure, such as ``"balanced_accuracy"``. By default it is the first that
        the search optimised. Search trials have a stress only if that is searched.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If no method has two complete search trials.

    Examples
    --------
    >>> from drtstudy import plots
    >>> plots.history(results).get_ylabel()
    'validation Brier score (%)'
    """
    view = results.view
    metric = view.checked(measure or view.target)
    tried = {}
    for cell in view.leaders_at(dataset, size):
        records = scored_trials(searches_of(cell)[:1], metric)
        if records[1:]:
            tried[cell.cell.method.label] = records
    style.require(tried, "search")
    title = f"The best {style.title(view, metric)} so far in each search"
    ax = style.prepared(ax, "trial", style.measure_label(view, metric, "validation"), title=title)
    sign = view.declared[metric].sign
    entries = []
    for method, records in tried.items():
        look = style.look(view, method)
        x = [record.spec.number for record in records]
        y = _scores(view, metric, records)
        ax.plot(x, y, linestyle="none", markersize=3, alpha=0.35, **look)
        best = sign * np.maximum.accumulate(sign * y)
        line = ax.step(x, best, where="post", markevery=[len(x) - 1], markersize=5, **look)[0]
        entries.append((line, style.plain(method)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _leave_out_the_worst(ax, view, metric, tried.values())
    style.legend(ax, entries)
    return ax


def importances(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    dataset: str | None = None,
    size: Value = None,
    measure: str | None = None,
) -> Axes:
    """Draw how much each searched setting mattered to each method, as a heat map in per cent.

    The shares are Optuna's PED-ANOVA importances, averaged over the searches. They add up to 100
    for each method.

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
        The name of a measure, such as ``"balanced_accuracy"``. By default it is the first that
        the search optimised. Search trials have a stress only if that is searched.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If no method has a search of two or more settings, with five complete trials whose scores
        are not all equal.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.importances(results)
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['drt']
    """
    view = results.view
    metric = view.checked(measure or view.target)
    cells = [cell for cell in view.leaders_at(dataset, size) if cell.cell.searched[1:]]
    shares = {cell.cell.method.label: searches.importances(view, cell, metric) for cell in cells}
    shares = {method: found for method, found in shares.items() if found}
    style.require(shares, "search long enough for importances")
    names = list(dict.fromkeys(name for found in shares.values() for name in found))
    names.sort(key=lambda name: -max(found.get(name, 0) for found in shares.values()))
    table = np.array([[found.get(name, np.nan) for found in shares.values()] for name in names])
    title = f"Importance of each setting for {style.title(view, metric)} (%)"
    ax = style.prepared(ax, rows=len(names) + 1, title=title)
    style.heat_map(ax, 100 * table, [short_name(name) for name in names], list(shares))
    return ax


def setting(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    name: str = "t_init",
    dataset: str | None = None,
    size: Value = None,
    measure: str | None = None,
) -> Axes:
    """Plot the validation score of every complete search trial against one searched setting.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    name : str, default="t_init"
        The setting's full name in a study file, such as ``"lambda"`` or ``"training.lr"``. The
        default is the rule by which DRT and DML set their thresholds.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    size : int or "all", optional
        A value of the study's grid of `train_per_class`. By default it is the largest.
    measure : str, optional
        The name of a measure, such as ``"balanced_accuracy"``. By default it is the first that
        the search optimised. Search trials have a stress only if that is searched.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If the searches tried fewer than two values of the setting.

    Examples
    --------
    >>> from drtstudy import plots
    >>> plots.setting(results, name="training.lr").get_xscale()
    'log'
    """
    view = results.view
    metric = view.checked(measure or view.target)
    cells = [c for c in view.leaders_at(dataset, size) if name in c.cell.searched]
    tried = {}
    for cell in cells:
        records = [r for r in scored_trials(searches_of(cell), metric) if name in r.spec.settings]
        if records:
            tried[cell.cell.method.label] = records
    values = ordered([record.spec.settings[name] for record in chain(*tried.values())])
    style.require(values[1:], f"search of {name}" + f" with {metric}" * bool(measure))
    across = style.setting_label(name)
    title = f"{style.title(view, metric)} of the search trials by {across}"
    ax = style.prepared(ax, across, style.measure_label(view, metric, "validation"), title=title)
    at = None if set_up_range(ax, "x", cells[0], name) else style.places(ax, values)
    entries = []
    for number, (method, records) in enumerate(tried.items()):
        own = [record.spec.settings[name] for record in records]
        x = np.array([at[show(value)] for value in own] if at else own, dtype=float)
        if not all(map(is_number, values)):  # side by side, and not on top of each other
            jitter = np.random.default_rng(0).uniform(0.15, 0.85, len(x))
            x += 0.6 * ((number + jitter) / len(tried) - 0.5)
        y = _scores(view, metric, records)
        (line,) = ax.plot(x, y, ls="none", alpha=0.7, markersize=4, **style.look(view, method))
        entries.append((line, style.plain(method)))
    _leave_out_the_worst(ax, view, metric, tried.values())
    style.legend(ax, entries)
    return ax


def setting_plane(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    x: str = "lambda",
    y: str = "kappa",
    dataset: str | None = None,
    size: Value = None,
    measure: str | None = None,
) -> Axes:
    """Plot the score against two settings at once.

    If a sweep or a grid varies both, its mean scores are drawn as a heat map. Otherwise the search
    trials of the first method that varies both are drawn as dots, coloured by validation score.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    x : str, default="lambda"
        The full name of the setting on the x axis. The default is the weight of DRT's hinge.
    y : str, default="kappa"
        The full name of the setting on the y axis. The default is DRT's number of neighbours.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.
    size : int or "all", optional
        A value of the study's grid of `train_per_class`. By default it is the largest, unless
        `train_per_class` is one of the axes.
    measure : str, optional
        The name of a measure, such as ``"balanced_accuracy"``. By default it is the first that
        the search optimised. Search trials have a stress only if that is searched.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If no method varies both. Search trials are drawn only for settings that are numbers.

    Examples
    --------
    >>> from drtstudy import plots
    >>> ax = plots.setting_plane(results, x="lambda", y="training.lr")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('λ', 'lr')
    """
    view = results.view
    metric = view.checked(measure or view.target)
    by_size = SIZE in (x, y) and size is None
    cells = view.scored(dataset) if by_size else view.at_size(dataset, size)
    groups = [
        [c for c in cells if c.cell.method is best.cell.method] for best in view.leaders(cells)
    ]
    sizes = view.sizes(dataset) if by_size else [size]
    leading = [cell for n in sizes for cell in view.leaders_at(dataset, n)]
    swept = [view.sweep_points(dataset, sweep, leading) for sweep in view.plan(dataset).sweeps]
    shown = view.checked(measure)
    for group in swept + groups:
        grid = [c for c in view.having(shown, group) if {x, y} <= c.cell.axes.keys()]
        if grid:
            return _grid(view, shown, ax, grid, x, y)
    for group in groups:
        records = [r for cell in group for r in scored_trials(searches_of(cell), metric)]
        records = [record for record in records if {x, y} <= record.spec.settings.keys()]
        values = [[record.spec.settings[name] for record in records] for name in (x, y)]
        if all(ordered(own)[1:] and all(map(is_number, own)) for own in values):
            trials = f"Search trials of {style.plain(group[0].cell.method.label)}"
            ax = _plane(ax, x, y, trials)
            set_up_range(ax, "x", group[0], x)
            set_up_range(ax, "y", group[0], y)
            _coloured(
                ax, view, metric, np.array(values, dtype=float), _scores(view, metric, records)
            )
            return ax
    raise style.NothingToPlot(f"No method of this study varies both {x} and {y}.")


def _plane(ax: Axes | None, x: str, y: str, subject: str) -> Axes:
    across = style.setting_label(x)
    up = style.setting_label(y)
    return style.prepared(ax, across, up, title=f"{subject} by {across} and {up}")


def _grid(
    view: StudyView, measure: str, ax: Axes | None, cells: list[CellStatus], x: str, y: str
) -> Axes:
    columns, rows = (ordered([cell.cell.axes[name] for cell in cells]) for name in (x, y))
    table = np.full((len(rows), len(columns)), np.nan)
    for cell in sorted(cells, key=view.merit):  # of several at one point, validation's best stays
        place = rows.index(cell.cell.axes[y]), columns.index(cell.cell.axes[x])
        table[place] = style.scale(view, measure) * view.score(cell, measure).mean
    name = style.plain(cells[0].cell.sweep or cells[0].cell.method.label, 16)
    ax = _plane(ax, x, y, f"{style.measure_label(view, measure)} of {name}")
    style.heat_map(ax, table, rows, columns, 1 if view.declared[measure].share else 3)
    return ax


def _coloured(
    ax: Axes, view: StudyView, metric: str, points: np.ndarray, scores: np.ndarray
) -> None:
    """The colours are spent on the better three quarters."""
    rising = view.declared[metric].sign > 0
    low, high = np.quantile(scores, [0.25, 1] if rising else [0, 0.75])
    order = np.argsort(scores if rising else -scores)
    x, y = points[:, order]
    dots = ax.scatter(
        x,
        y,
        c=scores[order],
        vmin=low,
        vmax=high,
        cmap="viridis" if rising else "viridis_r",
    )
    ax.figure.colorbar(
        dots,
        ax=ax,
        label=style.measure_label(view, metric, "validation"),
        extend="min" if rising else "max",
    )


def set_up_range(ax: Axes, which: str, cell: CellStatus, name: str) -> bool:
    form = cell.cell.space.get(name)
    if not isinstance(form, Range):
        return False
    axis = getattr(ax, f"{which}axis")
    if form.log:
        ax.set(**{f"{which}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if form.high < 200 * form.low else (1,)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    elif isinstance(form.low, int):
        axis.set_major_locator(MaxNLocator(integer=True))
    return True


def _leave_out_the_worst(
    ax: Axes, view: StudyView, metric: str, groups: Iterable[list[Record]]
) -> None:
    """A few hopeless trials would flatten all others. Each method's better half stays in sight."""
    sign = view.declared[metric].sign
    signed = [sign * _scores(view, metric, records) for records in groups]
    best = max(map(max, signed))
    middle = min(map(np.median, signed))
    cut = middle - 2 * (best - middle)
    hidden = (np.concatenate(signed) < cut).sum()
    if best > middle and hidden:
        ax.set_ylim(*sorted(sign * np.array([cut, best + 0.05 * (best - cut)])))
        ax.set_xlabel(f"{ax.get_xlabel()} ({hidden} worse off the scale)")


def _scores(view: StudyView, metric: str, records: list[Record]) -> np.ndarray:
    values = [record.measures[f"val_{metric}"] for record in records]
    return style.scale(view, metric) * np.array(values)
