"""The tables on robustness, from the files in docs/results/."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from result_text import chosen, difference, markdown, read, score, scores

KNN, NOISE, ATTACK = "test_knn_accuracy", "test_noise/1", "test_attack/0.25"
TITLES = {KNN: "Clean", NOISE: "Noise of 1 unit", ATTACK: "Attacked"}
CERTIFIED = {f"{ATTACK}/certified": "Certified"}


def _both(cell: pd.Series) -> str:
    return f"{score(cell, KNN, False)} / {score(cell, ATTACK, False)}"


def methods(name: str, measures: dict[str, str], dataset: str | None = None) -> str:
    """With the differences from the study's baseline, clean and under its leading stress."""
    cells = read(name).query("sweep.isna()")
    cells = cells[cells.dataset == dataset] if dataset else cells
    gaps = [read(f"{name}-{part}").set_index("cell") for part in ("compared", "stress")]
    rows = (
        [
            f"`{cell.method}`",
            *(score(cell, measure) for measure in measures),
            *(difference(gap.loc[cell.cell]) if cell.cell in gap.index else "" for gap in gaps),
        ]
        for _, cell in cells.iterrows()
    )
    stress, baseline = measures[f"test_{gaps[1].metric.iloc[0]}"], gaps[0].baseline.iloc[0]
    against = (f"{title}, minus `{baseline}`" for title in ("Clean", stress))
    return markdown(["", *measures.values(), *against], rows)


def sizes(name: str, dataset: str) -> str:
    """The methods whose settings a sweep carried to the other training sizes."""
    cells = read(name).query("dataset == @dataset").sort_values("train_per_class", kind="stable")
    carried = cells[cells.sweep.str.endswith("sizes", na=True)].groupby("method", sort=False)
    rows = ([f"`{m}`", *own.apply(_both, axis=1)] for m, own in carried if len(own) > 1)
    return markdown([f"{dataset}: clean / attacked", *cells.train_per_class.unique()], rows)


def weights() -> str:
    cells = read("mnist-robust").query("method == 'robust-drt'").sort_values("train_per_class")
    cells = cells[cells.sweep.isin(["weight", "drt-sizes"]) | cells.sweep.isna()]
    rows = (
        [f"w = {weight:.2g}", *own.apply(_both, axis=1)]
        for weight, own in cells.groupby("param_worst_case_weight")
    )
    return markdown(["Clean / attacked", *cells.train_per_class.unique()], rows)


def settings() -> str:
    cells = read("mnist-robust").query("cell == 'robust-drt' or sweep in ('lambda', 'kappa', 't')")
    rows = (
        [
            "chosen" if pd.isna(cell.sweep) else f"`{cell.sweep}`",
            *(f"{cell[f'param_{name}']:.2g}" for name in ("lambda", "kappa", "t_pos_scale")),
            f"`{cell.param_t_init}`",
            *(score(cell, measure) for measure in (KNN, ATTACK)),
        ]
        for _, cell in cells.iterrows()
    )
    return markdown(["Sweep", "λ", "κ", "`t_pos_scale`", "`t_init`", "Clean", "Attacked"], rows)


def stresses() -> str:
    cells = read("mnist-stress")
    measures = [KNN, *cells.filter(regex=r"^test_(usps|\w+/[\d.]+)$")]
    rows = ([f"`{name.removeprefix('test_')}`", *scores(cells, name, False)] for name in measures)
    return markdown(["", *(f"`{method}`" for method in cells.method)], rows)


_SEARCHED = ("worst_case_weight", "worst_case_length", "adversarial", "lambda", "init_scale")
_TABLES = TITLES | {"test_missing/0.3": "30% missing"}
TABLES: dict[str, Callable[[], str]] = {
    "stresses": stresses,
    "robust": partial(methods, "mnist-robust", TITLES),
    "robust-chosen": partial(chosen, "mnist-robust", (*_SEARCHED, "lr", "weight_decay")),
    "robust-sizes": partial(sizes, "mnist-robust", "mnist"),
    "robust-weights": weights,
    "robust-settings": settings,
    "robust-best": partial(methods, "mnist-robust-best", TITLES),
    "certified": partial(methods, "mnist-certified", TITLES | CERTIFIED),
    "spambase": partial(methods, "tables-robust", _TABLES, "spambase"),
    "spambase-sizes": partial(sizes, "tables-robust", "spambase"),
    "breast-cancer": partial(methods, "tables-robust", _TABLES, "breast_cancer"),
    "breast-cancer-sizes": partial(sizes, "tables-robust", "breast_cancer"),
    "quickstart": partial(methods, "quickstart", {"test_accuracy": "Clean", ATTACK: "Attacked"}),
}
