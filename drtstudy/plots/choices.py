"""What the searches chose, against the training size."""

from dataclasses import astuple
from itertools import chain

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from drtstudy.analysis.searches import choice_of, was_searched
from drtstudy.analysis.view import SIZE, BaseResults
from drtstudy.display.formatting import ordered
from drtstudy.plots import style
from drtstudy.plots.search import set_up_range
from drtstudy.settings.forms import show


def chosen(
    results: BaseResults,
    ax: Axes | None = None,
    *,
    name: str = "lambda",
    dataset: str | None = None,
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
    view = results.view
    found = {}
    cells = [c for size in view.sizes(dataset) for c in view.leaders_at(dataset, size)]
    cells = [c for c in cells if name in c.cell.searched and was_searched(c)]
    for label in view.labels:
        own = [(c, choice_of(c, name)) for c in cells if c.cell.method.label == label]
        if sum(len(choice.values) for _, choice in own) > 1:
            found[label] = [(cell, choice) for cell, choice in own if choice.values]
    style.require(found, f"repeated search of {name}")
    setting = style.setting_label(name)
    title = f"The {setting} that each search chose"
    ax = style.prepared(ax, style.setting_label(SIZE), f"chosen {setting}", title=title)
    pairs = list(chain(*found.values()))
    at = style.places(ax, ordered([cell.cell.fixed.get(SIZE, "") for cell, _ in pairs]))
    words = ordered([value for _, choice in pairs for value in choice.values])
    numeric = all(choice.typical for _, choice in pairs)
    if numeric:
        set_up_range(ax, "y", pairs[0][0], name)
    else:
        ax.set_yticks(range(len(words)), [style.plain(word) for word in words])
        ax.set_ylim(-0.5, len(words) - 0.5)
    entries = []
    for number, (label, own) in enumerate(found.items()):
        look = style.look(view, label)
        x = [at[show(cell.cell.fixed.get(SIZE, ""))] for cell, _ in own]
        aside = ax.transData + ScaledTranslation(
            (number - (len(found) - 1) / 2) / 9, 0, ax.figure.dpi_scale_trans
        )
        mark: Artist
        for place, (_, choice) in zip(x, own, strict=True):
            y = np.array(choice.values if numeric else list(map(words.index, choice.values)))
            if not numeric:
                y = y + np.linspace(-0.3, 0.3, len(y) + 2)[1:-1]
            (mark,) = ax.plot(
                [place] * len(y), y, ls="none", ms=4, alpha=0.4, transform=aside, **look
            )
            ax.update_datalim([(place, own_y) for own_y in y])
        if numeric:
            before = {*ax.lines, *ax.collections}
            means = [astuple(choice.typical) for _, choice in own if choice.typical]
            mark = style.curve(ax, x, np.transpose(means), look)
            for drawn in {*ax.lines, *ax.collections} - before:  # beside its own dots
                drawn.set_transform(aside)
        entries.append((mark, style.plain(label)))
    ax.autoscale_view()
    style.legend(ax, entries)
    return ax
