"""The tables on robustness, from the files in docs/results/."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from result_text import difference, markdown, read, score

KNN, NOISE, ATTACK = "test_knn_accuracy", "test_noise/1", "test_attack/0.25"
TITLES = {KNN: "Clean", NOISE: "Noise of 1 unit", ATTACK: "Attacked"}
CERTIFIED = {f"{ATTACK}/certified": "Certified"}


def methods(name: str, measures: dict[str, str]) -> str:
    """With the differences from the study's baseline, clean and under its leading stress."""
    cells = read(name).query("sweep.isna()")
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


TABLES: dict[str, Callable[[], str]] = {
    "robust": partial(methods, "mnist-robust", TITLES),
    "robust-settings": settings,
    "certified": partial(methods, "mnist-certified", TITLES | CERTIFIED),
    "quickstart": partial(methods, "quickstart", {"test_accuracy": "Clean", ATTACK: "Attacked"}),
}
