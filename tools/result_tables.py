"""Every generated table by its name, and those on the two papers and on the defaults."""

from collections.abc import Callable
from functools import partial

import choosing_tables
import labelling_tables
import pandas as pd
import peer_tables
import protocol_tables
import robustness_tables
import run_tables
import unlabelled_tables
from result_text import SEPARATED, chosen, difference, markdown, read, score, scores

KNN, NOISY = "test_knn_accuracy", "test_noise/1"
VERIFIED = "test_verification_accuracy"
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
PUBLISHED_LFW = {
    "raw": ("74.73", "82.22"),
    "softmax": ("88.72", "95.50"),
    "dml": ("90.28", "96.74"),
    "drt": ("92.33", "97.77"),
}
MCML_STUDIES = ("uci", "usps", "yale")
SOLVER_SETTINGS = {
    "mcml": ("penalty",),
    "mcml-kernel": ("kernel_width", "kernel_penalty"),
    "mcml-nonconvex": ("penalty",),
    "xing": ("penalty",),
    "nca": ("max_iterations", "init_distance"),
    "lda": ("shrinkage",),
    "pca": ("variance",),
}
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


def against_drt(name: str, axis: str, title: str) -> str:
    compared = read(f"{name}-compared")
    rows = (
        [NAMES[method], *(difference(row) for _, row in own.iterrows())]
        for method, own in compared.groupby("method", sort=False)
    )
    return markdown([title, *compared[axis].unique()], rows)


def mnist_decay() -> str:
    cells, rows = read("mnist-decay"), []
    for method, own in cells.groupby("method", sort=False):
        pairs = zip(scores(own, KNN, False), scores(own, NOISY), strict=True)
        rows.append([NAMES[method], *map(" → ".join, pairs)])
    decays = map("{:g}".format, cells.param_weight_decay.unique())
    return markdown(["`weight_decay`", *decays], rows)


def mnist_lambda() -> str:
    curve = read("mnist-lambda").query("sweep == 'lambda-curve'")
    columns = [scores(curve, measure) for measure in TITLES]
    rows = zip(map("{:g}".format, curve.param_lambda), *columns, strict=True)
    return markdown(["λ", *TITLES.values()], rows)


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


def by_size(name: str) -> str:
    cells = read(name)
    rows = (
        [NAMES[method], *scores(own, KNN)]
        for method, own in cells[cells.sweep.isna()].groupby("method", sort=False)
    )
    sizes = cells.train_per_class.unique()
    return markdown(["Per class", *sizes], rows)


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


def lfw_features() -> str:
    cells = read("lfw").query("sweep == 'features' or cell == 'drt'")
    heading = ["", *(f"`{kind}`" for kind in cells.param_preprocess_features)]
    return markdown(heading, [["DRT", *scores(cells, VERIFIED)]])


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


def solvers_chosen() -> str:
    cells = pd.concat(map(read, MCML_STUDIES)).query("param_dim == 'auto'")
    rows = (
        [
            f"`{method}`",
            ", ".join(f"`{name}`" for name in names),
            *(
                ", ".join(f"{cell[f'param_{name}']:.2g}" for name in names)
                for _, cell in cells[cells.method == method].iterrows()
            ),
        ]
        for method, names in SOLVER_SETTINGS.items()
    )
    return markdown(["", "Settings", *cells.dataset.unique()], rows)


_SEARCHED = ("lambda", "t_init", "t_pos_scale", "pair_weighting", "init_scale", "init_distance")
_REGULARISERS = ("weight_decay", "dropout", "input_noise", "augment_strength")
TABLES: dict[str, Callable[[], str]] = {
    "mnist": mnist,
    "mnist-compared": partial(against_drt, "mnist-table", "train_per_class", "Minus DRT"),
    "mnist-chosen": partial(chosen, "mnist-table", (*_SEARCHED, "lr", "weight_decay")),
    "mnist-decay": mnist_decay,
    "mnist-decay-compared": partial(
        against_drt, "mnist-decay", "weight_decay", "Minus DRT, under noise"
    ),
    "mnist-lambda": mnist_lambda,
    "mnist-plane": mnist_plane,
    "mnist-lambda-chosen": partial(
        chosen, "mnist-lambda", ("lambda", "init_scale", "lr", "weight_decay")
    ),
    "moons": moons,
    "moons-chosen": partial(chosen, "moons", ("lambda", "init_scale", "step_size", "l2_penalty")),
    "moons-methods": moons_methods,
    "thresholds": thresholds,
    "regularisers": regularisers,
    "regularisers-chosen": partial(
        chosen,
        "regularisers",
        ("lambda", "t_pos_scale", "init_scale", "lr", *_REGULARISERS),
    ),
    "mnist-best": partial(by_size, "mnist-best"),
    "lfw": lfw,
    "lfw-lambda": lfw_lambda,
    "lfw-features": lfw_features,
    "lfw-chosen": partial(
        chosen,
        "lfw",
        ("lambda", "t_pos_scale", "init_scale", "init_distance", "lr", "weight_decay"),
    ),
    "mcml-full": partial(errors, "auto"),
    "mcml-plane": partial(errors, "2"),
    "mcml-chosen": solvers_chosen,
    **robustness_tables.TABLES,
    **choosing_tables.TABLES,
    **peer_tables.TABLES,
    **protocol_tables.TABLES,
    **run_tables.TABLES,
    **unlabelled_tables.TABLES,
    **labelling_tables.TABLES,
}
