"""What all plots share: a colour and marker for each method, labels, legends and heat maps."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drtstudy.analysis.intervals import Interval
from drtstudy.analysis.view import PAPER_LOSSES, SIZE, StudyView
from drtstudy.display import formatting
from drtstudy.display.formatting import is_number, pool_name
from drtstudy.display.palette import colour
from drtstudy.errors import InputError
from drtstudy.ledger.status import CellStatus
from drtstudy.settings.forms import Value, show
from drtstudy.settings.shared import LABEL_NOISE
from drtstudy.study.catalogue import short_name
from drtstudy.study.cells import Cell

# Classes get Tol's muted colours, so that none is taken for a method.
CLASS_COLOURS = [
    "#CC6677",
    "#332288",
    "#DDCC77",
    "#117733",
    "#88CCEE",
    "#882255",
    "#44AA99",
    "#999933",
    "#AA4499",
    "#000000",
]
MARKERS = "osD^vPX<>"  # nine beside 16 colours, so that 144 methods differ in one of them
GREY = "#767676"
WIDTH = 5.0  # inches; legible on a phone, and as one column of a paper
HEIGHT = 3.7  # without the title
TITLE_LINE = 0.22
TITLE_WIDTH = 47  # characters
LEGEND_WIDTH = 64
LABEL_WIDTH = 42
MOST_BANDS = 6  # more would hide each other
LONGEST_LABEL = 26
_OURS = "drtstudy"
_SETTINGS = {SIZE: "training labels per class", "dim": "dimension", "lambda": "λ", "kappa": "κ"}
_SETTINGS |= {LABEL_NOISE: "share of wrong training labels"}


class NothingToPlot(InputError):
    """The study lacks what a plot shows, such as a sweep or a grid. It is an `InputError`.

    Examples
    --------
    >>> from drtstudy import plots
    >>> try:
    ...     plots.along(results, axis="kappa")
    ... except plots.NothingToPlot as error:
    ...     print(error)
    This study has no grid of kappa to plot.
    """


def require(condition: object, lacking: str) -> None:
    if not condition:
        raise NothingToPlot(f"This study has no {lacking} to plot.")


def new_figure(make: Callable[..., Figure] = Figure) -> Figure:
    """By default one that pyplot does not know, and so never shows."""
    figure = make(figsize=(WIDTH, HEIGHT), layout="constrained")
    figure.set_label(_OURS)
    return figure


def prepared(ax: Axes | None, x: str = "", y: str = "", rows: int = 0, title: str = "") -> Axes:
    """Label the axes. A figure that is not the caller's grows to fit `rows` lines of text."""
    if ax is None:
        from matplotlib import pyplot

        ax = new_figure(pyplot.figure).add_subplot()
    if title:
        _set_title(ax, title)
    if rows:
        _resize(ax, 1.2 + 0.22 * rows)
    ax.set(xlabel=_wrapped(x), ylabel=_wrapped(y), axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.6)
    return ax


def _wrapped(label: str) -> str:
    return "\n".join(textwrap.fill(line, LABEL_WIDTH) for line in label.splitlines())


def _own_figure(ax: Axes) -> Figure | None:
    """Unless it is the caller's, or holds other plots too."""
    figure = ax.figure
    place = ax.get_subplotspec()
    alone = place is not None and place.get_geometry()[:2] == (1, 1)
    return figure if isinstance(figure, Figure) and figure.get_label() == _OURS and alone else None


def set_figure_title(figure: Figure, text: str) -> None:
    """At the figure's edge, since long names on the y axis leave little room above the axes."""
    wrapped = textwrap.fill(text[0].upper() + text[1:], TITLE_WIDTH, break_on_hyphens=False)
    figure.suptitle(wrapped, x=0.01, ha="left", size=10, weight="bold")


def _set_title(ax: Axes, text: str) -> None:
    figure = _own_figure(ax)
    if figure:
        set_figure_title(figure, text)
        _resize(ax, HEIGHT)
    else:
        ax.set_title(textwrap.fill(text[0].upper() + text[1:], TITLE_WIDTH), loc="left", size=10)


def _resize(ax: Axes, height: float) -> None:
    figure = _own_figure(ax)
    if figure:
        figure.set_figheight(height + TITLE_LINE * len(figure.get_suptitle().splitlines()))


def nth_look(number: int) -> dict[str, Any]:
    return {"color": colour(number), "marker": MARKERS[number % len(MARKERS)]}


def look(view: StudyView, method: str) -> dict[str, Any]:
    return nth_look(view.labels.index(method))


def point_label(cell: Cell, axis: str, longest: int = LONGEST_LABEL) -> str:
    return f"{setting_label(axis)} = {plain(cell.axes[axis], longest)}"


def plain(value: Value, longest: int = LONGEST_LABEL) -> str:
    """A user's text, short enough for a label, and safe from being read as mathematics."""
    text = " ".join("".join(c if c.isprintable() else " " for c in show(value)).split())
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2) + 1 :]}"
    return text.replace("$", r"\$")


def setting_label(name: str) -> str:
    return _SETTINGS.get(name) or plain(short_name(name))


def title(view: StudyView, measure: str) -> str:
    return plain(formatting.title(view.declared[measure]), 80)


def scale(view: StudyView, measure: str) -> int:
    return 100 if view.declared[measure].share else 1


def measure_label(view: StudyView, measure: str, pool: str | None = None) -> str:
    name = title(view, measure)
    if measure not in PAPER_LOSSES:  # each names its own pools
        name = f"{pool or pool_name(view)} {name}"
    return f"{name} (%)" if view.declared[measure].share else name


def scaled(view: StudyView, found: Sequence[Interval], measure: str) -> np.ndarray:
    """Three rows: the means, lows and highs."""
    return scale(view, measure) * np.array([[each.mean, each.low, each.high] for each in found]).T


def scores(view: StudyView, cells: Sequence[CellStatus], measure: str) -> np.ndarray:
    return scaled(view, [view.score(cell, measure) for cell in cells], measure)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], resize: bool = True) -> None:
    """Above the plot, where it hides no point."""
    handles, labels = zip(*entries, strict=True)

    def width(columns: int) -> int:  # in characters; matplotlib fills each column in turn
        lengths = np.array_split([len(label) for label in labels], columns)
        return sum(int(column.max()) + 5 for column in lengths)

    fitting = max(n for n in range(1, len(labels) + 1) if n == 1 or width(n) <= LEGEND_WIDTH)
    rows = math.ceil(len(labels) / fitting)
    columns = math.ceil(len(labels) / rows)  # the fewest for that many rows
    if resize:
        _resize(ax, HEIGHT + 0.19 * (rows - 1))
    if ax.get_title("left"):
        ax.set_title(ax.get_title("left"), loc="left", size=10, pad=9 + 13 * rows)
    ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=8.5,
        borderaxespad=0,
        handlelength=1.6,
        handletextpad=0.4,
        columnspacing=1,
    )


def places(ax: Axes, values: list[Value]) -> dict[str, float]:
    """Set up the x axis for these ordered values, and say where each lies, by its text."""
    numeric = all(map(is_number, values))
    at = np.array(values if numeric else range(len(values)), dtype=float)
    if (
        at[0] > 0
        and at[-1] >= 8 * at[0]
        and len(at) > 2
        and at[1] - at[0] < (at[-1] - at[-2]) / 1.5
    ):
        ax.set_xscale("log")
        ax.minorticks_off()
    every = math.ceil(len(values) / 10)
    ax.set_xticks(at[::every], [plain(value, 14) for value in values[::every]])
    ax.margins(x=0.06 if numeric else 0.5 / len(values))
    return {show(value): float(place) for value, place in zip(values, at, strict=True)}


def curve(
    ax: Axes, x: Sequence[float], y: np.ndarray, style: dict[str, Any], band: bool = True
) -> Artist:
    """`y` is from `scaled`. A band joins the intervals, and a lone interval is a bar."""
    joined = np.isfinite(y[1]).sum() > 1 and style.get("linestyle") != "none"
    if band and joined:
        ax.fill_between(x, y[1], y[2], color=style["color"], alpha=0.1, linewidth=0)
    elif band:
        ax.vlines(x, y[1], y[2], color=style["color"], linewidth=1.2)
    return ax.plot(x, y[0], markersize=5, linewidth=1.5, **style)[0]


def banded(view: StudyView, leaders: Sequence[CellStatus]) -> list[str]:
    """The methods whose curves get a band. Of many, only the best on validation does."""
    shown = leaders if len(leaders) <= MOST_BANDS else [max(leaders, key=view.merit)]
    return [found.cell.method.label for found in shown]


def heat_map(
    ax: Axes,
    values: np.ndarray,
    rows: Sequence[Value],
    columns: Sequence[Value],
    digits: int = 0,
    low: float | None = None,
) -> None:
    """Each number is printed, so the colours need no key. Dark is high."""
    low = np.nanmin(values) if low is None else low
    high = np.nanmax(values)
    ax.pcolormesh(values, cmap="Blues", vmin=low, vmax=max(high, low + 1e-9), edgecolor="white")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            ink = "white" if value - low > 0.62 * (high - low) else "black"
            text = f"{value:.{digits}f}"
            ax.text(
                column + 0.5,
                row + 0.5,
                text,
                color=ink,
                size=8.5,
                ha="center",
                va="center",
                in_layout=False,
            )
    names = [plain(name, 18) for name in columns]
    slanted = max(map(len, names)) * len(names) > 42
    angle = 55 if len(names) > 10 else 35
    slant: dict[str, Any] = {"rotation": angle, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(np.arange(len(columns)) + 0.5, names, **(slant if slanted else {}))
    ax.set_yticks(np.arange(len(rows)) + 0.5, [plain(name, 20) for name in rows])
    ax.set_ylim(len(rows), 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
