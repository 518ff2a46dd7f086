"""The score against the number of labels, and how many more would reach a given accuracy.

The error is taken to fall as a power of the number of labels, as it did over the last few sizes.
"""

import math
from dataclasses import dataclass

import numpy as np

from drtstudy.analysis.intervals import Interval
from drtstudy.analysis.picks import pick_among
from drtstudy.analysis.view import StudyView
from drtstudy.ledger.status import CellStatus

FITTED_SIZES = 3
# Real curves bend. These are the usual ratio of the next exponent to the last, and its range, as
# set on the curves of docs/results/labelling.md.
BEND, LEAST_BEND, MOST_BEND = 0.9, 0.75, 1.15
FARTHEST = 10  # times the labels. Beyond that, no number is given


@dataclass(frozen=True)
class Point:
    labels: float
    cell: CellStatus  # what validation picks there


@dataclass(frozen=True)
class Forecast:
    labels: float  # at the curve's last point, as is the error
    error: Interval
    exponent: Interval

    @property
    def accuracy(self) -> float:
        return 1 - self.error.mean

    def labels_for(self, accuracy: float) -> Interval:
        """In all, and no fewer than now. A number past `FARTHEST` is infinite."""

        def needed(error: float, exponent: float) -> float:
            fall = math.log(error / (1 - accuracy))
            if fall <= 0:
                return self.labels
            reachable = fall <= exponent * math.log(FARTHEST)
            return self.labels * math.exp(fall / exponent) if reachable else math.inf

        usual, worst, best = (needed(*course) for course in self._courses())
        return Interval(usual, best, worst)

    def accuracy_at(self, labels: float) -> Interval:
        shrink = self.labels / labels
        return Interval(*(1 - error * shrink ** max(power, 0) for error, power in self._courses()))

    def _courses(self) -> list[tuple[float, float]]:
        """The usual, the worst and the best error and exponent."""
        error, power = self.error, self.exponent
        return [(error.mean, power.mean), (error.high, power.low), (error.low, power.high)]


def curves(view: StudyView, dataset: str | None) -> dict[str, list[Point]]:
    """For each way of sampling, in the order of the sizes."""
    found: dict[str, list[Point]] = {}
    for size in view.sizes(dataset):
        cells = view.at_size(dataset, size)
        for sampling in dict.fromkeys(each.cell.sampling for each in cells):
            best = pick_among(view, [each for each in cells if each.cell.sampling == sampling])
            if best:
                rows = [r.facts["train_rows"] for s in best.splits for r in s.complete_replicates]
                found.setdefault(sampling, []).append(Point(float(np.mean(rows)), best))
    return found


def forecasts(view: StudyView, dataset: str | None) -> dict[str, Forecast]:
    """For each way of sampling that has enough sizes, and an error left to lose."""
    key = f"test_{view.accuracy}"
    tested = sum(pools["test"] for pools in view.header.data[view.plan(dataset).name].pools)
    found = {}
    for sampling, points in curves(view, dataset).items():
        scores = {
            point.labels: [
                r.measures[key] for s in point.cell.splits for r in s.complete_replicates
            ]
            for point in points
            if view.has(point.cell, view.accuracy)
        }
        forecast = extrapolated(scores, tested)
        if forecast:
            found[sampling] = forecast
    return found


def extrapolated(scores: dict[float, list[float]], test_rows: int) -> Forecast | None:
    """From the replicates' accuracies at each number of labels."""
    sizes = sorted(scores)[-FITTED_SIZES:]
    errors = np.array([1 - np.mean(scores[size]) for size in sizes])
    if len(sizes) < FITTED_SIZES or errors.min() <= 0:
        return None
    exponent = float(-np.polyfit(np.log(sizes), np.log(errors), 1)[0])
    bent = Interval(BEND * exponent, LEAST_BEND * exponent, MOST_BEND * exponent)
    last = scores[sizes[-1]]
    error = float(errors[-1])
    variance = np.var(last) / max(len(last) - 1, 1) + error * (1 - error) / test_rows
    off = math.exp(math.sqrt(variance) / error)  # one standard error, as a factor
    return Forecast(sizes[-1], Interval(error, error / off, min(error * off, 1)), bent)
