"""The data of the benchmarks of labelling, and the file to which each adds its rows."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cases import CASES, IMAGE_BACKBONE, TEXT_BACKBONE, pixels, table
from harness import ROOT

from drtstudy.datasets.downloads import cache_folder
from drtstudy.inputs.sources import load_source
from drtstudy.settings.data import DataOptions

# No default of `suggest` or `audit` was set on these.
HELD_OUT = {
    "table": [case.name for case in CASES if case.kind == "table" and not case.teaches],
    "texts": ["banking77"],
    "images": ["mnist", "digits", "orl", "clothing"],
}
KIND_OF = {name: kind for kind, names in HELD_OUT.items() for name in names}
MOST_ROWS = 12_000


def numbers(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Standardised columns and indicators, a backbone's features, or pixels."""
    if name in ("banking77", "hwu64", "snips"):
        path = cache_folder() / name / "train.csv"
        options = {"source": str(path), "label": "2", "backbone": TEXT_BACKBONE}
    elif name == "clothing":
        options = {
            "source": str(cache_folder() / "clothing" / "clothing-96.zip"),
            "backbone": IMAGE_BACKBONE,
            "image_size": [112],
        }
    elif name in ("mnist", "digits", "usps", "orl"):
        options = pixels(name) | ({"image_size": [32]} if name == "orl" else {})
    else:
        frame, categorical = table(name)
        labels = np.unique(frame.pop("target"), return_inverse=True)[1]
        plain = frame.drop(columns=categorical)
        parts = [(plain - plain.mean()) / plain.std().replace(0, 1)]
        parts += [pd.get_dummies(frame[categorical].astype(str))] if categorical else []
        return pd.concat(parts, axis=1).to_numpy(np.float32), labels
    data = load_source(DataOptions(**options), Path())
    x = data.x[:MOST_ROWS].astype(np.float32)
    return (x - x.mean(axis=0)) / x.std(axis=0).mean(), data.labels[:MOST_ROWS]


def settings_for(name: str) -> dict[str, Any]:
    """Those that tell a study what its numbers are."""
    return {} if KIND_OF.get(name, "table") == "table" else {"preprocess": {"scale": "global"}}


def extend(
    file: str, cases: Iterable[tuple[str, int]], rows_of: Callable[[str, int], list[dict[str, Any]]]
) -> None:
    """Adds the rows of each data set and seed that the file in docs/results does not have yet."""
    out = ROOT / "docs" / "results" / file
    rows = pd.read_csv(out).to_dict("records") if out.exists() else []
    for name, seed in cases:
        if not any((row["dataset"], row["seed"]) == (name, seed) for row in rows):
            found = [{"dataset": name, "seed": seed} | row for row in rows_of(name, seed)]
            rows += found
            pd.DataFrame(rows).to_csv(out, index=False, float_format="%.4g")
            print(pd.DataFrame(found).to_string(header=False, index=False), flush=True)
