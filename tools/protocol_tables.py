"""The tables on what extra labels and repeated searches are worth, from docs/results/."""

from collections.abc import Callable

import pandas as pd
from result_text import SEPARATED, difference, markdown, read, score

PROTOCOLS = ("defaults", "cv", "holdout")
DRAW = ["dataset", "per_class", "protocol", "draw"]


def _by_protocol(rows: pd.DataFrame) -> pd.DataFrame:
    means = rows.pivot_table("test_accuracy", ["dataset", "per_class"], "protocol", sort=False)
    return 100 * means[list(PROTOCOLS)]


def few_labels() -> str:
    """Each protocol's pick is the method with the best validation score in that draw."""
    rows = read("few-labels")
    picks = rows.loc[rows.groupby(DRAW, sort=False).val_accuracy.idxmax()]
    picks = picks[picks.dataset != "mnist"]  # where DRT ran alone
    means = pd.concat([_by_protocol(rows[rows.method == "drt"]), _by_protocol(picks)], axis=1)
    labels = rows.groupby(["dataset", "per_class"])[["labels", "extra_labels"]].max()
    lines = [
        [
            f"`{name}`, {size}",
            "{:,} + {:,}".format(*labels.loc[(name, size)]),
            *("" if pd.isna(value) else f"{value:.1f}" for value in own),
        ]
        for (name, size), own in means.iterrows()
    ]
    lines.append(["**Mean without MNIST**", "", *(f"**{m:.1f}**" for m in means.dropna().mean())])
    heading = [f"{who}, {protocol}" for who in ("DRT", "The pick") for protocol in PROTOCOLS]
    return markdown(["Data, per class", "Labels + holdout", *heading], lines)


def defaults() -> str:
    """Beside the same methods in the studies that tuned them."""
    tuned = {
        "drt": ("mnist-robust", "drt"),
        "dml": ("mnist-stress", "dml"),
        "robust-drt": ("mnist-robust", "robust-drt"),
        "robust-mcml": ("mnist-robust", "robust-mcml"),
        "lipschitz": ("mnist-certified", "lipschitz"),
        "augmented-mcml": ("mnist-best", "mcml"),
    }

    def both(cell: pd.Series) -> list[str]:
        return [score(cell, f"test_{name}", False) for name in ("knn_accuracy", "attack/0.25")]

    cells, lines = read("mnist-defaults").set_index("method"), []
    for method, (study, label) in tuned.items():
        other = read(study).query("sweep.isna() and train_per_class == 30")
        lines.append(
            [f"`{method}`", *both(cells.loc[method]), *both(other[other.method == label].iloc[0])]
        )
    heading = ["Clean, defaults", "Attacked, defaults", "Clean, tuned", "Attacked, tuned"]
    return markdown(["", *heading], lines)


def banking77_defaults() -> str:
    cells = read("banking77-defaults").set_index("cell")
    compared = read("banking77-defaults-compared").set_index("cell")
    lines = []
    for name in ("logistic", "tuned-drt"):
        gap = difference(compared.loc[name]) if name in compared.index else ""
        lines.append([f"`{name}`", score(cells.loc[name], "test_accuracy", False), gap])
    return markdown(["Method", "Test, defaults", "Minus `logistic`"], lines)


def seeds() -> str:
    """For statistics.md."""
    rows, lines = read("seeds"), []
    rows["stressed"] = rows.metric.str.contains("/")
    for design, own in rows.groupby("design", sort=False):
        by_stress = own.conclusion.isin(SEPARATED).groupby(own.stressed)
        lines.append([design.capitalize(), *(f"{s.sum()} of {len(s)}" for _, s in by_stress)])
    return markdown(["Design", "Clean", "Under noise of 1 unit"], lines)


TABLES: dict[str, Callable[[], str]] = {
    "few-labels": few_labels,
    "mnist-defaults": defaults,
    "banking77-defaults": banking77_defaults,
    "seeds": seeds,
}
