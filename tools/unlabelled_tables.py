"""The tables on what unlabelled rows are worth, from the files in docs/results/."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from result_text import markdown, mean_difference, read, score
from robustness_tables import ATTACK, CERTIFIED, NOISE

CLEAN = "test_accuracy"
BALANCED = "test_balanced_accuracy"


def _methods(name: str) -> pd.DataFrame:
    return read(name).query("sweep.isna()")


def mnist() -> str:
    titles = {CLEAN: "Clean", NOISE: "Noise of 1 unit", ATTACK: "Attacked"} | CERTIFIED
    rows = (
        [f"`{cell.method}`", *(score(cell, measure) for measure in titles)]
        for _, cell in _methods("mnist-unlabelled").iterrows()
    )
    return markdown(["", *titles.values()], rows)


def by_labels(name: str, methods: list[str], measure: str) -> str:
    cells = read(name)
    cells = cells[cells.sweep.str.startswith("labels", na=True) & cells.method.isin(methods)]
    found = {(c.train_per_class, c.method): score(c, measure) for _, c in cells.iterrows()}
    rows = (
        [size, *(found.get((size, method), "") for method in methods)]
        for size in sorted(cells.train_per_class.unique())
    )
    return markdown(["Labels per class", *(f"`{method}`" for method in methods)], rows)


def harm() -> str:
    found = read("unlabelled-harm")
    picks = 100 * found.pivot_table("accuracy", ["dataset", "draw"], "unlabelled", sort=False)
    gains = picks.drop(columns="none").sub(picks["none"], axis=0)
    rows = (
        [
            kind.capitalize(),
            f"{picks[kind].mean():.1f}",
            mean_difference(gains[kind]),
            f"{gains[kind].min():+.1f}".replace("-", "−"),
        ]
        for kind in gains
    )
    return markdown(["Unlabelled rows", "The pick", "Minus that without them", "Worst draw"], rows)


TABLES: dict[str, Callable[[], str]] = {
    "unlabelled-mnist": mnist,
    "unlabelled-banking77-labels": partial(
        by_labels, "banking77-unlabelled", ["logistic", "ensemble"], BALANCED
    ),
    "unlabelled-harm": harm,
}
