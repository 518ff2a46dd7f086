"""The tables on classifiers and confidence, from the files in docs/results/."""

from collections.abc import Callable

import pandas as pd
from result_text import difference, markdown, read, score


def _gap(compared: pd.DataFrame, cell: str) -> str:
    rows = compared[compared.cell == cell]
    return difference(rows.iloc[0]) if len(rows) else ""


def banking77() -> str:
    compared = read("banking77-compared")
    rows = (
        [
            f"`{cell.method}`",
            score(cell, "val_accuracy"),
            score(cell, "test_accuracy"),
            _gap(compared, cell.cell),
            *(score(cell, f"test_{name}", False) for name in ("typos/0.05", "dropped_words/0.2")),
        ]
        for _, cell in read("banking77").iterrows()
    )
    heading = ["Validation", "Test", "Minus `logistic`", "With typos", "With dropped words"]
    return markdown(["Method", *heading], rows)


def uci_picks() -> str:
    cells, rows = read("uci-classifiers").set_index("cell"), []
    for _, row in read("uci-classifiers-picks").iterrows():
        both = (cells.loc[name] for name in (row.cell, row.baseline_cell))
        named = [f"`{cell.method}`, {score(cell, 'test_accuracy', False)}" for cell in both]
        row["conclusion"] = "worse" if row.p_value < 0.05 else "unclear"
        rows.append([f"`{row.dataset}`", *named, difference(row) if row.difference else "0"])
    return markdown(
        ["Data", "Validation's pick", "The best classifier on test", "Difference"], rows
    )


def calibration() -> str:
    cells, rows = read("calibration"), []
    for method, own in cells.groupby("method", sort=False):
        pairs = own[["test_accuracy", "test_calibration_error"]].to_numpy()
        rows.append([f"`{method}`", *(f"{100 * a:.1f} / {100 * error:.1f}" for a, error in pairs)])
    return markdown(["Accuracy / error", *(f"`{n}`" for n in cells.dataset.unique())], rows)


def omniglot() -> str:
    measures = "test_episode_accuracy", "test_open_set_rate"
    rows = (
        [f"`{cell.method}`", *(score(cell, name) for name in measures)]
        for _, cell in read("omniglot").iterrows()
    )
    return markdown(["Method", *(f"`{name.removeprefix('test_')}`" for name in measures)], rows)


TABLES: dict[str, Callable[[], str]] = {
    "banking77": banking77,
    "uci-picks": uci_picks,
    "calibration": calibration,
    "omniglot": omniglot,
}
