"""Plots of a study. Each takes its `Results` and an optional Axes, and returns the Axes.

One that does not apply to the study raises `NothingToPlot`, before it draws anything. Where a plot
shows one cell for each method, that is the method's best on validation. Scores are those of the
test pool, or of validation in a study without replicates, and accuracies are in per cent.

The examples use the `results` of the study in the docstring of `drtstudy`.
"""

from drtstudy.plots.choices import chosen
from drtstudy.plots.classes import class_recall, embedding, roc
from drtstudy.plots.confidence import coverage
from drtstudy.plots.labelling import confusion, labels
from drtstudy.plots.scores import along, differences, dimension, scores, training_size
from drtstudy.plots.search import history, importances, setting, setting_plane
from drtstudy.plots.stresses import stress
from drtstudy.plots.style import NothingToPlot
from drtstudy.plots.sweeps import sweep, sweep_losses
from drtstudy.plots.trade_offs import trade_off

__all__ = [
    "NothingToPlot",
    "along",
    "chosen",
    "class_recall",
    "confusion",
    "coverage",
    "differences",
    "dimension",
    "embedding",
    "history",
    "importances",
    "labels",
    "roc",
    "scores",
    "setting",
    "setting_plane",
    "stress",
    "sweep",
    "sweep_losses",
    "trade_off",
    "training_size",
]
