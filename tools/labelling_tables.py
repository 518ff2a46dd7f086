"""The tables on choosing and checking labels, from the files in docs/results/."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from result_text import markdown, mean_difference, read

from drtstudy.analysis.forecast import FITTED_SIZES, extrapolated

OURS = "coverage and doubt"
_STRATEGIES = {
    OURS: "`suggest` with a model, and `--random 0`",
    "with random rows": "`suggest` with a model, and a fifth at random",
    "coverage": "`suggest` without a model, and `--random 0`",
    "random": "Random rows",
    "random, twice as many": "Twice as many random rows",
}


def banking77() -> str:
    found = read("labelling-banking77")
    usual = found[found.tested == "random rows"].groupby("labels")
    without = found[found.tested == "chosen rows"].set_index("labels")
    rows = (
        [
            labels,
            "{:.1f} ({:.1f}–{:.1f})".format(*100 * own.refitted.agg(["mean", "min", "max"])),
            *(f"{100 * value:.1f}" for value in (own.reported.mean(), own["true"].mean())),
            *(f"{100 * without.at[labels, name]:.1f}" for name in ("refitted", "reported", "true")),
        ]
        for labels, own in usual
    )
    heading = ["The model", "Reported", "True"]
    return markdown(["Labels", *heading, *(f"{name}, `--random 0`" for name in heading)], rows)


def strategies() -> str:
    found = read("labelling-strategies")
    rounds = 100 * found.groupby(["strategy", "dataset"]).mean().filter(like="round_")
    overall = rounds.mean(axis=1)
    rows = (
        [
            _STRATEGIES.get(name, f"scikit-activeml's {name}"),
            *(f"{value:.1f}" for value in rounds.loc[name].mean()),
            "" if name == OURS else mean_difference(overall[name] - overall[OURS]),
        ]
        for name in overall.groupby("strategy").mean().sort_values(ascending=False).index
    )
    return markdown(["", "Round 1", "2", "3", "4", "Minus `suggest`, in all rounds"], rows)


def honesty() -> str:
    found = read("labelling-tables")
    found["error"] = 100 * (found.reported - found["true"])
    found["covered"] = found["true"].between(found.low, found.high)
    rows = (
        [
            f"`{tested.split()[0]}`",
            mean_difference(own.groupby(["dataset", "seed"]).error.mean()),
            f"{own.covered.sum()} of {len(own)}",
            f"{100 * (own.high - own.low).mean():.0f}",
        ]
        for tested, own in found.groupby("tested", sort=False)
    )
    heading = ["Reported minus true", "Intervals that hold the true score", "Their mean width"]
    return markdown(["`data.test_on`", *heading], rows)


def audit() -> str:
    precision = 100 * read("labelling-audit").pivot_table("precision", "dataset", "ranking")
    rows = (
        [
            "`audit`" if name == "audit" else name,
            f"{own.mean():.1f}",
            "" if name == "audit" else mean_difference(own - precision["audit"]),
        ]
        for name, own in precision.items()
    )
    return markdown(["", "Precision", "Minus `audit`"], rows)


def checked_forecasts() -> Iterator[dict[str, float]]:
    """From each stretch of a curve, the labels that its next two accuracies should take."""
    for _, curve in read("labelling-curves").groupby("dataset"):
        accuracies = curve.filter(like="accuracy_").to_numpy()
        scores = [
            (n, [*own[~np.isnan(own)]]) for n, own in zip(curve.labels, accuracies, strict=True)
        ]
        for last in range(FITTED_SIZES, len(scores)):
            found = extrapolated(dict(scores[:last]), curve.test_rows.iloc[0])
            for labels, later in scores[last : last + 2]:
                if found and found.accuracy < np.mean(later) < 1:
                    needed = found.labels_for(float(np.mean(later)))
                    yield vars(needed) | {"true": labels, "teaches": curve.teaches.iloc[0]}


def forecasts() -> str:
    found = pd.DataFrame(checked_forecasts())
    found["off"] = np.exp(np.log(found["mean"] / found["true"]).abs())
    rows = (
        [
            "Those that set the constants" if teaches else "The others",
            len(own),
            f"{own.off.median():.2f}",
            *(
                f"{100 * hits.mean():.0f}%"
                for hits in (
                    own.off <= 2,
                    own["true"].between(own.low, own.high),
                    np.isinf(own.high),
                )
            ),
        ]
        for teaches, own in found.groupby("teaches")
    )
    heading = ["Forecasts", "Median factor off", "Within a factor of 2", "In the range"]
    return markdown(["Data sets", *heading, "Range has no upper end"], rows)


TABLES: dict[str, Callable[[], str]] = {
    "labelling-banking77": banking77,
    "labelling-strategies": strategies,
    "labelling-honesty": honesty,
    "labelling-audit": audit,
    "labelling-forecasts": forecasts,
}
