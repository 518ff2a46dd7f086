"""On labels: what the new ones gained, how many more are needed, and which get confused."""

import math

import numpy as np
import pandas as pd

from drtstudy.analysis.forecast import FARTHEST, Forecast, forecasts
from drtstudy.analysis.gains import gain_of
from drtstudy.analysis.paired import ALPHA
from drtstudy.analysis.picks import has_pick, pick
from drtstudy.analysis.view import StudyView
from drtstudy.display.formatting import enumerated, number, title, with_interval
from drtstudy.errors import InputError
from drtstudy.ledger.header import Header
from drtstudy.reporting.tables import Column, Columns

MOST_CONFUSIONS = 10
ERROR_CUTS = (0.2, 0.35, 0.5)  # the shares of today's error whose loss the usual targets mean
_LABELS = {
    "per_class": "labels of equal classes",
    "random": "random labels",
    "coverage": "labels chosen for coverage",
}


def version_line(header: Header) -> str:
    changes = header.succession
    if changes is None:
        return ""
    counts = {"added": changes.added, "corrected": changes.corrected, "removed": changes.removed}
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    if not parts:
        return f"This is version {header.version}, with the same labels on changed data."
    return f"This is version {header.version} of the labels, with {enumerated(parts)}."


def on_new_labels(view: StudyView, briefly: bool = False) -> str:
    changes = view.header.succession
    gain = gain_of(view)
    if changes is None or gain is None:
        return version_line(view.header)
    measure = gain.measure
    answer = "The data cannot tell whether the change helps."
    if gain.difference.p < ALPHA:
        answer = "The change helps." if gain.difference.mean > 0 else "The change does harm."
    if briefly:
        return f"{version_line(view.header)} {answer}"
    difference = with_interval(measure, gain.difference, signed=True)
    return (
        f"{version_line(view.header)} {answer} On the same {gain.test_rows:,} test rows, the "
        f"{title(measure)} went from {number(measure, gain.before)}% to "
        f"{number(measure, gain.now)}%, by {difference}. The earlier pick was trained on "
        f"{changes.earlier_rows:,} rows, and this one on {gain.train_rows:,}."
    )


def on_more_labels(view: StudyView, dataset: str) -> str:
    """For the pick's way of sampling, and the nearest of the usual targets."""
    sampling = pick(view, dataset).cell.sampling if has_pick(view, dataset) else ""
    forecast = forecasts(view, dataset).get(sampling)
    target = next(iter(_usual_targets(forecast)), None) if forecast else None
    if forecast is None or target is None:
        return ""
    return needs_in_words(view, sampling, forecast, target)


def needs_in_words(view: StudyView, sampling: str, forecast: Forecast, accuracy: float) -> str:
    aim = f"{100 * accuracy:g}% {title(view.declared[view.accuracy])}"
    have = f"{forecast.labels:,.0f} {_LABELS[sampling]}"
    if accuracy <= forecast.accuracy:
        return (
            f"With {have}, the test score is {100 * forecast.accuracy:.1f}%, so {aim} is reached."
        )
    usual, low, high = _more(forecast, accuracy)
    if math.isinf(usual):
        return f"From {have}, reaching {aim} would probably take over {FARTHEST} times as many."
    most = "far more" if math.isinf(high) else f"{high:,.0f}"
    return f"From {have}, reaching {aim} would take about {usual:,.0f} more ({low:,.0f} to {most})."


def checked_forecasts(
    view: StudyView, dataset: str | None, accuracy: float | None
) -> dict[str, Forecast]:
    if accuracy is not None and not 0 < accuracy < 1:
        raise InputError(
            f"The accuracy is {accuracy:g}, but must lie between 0 and 1, as 0.9 does."
        )
    found = forecasts(view, dataset)
    if not found:
        raise InputError(
            "A forecast needs test scores below 100% at three training sizes. Run the study with, "
            "say, `train_per_class: {grid: [5, 10, 20]}`."
        )
    return found


def forecast_frame(found: dict[str, Forecast], accuracy: float | None = None) -> pd.DataFrame:
    rows = [
        (sampling, round(forecast.labels), forecast.accuracy, target, *_more(forecast, target))
        for sampling, forecast in found.items()
        for target in ([accuracy] if accuracy else _usual_targets(forecast))
    ]
    columns = ["sampling", "labels", "accuracy", "target", "more", "more_low", "more_high"]
    return pd.DataFrame(rows, columns=columns)


def _usual_targets(forecast: Forecast) -> list[float]:
    """In whole per cent, or in tenths of one where the error is small."""
    digits = 2 if forecast.error.mean > 0.05 else 3
    targets = (round(1 - forecast.error.mean * (1 - cut), digits) for cut in ERROR_CUTS)
    return [target for target in dict.fromkeys(targets) if forecast.accuracy < target < 1]


def _more(forecast: Forecast, accuracy: float) -> list[float]:
    """The usual, the least and the most further labels, to two digits."""
    total = forecast.labels_for(accuracy)
    ends = total.mean, total.low, total.high
    return [float(f"{np.ceil(end - forecast.labels):.2g}") for end in ends]


def forecast_table(frame: pd.DataFrame) -> Columns:
    def counts(name: str) -> list[str]:
        return ["far more" if math.isinf(count) else f"{count:,.0f}" for count in frame[name]]

    ends = zip(counts("more_low"), counts("more_high"), strict=True)
    return [
        Column("sampling", list(frame["sampling"]), numeric=False),
        Column("labels now", counts("labels")),
        Column("% now", [f"{100 * share:.1f}" for share in frame["accuracy"]]),
        Column("% wanted", [f"{100 * share:g}" for share in frame["target"]]),
        Column("more labels", counts("more")),
        Column("range", [f"{low} to {high}" if low != high else "" for low, high in ends]),
    ]


def confusion_table(errors: pd.DataFrame) -> Columns:
    commonest = errors.head(MOST_CONFUSIONS)
    return [
        Column("label", list(commonest["label"]), numeric=False),
        Column("is taken for", list(commonest["predicted"]), numeric=False),
        Column("wrong answers", [f"{count:,}" for count in commonest["answers"]]),
        Column("% of that label", [f"{100 * share:.1f}" for share in commonest["share"]]),
    ]
