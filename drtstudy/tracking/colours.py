"""The colours of the runs. MLflow has one marker, so a method's cells differ by their shade."""

from collections import defaultdict

import numpy as np

from drtstudy.display.palette import colour_for_any_theme
from drtstudy.study.cells import Cell, cells_of
from drtstudy.study.plan import Study

PALEST, DARKEST = 0.47, 0.1  # luminances that stand out on both a white and a dark page
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
_GAMMA = 2.2


def cell_colours(study: Study) -> dict[str, str]:
    """By cell id. Later points of a grid are darker, and a sweep point is like its source."""
    cells = cells_of(study)
    of_method: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        if not cell.sweep:
            of_method[cell.method.label].append(cell)
    colours = {}
    for label, own in of_method.items():
        colour = colour_for_any_theme(study.labels.index(label))
        for cell, luminance in zip(own, np.geomspace(PALEST, DARKEST, len(own)), strict=True):
            colours[cell.id] = _shade(colour, luminance) if len(own) > 1 else colour
    return colours | {cell.id: colours[cell.source.id] for cell in cells if cell.source}


def _shade(colour: str, luminance: float) -> str:
    """Mixed with white or with black, until it has that luminance."""
    light = (np.array(list(bytes.fromhex(colour[1:]))) / 255) ** _GAMMA
    own = light @ _LUMINANCE
    if luminance > own:
        light += (1 - light) * (luminance - own) / (1 - own)
    else:
        light *= luminance / own
    return "#" + bytes(round(255 * channel) for channel in light ** (1 / _GAMMA)).hex().upper()
