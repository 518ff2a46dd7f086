"""From a study's `data` section to its rows and its folds of pairs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.datasets import lfw, public
from drtstudy.datasets.downloads import cached_file
from drtstudy.datasets.mnist import load_mnist
from drtstudy.inputs.own import as_dataset, read_rows
from drtstudy.inputs.pairs import read_pairs
from drtstudy.settings.data import DataOptions
from drtstudy.study.objects import NONE, Objects


def _bundled(name: str) -> Dataset:
    from sklearn import datasets  # slow to import, and only these sources need it

    bundled = getattr(datasets, f"load_{name}")()
    return from_arrays(bundled.get("images", bundled.data), bundled.target_names[bundled.target])


LOADERS: dict[str, Callable[[], Dataset]] = {
    **{name: partial(_bundled, name) for name in ("digits", "wine", "iris", "breast_cancer")},
    "moons": public.load_moons,
    "mnist": load_mnist,
    "usps": public.load_usps,
    **{name: partial(public.load_uci, name) for name in public.UCI},
    "yale": partial(public.load_yale, 32),
    "yale64": partial(public.load_yale, 64),
    "lfw": lfw.load_lfw,
}


def load_source(options: DataOptions, folder: Path, objects: Objects = NONE) -> Dataset:
    """A built-in data set by name, or the user's own, whose paths are relative to `folder`."""
    if options.source in LOADERS:
        return LOADERS[options.source]()
    return as_dataset(read_rows(options, folder, objects), options, folder)


def load_folds(pairs: str, folder: Path, data: Dataset) -> list[np.ndarray]:
    path = cached_file(*lfw.VIEW_2) if pairs == "view2" else folder / Path(pairs).expanduser()
    return read_pairs(path, data)
