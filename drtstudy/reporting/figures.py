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
from drtstudy.analysis.formatting import title
from drtstudy.analysis.results import Results
from drtstudy.analysis.view import SIZE, shares_thresholds, swept
from drtstudy.plots import style
from drtstudy.settings.forms import show
from drtstudy.study.catalogue import short_name
from drtstudy.study.plan import DatasetPlan, Sweep

THRESHOLD_SETTINGS = (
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
_FREE_OF_T = ("perturbed_accuracy", "generalization_gap")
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
    view, sizes = results.view, results.view.sizes(plan.name)
    measure, at = title(view.measure), f", at {show(sizes[-1])} per class" if sizes[1:] else ""

    def of(
        section: str, name: str, caption: str, plot: Callable[..., object], **how: Any
    ) -> Wanted:
        return Wanted(
            section,
            name,
            caption,
            lambda f: plot(results, f.add_subplot(), dataset=plan.name, **how),
        )

    bands = " with 95% intervals" if view.tested else ""
    if sizes[1:]:
        yield of(
            "scores", "training-size", f"The score by training size{bands}.", plots.training_size
        )
    else:
        yield of("scores", "scores", f"Each method's {measure}{bands}.", plots.scores)
    paired = "Paired differences with 95% intervals. A filled marker is more than chance."
    yield of("scores", "differences", paired, plots.differences)
    axes = dict.fromkeys(axis for found in view.cells_of(plan.name) for axis in found.cell.axes)
    for axis in (axis for axis in axes if axis not in (SIZE, "dim")):
        caption = f"Along the grid of {short_name(axis)}{at}. Each point has its own search."
        yield of("scores", f"grid-{axis}", caption, plots.along, axis=axis)
    yield of("dimension", "dimension", f"The score by dimension{at}{bands}.", plots.dimension)

    for cost, meaning in (
        ("noise", "the k-NN accuracy that is lost when the inputs get noise"),
        ("gap", "the ROC AUC on training pairs minus that on held-out pairs"),
        ("distortion", "how much the distances between neighbours change"),
    ):
        yield of(
            "robustness", f"trade-off-{cost}", f"Against {meaning}{at}.", plots.trade_off, cost=cost
        )
    for sweep in plan.sweeps if view.tested else []:
        # Where the thresholds change, two measures that are free of them stand in.
        paper, sources = shares_thresholds(sweep), _sources(results, plan, sweep)
        for source in sources:
            name, caption = f"{sweep.label}-{source}", f"{sweep.label}, from {source}:"
            for each in dict.fromkeys([view.measure, *(_PAPER if paper else _FREE_OF_T)]):
                draw = partial(plots.sweep, measure=each, name=sweep.label, source=source)
                yield of("sweeps", f"{name}-{each}", f"{caption} {title(each)}.", draw)
            if paper and source == sources[0]:
                draw = partial(plots.sweep_losses, name=sweep.label, source=source)
                yield of(
                    "robustness", f"{name}-losses", f"{caption} the DRT paper's two losses.", draw
                )

    yield of("classes", "class-recall", f"Test recall in per cent{at}.", plots.class_recall)
    yield of("settings", "lambda-kappa", f"The score at each λ and κ{at}.", plots.setting_plane)
    for name in THRESHOLD_SETTINGS:
        draw = partial(plots.setting, name=name)
        yield of("settings", name, f"Search trials by {name}{at}. Other settings vary too.", draw)
    shares = f"Importance of each setting in per cent{at}, by Optuna's PED-ANOVA."
    yield of(
        "search", "importances", f"{shares} A short search gives a rough one.", plots.importances
    )
    yield of(
        "search", "history", f"Trials of the first split, and the best so far{at}.", plots.history
    )
    yield of("roc", "roc", f"Mean over the replicates{at}.", plots.roc)
    for name in _pictured(results, plan):
        yield Wanted("embeddings", f"embedding-{name}", name, partial(_side_by_side, results, name))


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
