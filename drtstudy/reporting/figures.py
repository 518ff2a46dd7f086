"""Which figures a report has for a data set, and what it says of each."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from drtstudy import plots
from drtstudy.analysis.fronts import front_points
from drtstudy.analysis.view import SIZE, shares_thresholds, swept
from drtstudy.display import formatting
from drtstudy.plots import style
from drtstudy.results import Results
from drtstudy.settings.forms import show
from drtstudy.settings.shared import LABEL_NOISE
from drtstudy.study.catalogue import short_name
from drtstudy.study.extras import extra_of
from drtstudy.study.plan import DatasetPlan, Sweep
from drtstudy.study.targets import is_stress

SETTINGS = (
    "lambda",
    "kappa",
    "t_init",
    "t_pos_scale",
    "t_neg_scale",
    "t_pos_quantile",
    "t_neg_quantile",
    "t_pos",
    "t_neg",
)
MOST_EMBEDDINGS = 12
_PAPER = ("empirical_loss", "generalization_error")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "drtstudy",
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}
_NO_DATE: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Wanted:
    section: str
    name: str  # of its file
    caption: str
    draw: Callable[[Figure], object]

    def render(self, formats: set[str]) -> dict[str, bytes]:
        """Nothing, if the study lacks what it shows."""
        figure, files = style.new_figure(), {}
        try:
            self.draw(figure)
        except plots.NothingToPlot:
            return {}
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # or each file would be drawn twice
        for kind in formats:
            figure.savefig(content := io.BytesIO(), format=kind, metadata=_NO_DATE.get(kind))
            files[kind] = content.getvalue()
        return files


@contextmanager
def drawing() -> Iterator[None]:
    """Independent of the user's own matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has more fonts
        yield


def wanted_figures(results: Results, plan: DatasetPlan) -> Iterator[Wanted]:
    figures = _Figures(results, plan)
    yield from figures.trade_offs()
    yield from figures.scores()
    yield from figures.sweeps()
    yield from figures.settings()
    yield from figures.classes()


class _Figures:
    def __init__(self, results: Results, plan: DatasetPlan) -> None:
        self.results, self.view, self.plan = results, results.view, plan
        self.sizes, self.robust = self.view.sizes(plan.name), self.view.robustness(plan.name)
        self.at = f", at {show(self.sizes[-1])} per class" if self.sizes[1:] else ""
        self.bands = " with 95% intervals" if self.view.tested else ""

    def of(
        self, section: str, file: str, caption: str, plot: Callable[..., object], **how: Any
    ) -> Wanted:
        draw = partial(plot, self.results, dataset=self.plan.name, **how)
        return Wanted(section, file, caption, lambda figure: draw(figure.add_subplot()))

    def title(self, measure: str) -> str:
        return formatting.title(self.view.declared[measure])

    def trade_offs(self) -> Iterator[Wanted]:
        view, of, at, robust = self.view, self.of, self.at, self.robust
        cells = view.cells_of(self.plan.name)
        marks = (
            "A line joins the points of a method's validation front, each tested afresh, and its "
            "large marker is the chosen one."
            if view.tested and any(map(front_points, cells))
            else "Dashed steps join the ringed cells, which no other beats on both axes."
        )
        marks += " The faint bars are 95% intervals." * view.tested
        for size in [*self.sizes[1:][-1:], *self.sizes[:1]] if robust else []:
            where = f", at {show(size)} per class" if self.sizes[1:] else ""
            caption = f"Higher is better, and further right is more robust{where}. {marks}"
            file = "trade-off" if size == self.sizes[-1] else "trade-off-fewest"
            yield of("trade-off", file, caption, plots.trade_off, cost=robust, size=size)
        for stress in sorted(self.plan.stresses, key=lambda s: s.name != extra_of(robust or "")):
            what = "against the size of" if stress.stress.size else "under"
            what = "on" if stress.kind == "data" else what
            caption = f"Accuracy {what} {stress.name}{at}{self.bands and ','}{self.bands}."
            yield of("stresses", f"stress-{stress.name}", caption, plots.stress, name=stress.name)
        for cost, meaning in (
            ("noise", "the accuracy that is lost when the inputs get noise"),
            ("gap", "the ROC AUC on training pairs minus that on held-out pairs"),
            ("distortion", "how much the distances between neighbours change"),
        ):
            caption = f"Against {meaning}{at}. Further left is less."
            yield of("diagnostics", f"trade-off-{cost}", caption, plots.trade_off, cost=cost)

    def scores(self) -> Iterator[Wanted]:
        view, of, at, bands = self.view, self.of, self.at, self.bands
        other = view.clean if view.measure == self.robust else self.robust
        both = {"": view.measure} | ({f"-{other}": other} if other else {})
        shown = dict(both) if self.plan.stresses else {"": view.measure}
        shown |= {f"-{m.name}": m.name for m in self.plan.own_measures if m.name != view.measure}
        for end, measure in shown.items():
            if self.sizes[1:]:
                caption = f"The {self.title(measure)} by training size{bands}."
                yield of("scores", f"training-size{end}", caption, plots.along, measure=measure)
            else:
                caption = f"Each method's {self.title(measure)}{bands}."
                yield of("scores", f"scores{end}", caption, plots.scores, measure=measure)
            caption = "Paired differences with 95% intervals. A filled marker is more than chance."
            yield of("scores", f"differences{end}", caption, plots.differences, measure=measure)
        axes = dict.fromkeys(axis for c in view.cells_of(self.plan.name) for axis in c.cell.axes)
        for axis in (axis for axis in axes if axis not in (SIZE, "dim")):
            caption = f"Along the grid of {short_name(axis)}{at}. Each point has its own search."
            for end, measure in both.items():
                section = "stresses" if axis == LABEL_NOISE else "scores"
                yield of(
                    section, f"grid-{axis}{end}", caption, plots.along, axis=axis, measure=measure
                )
        yield of("dimension", "dimension", f"The score by dimension{at}{bands}.", plots.dimension)

    def sweeps(self) -> Iterator[Wanted]:
        view, of = self.view, self.of
        for sweep in self.plan.sweeps if view.tested else []:
            caption = f"{sweep.label} as a dotted path among the methods{self.at}."
            draw = partial(plots.trade_off, cost=self.robust, sweeps=sweep.label)
            yield of("sweeps", f"{sweep.label}-trade-off", caption, draw)
            # Where the thresholds change, a measure that is free of them stands in.
            paper, sources = shares_thresholds(sweep), _sources(self.results, self.plan, sweep)
            measures = [view.clean, self.robust, *(_PAPER if paper else ["generalization_gap"])]
            for source in sources:
                name, caption = f"{sweep.label}-{source}", f"{sweep.label}, from {source}:"
                for each in dict.fromkeys(filter(None, measures)):
                    draw = partial(plots.sweep, measure=each, name=sweep.label, source=source)
                    yield of("sweeps", f"{name}-{each}", f"{caption} {self.title(each)}.", draw)
                if paper and source == sources[0]:
                    caption += (
                        " the DRT paper's two losses. Further left fits the training pairs more "
                        "closely, and lower generalises better."
                    )
                    draw = partial(plots.sweep_losses, name=sweep.label, source=source)
                    yield of("sweeps", f"{name}-losses", caption, draw)

    def settings(self) -> Iterator[Wanted]:
        view, of, at, targets = self.view, self.of, self.at, self.view.study.search.metric
        # A search trial meets a stress only if the search aims at it.
        both = {"": view.clean if is_stress(view.study, targets[0]) else targets[0]}
        if self.robust and (self.robust in targets or self.robust in self.plan.retired):
            both[f"-{self.robust}"] = self.robust
        for name in SETTINGS:
            for end, measure in both.items():
                caption = f"Search trials by {name}{at}: {self.title(measure)}."
                draw = partial(plots.setting, name=name, measure=measure)
                yield of("settings", name + end, f"{caption} Other settings vary too.", draw)
        for name in SETTINGS:
            caption = f"The {name} that each search chose, by training size."
            yield of("chosen", f"chosen-{name}", caption, plots.chosen, name=name)
        gridded = any({"lambda", "kappa"} <= found.cell.axes.keys() for found in view.cells)
        tested = {"": view.clean} | ({f"-{self.robust}": self.robust} if self.robust else {})
        for end, measure in (tested if gridded else both).items():
            caption = f"The {self.title(measure)} at each λ and κ{at}."
            yield of(
                "settings", f"lambda-kappa{end}", caption, plots.setting_plane, measure=measure
            )
        for number, measure in enumerate(targets):
            end, aim = (
                f"-{measure}" * (number > 0),
                f" for {self.title(measure)}" * (len(targets) > 1),
            )
            caption = (
                f"Importance of each setting{aim} in per cent{at}, by Optuna's PED-ANOVA. "
                "A short search gives a rough one."
            )
            yield of("search", f"importances{end}", caption, plots.importances, measure=measure)
            caption = f"Trials of the first search, and the best so far{at}."
            yield of("search", f"history{end}", caption, plots.history, measure=measure)

    def classes(self) -> Iterator[Wanted]:
        results, of, at = self.results, self.of, self.at
        yield of("classes", "class-recall", f"Test recall in per cent{at}.", plots.class_recall)
        yield of(
            "confidence", "coverage", f"Accuracy against the share answered{at}.", plots.coverage
        )
        yield of("roc", "roc", f"Mean over the replicates{at}.", plots.roc)
        for name in _pictured(results, self.plan):
            draw = partial(_side_by_side, results, name)
            yield Wanted("embeddings", f"embedding-{name}", name, draw)


def _sources(results: Results, plan: DatasetPlan, sweep: Sweep) -> list[str]:
    """The cells whose sweeps are drawn: at the largest and the smallest training size."""
    view, sizes = results.view, results.view.sizes(plan.name)
    leaders = (view.leaders(view.at_size(plan.name, n)) for n in [*sizes[1:][-1:], *sizes[:1]])
    names = [c.cell.name for cells in leaders for c in cells if c.cell.method.label == sweep.method]
    return names if swept(sweep) else []


def _pictured(results: Results, plan: DatasetPlan) -> list[str]:
    """Each method's best cell, and their sweep points where the picture is the whole embedding."""
    view = results.view
    leaders = view.leaders(view.at_size(plan.name))
    flat = {cell.cell.id for cell in leaders if cell.chosen.get("dim") == 2}
    points = [c for c in view.cells if c.cell.source and c.cell.source.id in flat]
    return [found.cell.name for found in (leaders + points)[:MOST_EMBEDDINGS]]


def _side_by_side(results: Results, cell: str, figure: Figure) -> None:
    figure.set_figheight(2.5)
    for pool, ax in zip(("train", "test"), figure.subplots(1, 2), strict=True):
        plots.embedding(results, ax, cell=cell, pool=pool, key=pool == "test")
