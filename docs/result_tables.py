"""The tables of results.md, from the files in docs/results/."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).with_name("results")
KNN, NOISY = "test_knn_accuracy", "test_perturbed_accuracy"
NAMES = {"raw": "Pixels", "softmax": "Softmax", "dml": "DML", "drt": "DRT", "mcml": "MCML"}

# From Huang, Qiu, Sapiro and Calderbank, "Discriminative Robust Transformation Learning".
PUBLISHED_MNIST = {
    "raw": ("81.91", "86.18", "86.86", "88.49"),
    "softmax": ("87.51", "89.89", "91.24", "92.75"),
    "dml": ("92.32", "94.45", "95.67", "96.19"),
    "drt": ("94.14", "95.20", "96.05", "96.21"),
}
PUBLISHED_MOONS = {
    "test_empirical_loss": ("1.60", "1.60", "1.94"),
    "test_generalization_error": ("10.59", "9.51", "8.80"),
    KNN: ("92.20", "98.30", "91.55"),
}
TITLES = {"test_empirical_loss": "R_emp", "test_generalization_error": "R − R_emp", KNN: "1-NN"}

Rows = Iterable[Sequence[object]]


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(FOLDER / f"{name}.csv")


def markdown(heading: Sequence[object], rows: Rows) -> str:
    lines = (heading, ["---"] * len(heading), *rows)
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def score(cell: pd.Series, measure: str, interval: bool = True) -> str:
    scale, digits = (100, 1) if measure.endswith("accuracy") else (1, 2)
    mean, low, high = (
        scale * cell.get(measure + end, float("nan")) for end in ("", "_ci_low", "_ci_high")
    )
    if pd.isna(mean):
        return ""
    ends = [f"{end:.{digits}f}" for end in (low, high)]
    around = f" ({(' to ' if low < 0 else '–').join(ends)})" if interval and pd.notna(low) else ""
    return f"{mean:.{digits}f}{around}".replace("-", "−")


def scores(cells: pd.DataFrame, measure: str, interval: bool = True) -> list[str]:
    return [score(cell, measure, interval) for _, cell in cells.iterrows()]


def difference(row: pd.Series) -> str:
    text = f"{100 * row.difference:+.1f} ({100 * row.ci_low:+.1f} to {100 * row.ci_high:+.1f})"
    return (f"**{text}**" if row.conclusion in ("better", "worse") else text).replace("-", "−")


def runs() -> str:
    rows = []
    for path in sorted(FOLDER.glob("*.json")):
        about = json.loads(path.read_text())
        command = f"`drtstudy run studies/{path.stem}.yaml`"
        rows.append(
            [command, f"{about['trials']:,}", f"{about['minutes']:.0f}", about["processor"]]
        )
    return markdown(["Command", "Trials", "Minutes", "Two cores of"], rows)


def chosen(name: str, settings: Sequence[str]) -> str:
    cells = read(name).query("sweep.isna() and method != 'raw'")
    values = cells[[f"param_{setting}" for setting in settings]].map(
        lambda value: "" if pd.isna(value) else value if isinstance(value, str) else f"{value:g}"
    )
    rows = ([cell, *row] for cell, row in zip(cells.cell, values.to_numpy(), strict=True))
    return markdown(["Cell", *(f"`{setting}`" for setting in settings)], rows)


def mnist() -> str:
    cells, rows = read("mnist-table"), []
    for method, name in NAMES.items():
        own = cells[cells.method == method]
        rows.append([f"**{name}**", *scores(own, KNN)])
        if method == "softmax":  # the paper scores it by its head
            rows.append(["its head", *scores(own, "test_head_accuracy")])
        if method in PUBLISHED_MNIST:
            rows.append(["*published*", *(f"*{value}*" for value in PUBLISHED_MNIST[method])])
    return markdown(["Per class", *cells.train_per_class.unique()], rows)


def mnist_compared() -> str:
    compared = read("mnist-table-compared")
    rows = (
        [NAMES[method], *(difference(row) for _, row in own.iterrows())]
        for method, own in compared.groupby("method", sort=False)
    )
    return markdown(["Minus DRT", *compared.train_per_class.unique()], rows)


def mnist_noise() -> str:
    cells = read("mnist-table")
    rows = ([name, *scores(cells[cells.method == m], NOISY, False)] for m, name in NAMES.items())
    return markdown(["Under noise", *cells.train_per_class.unique()], rows)


def mnist_lambda() -> str:
    curve = read("mnist-lambda").query("sweep == 'lambda-curve'")
    columns = [scores(curve, measure) for measure in (*TITLES, NOISY)]
    rows = zip(map("{:g}".format, curve.param_lambda), *columns, strict=True)
    return markdown(["λ", *TITLES.values(), "Under noise"], rows)


def mnist_plane() -> str:
    points = read("mnist-lambda").dropna(subset="sweep").sort_values("param_kappa")
    shared = points[points.sweep == "plane"].param_lambda.unique()
    rows = ([f"λ = {lam:g}", *scores(points[points.param_lambda == lam], KNN)] for lam in shared)
    return markdown(["1-NN", *(f"κ = {kappa:g}" for kappa in points.param_kappa.unique())], rows)


def moons() -> str:
    cells, rows = read("moons"), []
    curve, denoised = (cells[cells.sweep == name] for name in ("lambda-curve", "denoised-curve"))
    for measure, title in TITLES.items():
        rows.append([f"**{title}**", *scores(curve, measure)])
        rows.append(["`denoised`", *scores(denoised, measure)])
        rows.append(["*published*", *(f"*{value}*" for value in PUBLISHED_MOONS[measure])])
    return markdown(["λ", *map("{:g}".format, curve.param_lambda)], rows)


def moons_methods() -> str:
    cells = read("moons").query("sweep.isna()")
    return markdown(["", *(f"`{name}`" for name in cells.method)], [["1-NN", *scores(cells, KNN)]])


def thresholds() -> str:
    """Validation scores, which the recommendation rests on, and then the test differences."""
    cells, compared = read("thresholds"), read("thresholds-compared").set_index("cell")
    cells["arm"] = cells.cell.str.partition(": ")[2]
    rows = []
    for arm, own in cells.groupby("arm", sort=False):
        tests = (
            difference(compared.loc[c])
            if c in compared.index
            else score(own.set_index("cell").loc[c], KNN)
            for c in own.cell
        )
        rows.append([f"`{arm}`", f"{100 * own.val_knn_accuracy.mean():.1f}", *tests])
    return markdown(["Arm", "Validation, mean of all", *cells.dataset.unique()], rows)


_SEARCHED = ("lambda", "t_init", "t_pos_scale", "pair_weighting", "init_scale", "init_distance")
TABLES: dict[str, Callable[[], str]] = {
    "runs": runs,
    "mnist": mnist,
    "mnist-compared": mnist_compared,
    "mnist-noise": mnist_noise,
    "mnist-chosen": partial(chosen, "mnist-table", (*_SEARCHED, "lr", "weight_decay")),
    "mnist-lambda": mnist_lambda,
    "mnist-plane": mnist_plane,
    "mnist-lambda-chosen": partial(
        chosen, "mnist-lambda", ("lambda", "init_scale", "lr", "weight_decay")
    ),
    "moons": moons,
    "moons-chosen": partial(chosen, "moons", ("lambda", "init_scale", "step_size", "l2_penalty")),
    "moons-methods": moons_methods,
    "thresholds": thresholds,
}
