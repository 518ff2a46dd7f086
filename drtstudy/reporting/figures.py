"""Which figures a report has for a data set, and what it says of each."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from drtstudy import plots
from drtstudy.analysis.fronts import front_points
from drtstudy.analysis.robustness import levels
from drtstudy.analysis.view import PAPER_LOSSES, SIZE, BaseResults, shares_thresholds
from drtstudy.display.formatting import title
from drtstudy.display.stresses import stress_in_words
from drtstudy.plots import style
from drtstudy.settings.forms import show
from drtstudy.settings.shared import LABEL_NOISE
from drtstudy.study.catalogue import short_name
from drtstudy.study.extras import extra_of
from drtstudy.study.plan import DatasetPlan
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
_COSTS = {
    "noise": "the accuracy that is lost when the inputs get noise",
    "gap": "the ROC AUC on training pairs minus that on held-out pairs",
    "distortion": "how much the distances between neighbours change",
}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "drtstudy",
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}
_NO_DATE: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Drawn:
    title: str
    files: dict[str, bytes]  # by format


@dataclass(frozen=True)
class Wanted:
    section: str
    name: str  # of its file
    caption: str
    draw: Callable[[Figure], object]

    def render(self, formats: set[str]) -> Drawn | None:
        """Nothing, if the study lacks what it shows."""
        figure = style.new_figure()
        try:
            self.draw(figure)
        except plots.NothingToPlot:
            return None
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # or each file would be drawn twice
        files = {}
        for kind in formats:
            content = io.BytesIO()
            figure.savefig(content, format=kind, metadata=_NO_DATE.get(kind))
            files[kind] = content.getvalue()
        heading = figure.get_suptitle().replace(r"\$", "$")
        return Drawn(" ".join(heading.split()), files)


@contextmanager
def drawing() -> Iterator[None]:
    """Independent of the user's own matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has more fonts
        yield


class DatasetFigures:
    def __init__(self, results: BaseResults, plan: DatasetPlan) -> None:
        self.results = results
        self.view = results.view
        self.plan = plan
        self.robust = self.view.robustness(plan.name)
        sizes = self.view.sizes(plan.name)
        self.sizes = [sizes[-1], sizes[0]] if sizes[1:] else sizes  # the largest and the smallest
        self.at = f", at {show(sizes[-1])} per class" if sizes[1:] else ""
        self.bars = " The bars are 95% intervals." * self.view.tested
        self.bands = " Bands and bars are 95% intervals." * self.view.tested
        if self.bands and len(self.view.leaders_at(plan.name)) > style.MOST_BANDS:
            self.bands = " Only the best method on validation shows its 95% interval."

    def __iter__(self) -> Iterator[Wanted]:
        return chain(
            self.trade_offs(),
            self.scores(),
            self.labels(),
            self.sweeps(),
            self.settings(),
            self.classes(),
        )

    def of(
        self, section: str, file: str, caption: str, plot: Callable[..., object], **how: Any
    ) -> Wanted:
        draw = partial(plot, self.results, dataset=self.plan.name, **how)
        return Wanted(section, file, caption, lambda figure: draw(figure.add_subplot()))

    def title(self, measure: str) -> str:
        return title(self.view.declared[measure])

    def trade_offs(self) -> Iterator[Wanted]:
        of = self.of
        marks = (
            "A line joins the points of a method's validation front, each tested afresh, and its "
            "large marker is the chosen one."
            if self.view.tested and any(map(front_points, self.view.cells_of(self.plan.name)))
            else "A ring marks the front: no other cell beats it on both axes."
        )
        marks += " The faint bars are 95% intervals." * self.view.tested
        for size in self.sizes if self.robust else []:
            where = f", at {show(size)} per class" if self.sizes[1:] else ""
            caption = f"Higher is better, and further right is more robust{where}. {marks}"
            file = "trade-off" if size == self.sizes[0] else "trade-off-fewest"
            under = stress_in_words(self.view, self.plan.name, self.robust or "")
            yield of(
                "trade-off", file, f"The stress is {under}. {caption}", plots.trade_off, size=size
            )
        leading = extra_of(self.robust or "")
        for stress in sorted(self.plan.stresses, key=lambda stress: stress.name != leading):
            hardest = stress_in_words(self.view, self.plan.name, levels(stress)[-1].name)
            caption = f"Under {hardest}{self.at}.{self.bars}"
            if stress.stress.size:
                caption = f"The hardest is {hardest}{self.at}.{self.bands}"
            yield of("stresses", f"stress-{stress.name}", caption, plots.stress, name=stress.name)
        for cost, meaning in _COSTS.items():
            caption = f"Against {meaning}{self.at}. Further left is less."
            yield of("diagnostics", f"trade-off-{cost}", caption, plots.trade_off, cost=cost)

    def scores(self) -> Iterator[Wanted]:
        view = self.view
        of = self.of
        other = view.clean if view.measure == self.robust else self.robust
        own = [measure.name for measure in self.plan.own_measures]
        for end, measure in _ends(view.measure, other if self.plan.stresses else None, *own):
            if self.sizes[1:]:
                caption = f"Each method's best cell at each size.{self.bands}"
                yield of("scores", f"training-size{end}", caption, plots.along, measure=measure)
            else:
                caption = f"Each method's best cell on validation.{self.bars}"
                yield of("scores", f"scores{end}", caption, plots.scores, measure=measure)
            caption = (
                "Paired differences with 95% intervals. A hollow marker could be chance even where "
                "its bar misses 0, since one of several comparisons may stand out by luck."
            )
            yield of("scores", f"differences{end}", caption, plots.differences, measure=measure)
        axes = (axis for found in view.cells_of(self.plan.name) for axis in found.cell.axes)
        for axis in dict.fromkeys(axis for axis in axes if axis not in (SIZE, "dim")):
            caption = (
                f"Along the grid of {short_name(axis)}{self.at}. Each point has its own search."
            )
            section = "stresses" if axis == LABEL_NOISE else "scores"
            for end, measure in _ends(view.measure, other):
                yield of(
                    section, f"grid-{axis}{end}", caption, plots.along, axis=axis, measure=measure
                )
        caption = f"Each point has its own search{self.at}.{self.bands}"
        yield of("dimension", "dimension", caption, plots.dimension)

    def labels(self) -> Iterator[Wanted]:
        view = self.view
        for end, measure in _ends(view.clean, self.robust if self.plan.stresses else None):
            caption = "The bands are 95% intervals."
            yield self.of("labels", f"labels{end}", caption, plots.labels, measure=measure)
        caption = "Each line shares out the test rows of one class. The diagonal is right."
        yield self.of("confusion", "confusion", caption, plots.confusion)

    def sweeps(self) -> Iterator[Wanted]:
        view = self.view
        of = partial(self.of, "sweeps")
        leaders = [c.cell for size in self.sizes for c in view.leaders_at(self.plan.name, size)]
        for sweep in self.plan.sweeps if view.tested else []:
            label = sweep.label
            caption = f"{label} as a dotted path among the methods{self.at}."
            yield of(f"{label}-trade-off", caption, plots.trade_off, sweeps=label)
            paper = shares_thresholds(sweep)
            # Where the thresholds change, a measure that is free of them stands in.
            losses = PAPER_LOSSES if paper else ["generalization_gap"]
            sources = [cell.name for cell in leaders if cell.method.label == sweep.method]
            for source in sources:
                along = partial(of, name=label, source=source)
                opening = f"The sweep {label}, from the settings of {source}."
                for _, each in _ends(view.clean, self.robust, *losses):
                    yield along(f"{label}-{source}-{each}", opening, plots.sweep, measure=each)
                if paper and source == sources[0]:
                    caption = (
                        f"{opening} These are the DRT paper's two losses. Further left fits the "
                        "training pairs more closely, and lower generalises better."
                    )
                    yield along(f"{label}-{source}-losses", caption, plots.sweep_losses)

    def settings(self) -> Iterator[Wanted]:
        view = self.view
        of = self.of
        at = self.at
        targets = view.study.search.metric
        # A search trial meets a stress only if the search aims at it.
        met = self.robust if self.robust in [*targets, *self.plan.retired] else None
        searched = _ends(view.clean if is_stress(view.study, view.target) else view.target, met)
        for name in SETTINGS:
            for end, measure in searched:
                caption = f"A dot is one trial{at}. Its other settings vary too."
                yield of("settings", name + end, caption, plots.setting, name=name, measure=measure)
        for name in SETTINGS:
            caption = "A faint dot is one search."
            yield of("chosen", f"chosen-{name}", caption, plots.chosen, name=name)
        gridded = any({"lambda", "kappa"} <= found.cell.axes.keys() for found in view.cells)
        for end, measure in _ends(view.clean, self.robust) if gridded else searched:
            caption = f"The {self.title(measure)} at each λ and κ{at}."
            yield of(
                "settings", f"lambda-kappa{end}", caption, plots.setting_plane, measure=measure
            )
        for end, measure in _ends(*targets):
            caption = f"By Optuna's PED-ANOVA{at}. After a short search, it is only rough."
            yield of("search", f"importances{end}", caption, plots.importances, measure=measure)
            caption = f"The dots are the trials of the first search{at}."
            yield of("search", f"history{end}", caption, plots.history, measure=measure)

    def classes(self) -> Iterator[Wanted]:
        of = self.of
        at = self.at
        yield of(
            "classes", "class-recall", f"Over all replicates and splits{at}.", plots.class_recall
        )
        yield of("confidence", "coverage", f"Mean over the replicates{at}.", plots.coverage)
        yield of("roc", "roc", f"Mean over the replicates{at}.", plots.roc)
        # Each method's best cell, and their sweep points where the picture is the whole embedding.
        leaders = sorted(self.view.leaders_at(self.plan.name), key=self.view.merit, reverse=True)
        flat = [found.cell for found in leaders if found.chosen.get("dim") == 2]
        points = [found for found in self.view.cells if found.cell.source in flat]
        for found in (leaders + points)[:MOST_EMBEDDINGS]:
            name = found.cell.name
            yield Wanted("embeddings", f"embedding-{name}", "", partial(self.both_pools, name))

    def both_pools(self, cell: str, figure: Figure) -> None:
        figure.set_figheight(2.75)
        for pool, ax in zip(("train", "test"), figure.subplots(1, 2), strict=True):
            plots.embedding(self.results, ax, cell=cell, pool=pool, key=pool == "test")
            title = ax.get_title("left")
            ax.set_title("", loc="left")
        style.set_figure_title(figure, title)


def _ends(*measures: str | None) -> list[tuple[str, str]]:
    """Each measure once, after the end of its figure's name. The first needs none."""
    first, *others = dict.fromkeys(filter(None, measures))
    return [("", first), *((f"-{name}", name) for name in others)]
