"""Every generated table by its name, and those on the two papers."""

from collections.abc import Callable
from functools import partial

import choosing_tables
import labelling_tables
import peer_tables
import protocol_tables
import robustness_tables
import run_tables
import unlabelled_tables
from result_text import SEPARATED, difference, markdown, read, score, scores

KNN = "test_knn_accuracy"
VERIFIED = "test_verification_accuracy"
NAMES = {"raw": "Pixels", "softmax": "Softmax", "dml": "DML", "drt": "DRT", "mcml": "MCML"}

# From Huang, Qiu, Sapiro and Calderbank, "Discriminative Robust Transformation Learning".
PUBLISHED_MNIST = {
    "raw": ("81.91", "86.18", "86.86", "88.49"),
    "softmax": ("87.51", "89.89", "91.24", "92.75"),
    "dml": ("92.32", "94.45", "95.67", "96.19"),
    "drt": ("94.14", "95.20", "96.05", "96.21"),
}
PUBLISHED_LFW = {
    "raw": ("74.73", "82.22"),
    "softmax": ("88.72", "95.50"),
    "dml": ("90.28", "96.74"),
    "drt": ("92.33", "97.77"),
}
MCML_STUDIES = ("uci", "usps", "yale")
TITLES = {"test_empirical_loss": "R_emp", "test_generalization_error": "R − R_emp", KNN: "1-NN"}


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


def mnist_lambda() -> str:
    curve = read("mnist-lambda").query("sweep == 'lambda-curve'")
    columns = [scores(curve, measure) for measure in TITLES]
    rows = zip(map("{:g}".format, curve.param_lambda), *columns, strict=True)
    return markdown(["λ", *TITLES.values()], rows)


def regularisers() -> str:
    cells = read("regularisers").set_index("cell")
    against, added = (read(f"regularisers-{n}").set_index("cell") for n in ("compared", "added"))
    rows = [["`isometry`", score(cells.loc["isometry"], KNN), "", ""]]
    for _, gain in added.iterrows():
        alone = gain.baseline_cell
        versus = difference(against.loc[alone]) if alone in against.index else ""
        rows.append([f"`{alone}`", score(cells.loc[alone], KNN), versus, difference(gain)])
    heading = ["Arm", "1-NN", "Minus isometry alone", "Adding isometry"]
    return markdown(heading, rows)


def lfw() -> str:
    cells, compared = read("lfw").set_index("cell"), read("lfw-compared").set_index("cell")
    rows = []
    for method, name in (NAMES | {"raw": "Features alone"}).items():
        cell = cells.loc[method]
        rows.append(
            [
                name,
                f"{score(cell, VERIFIED)}, ± {100 * cell[f'{VERIFIED}_se']:.1f}",
                difference(compared.loc[method]) if method in compared.index else "",
                score(cell, "test_roc_auc", False),
                ", ".join(f"*{value}*" for value in PUBLISHED_LFW.get(method, ())),
            ]
        )
    heading = ["", "Accuracy, ± standard error", "Minus DRT", "AUC", "*Published accuracy, AUC*"]
    return markdown(heading, rows)


def lfw_lambda() -> str:
    curves = read("lfw").query("sweep in ('balanced', 'uniform')")
    rows = ([f"`{name}`", *scores(own, VERIFIED)] for name, own in curves.groupby("sweep"))
    return markdown(["λ", *map("{:g}".format, curves.param_lambda.unique())], rows)


def errors(dim: str) -> str:
    """1-NN error on the data sets of the three MCML studies, each method beside convex MCML."""
    columns: dict[str, dict[str, str]] = {}
    for study in MCML_STUDIES:
        cells, compared = read(study), read(f"{study}-compared")
        compared = compared[compared.baseline_cell.str.endswith(f"dim={dim}")]
        clear = set(compared[compared.conclusion.isin(SEPARATED)].cell)
        cells = cells.dropna(subset=KNN)  # such as LDA in more dimensions than it has
        for _, cell in cells[cells.param_dim.isna() | (cells.param_dim == dim)].iterrows():
            mean, high, low = (100 - 100 * cell[KNN + end] for end in ("", "_ci_low", "_ci_high"))
            text = f"{mean:.1f} ({low:.0f}–{high:.0f})"
            column = columns.setdefault(cell.dataset, {})
            column[cell.method] = f"**{text}**" if cell.cell in clear else text
    rows = (
        [f"`{method}`", *(column.get(method, "") for column in columns.values())]
        for method in next(iter(columns.values()))
    )
    return markdown(["Error", *columns], rows)


TABLES: dict[str, Callable[[], str]] = {
    "mnist": mnist,
    "mnist-lambda": mnist_lambda,
    "regularisers": regularisers,
    "lfw": lfw,
    "lfw-lambda": lfw_lambda,
    "mcml-full": partial(errors, "auto"),
    **robustness_tables.TABLES,
    **choosing_tables.TABLES,
    **peer_tables.TABLES,
    **protocol_tables.TABLES,
    **run_tables.TABLES,
    **unlabelled_tables.TABLES,
    **labelling_tables.TABLES,
}
