"""What the searches chose, against the training size."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from drtstudy.analysis.choices import choice_of
from drtstudy.display.formatting import SIZE
from drtstudy.plots import style
from drtstudy.plots.search import set_up_range
from drtstudy.results import Results
from drtstudy.settings.forms import show


def chosen(
    results: Results, ax: Axes | None = None, *, name: str = "lambda", dataset: str | None = None
) -> Axes:
    """Plot the value of a setting that each search chose, against the training size.

    A faint dot is one search, of `search.repeats` or of `splits`. For a range of numbers, a line
    joins their means, and a band or bar is the 95% interval of that mean.

    Parameters
    ----------
    results : Results
        The study, as `drtstudy.run` or `drtstudy.load` returns it.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new pyplot figure is made.
    name : str, default="lambda"
        The setting's full name in a study file, such as ``"kappa"`` or ``"t_init"``.
    dataset : str, optional
        The name of one of the study's data sets. By default it is the first.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Raises
    ------
    NothingToPlot
        If no method has chosen the setting in two searches, at one training size or several.

    Examples
    --------
    >>> from drtstudy import plots
    >>> plots.chosen(results).get_ylabel()
    'chosen λ'
    """
    view, sizes = results.view, results.view.sizes(dataset)
    cells = [c for size in sizes for c in view.leaders(view.at_size(dataset, size))]
    cells = [c for c in cells if name in c.cell.searched and any(s.budget for s in c.splits)]
    found = {
        label: [(cell, choice) for cell in its if (choice := choice_of(cell, name)).values]
        for label in view.labels
        if (its := [cell for cell in cells if cell.cell.method.label == label])
    }
    found = {label: own for label, own in found.items() if sum(len(c.values) for _, c in own) > 1}
    style.require(found, f"repeated search of {name}")
    ax = style.prepared(ax, style.setting_label(SIZE), f"chosen {style.setting_label(name)}")
    pairs, entries = [pair for own in found.values() for pair in own], []
    at = style.places(ax, style.ordered([cell.cell.fixed.get(SIZE, "") for cell, _ in pairs]))
    words = style.ordered([value for _, choice in pairs for value in choice.values])
    if numeric := all(choice.typical for _, choice in pairs):
        set_up_range(ax, "y", pairs[0][0], name)
    else:
        ax.set_yticks(range(len(words)), [style.plain(word) for word in words])
        ax.set_ylim(-0.5, len(words) - 0.5)
    for number, (label, own) in enumerate(found.items()):
        look, x = style.look(view, label), [at[show(c.cell.fixed.get(SIZE, ""))] for c, _ in own]
        aside = ax.transData + ScaledTranslation(
            (number - (len(found) - 1) / 2) / 9, 0, ax.figure.dpi_scale_trans
        )
        mark: Artist
        for place, (_, choice) in zip(x, own, strict=True):
            spread = np.linspace(-0.3, 0.3, len(choice.values) + 2)[1:-1]
            y = np.array(choice.values if numeric else list(map(words.index, choice.values)))
            y = y if numeric else y + spread
            (mark,) = ax.plot(
                [place] * len(y), y, ls="none", ms=4, alpha=0.4, transform=aside, **look
            )
            ax.update_datalim([(place, own_y) for own_y in y])
        if means := [choice.typical for _, choice in own if numeric and choice.typical]:
            before = {*ax.lines, *ax.collections}
            mark = style.curve(ax, x, np.array([[m.mean, m.low, m.high] for m in means]).T, look)
            for drawn in {*ax.lines, *ax.collections} - before:  # beside its own dots
                drawn.set_transform(aside)
        entries.append((mark, style.plain(label)))
    ax.autoscale_view()
    style.legend(ax, entries)
    return ax
