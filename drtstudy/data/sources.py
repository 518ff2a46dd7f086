"""From a study's `data.source` to its rows."""

from pathlib import Path

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.data.mnist import load_mnist
from drtstudy.data.npz import read_npz
from drtstudy.study.plan import BUILT_IN_SOURCES


def load_source(source: str, folder: Path) -> Dataset:
    """A built-in data set by name, or a file whose path is relative to `folder`."""
    if source not in BUILT_IN_SOURCES:
        return read_npz(folder / Path(source).expanduser())
    if source == "mnist":
        return load_mnist()
    from sklearn import datasets  # slow to import, and only these sources need it

    bundled = getattr(datasets, f"load_{source}")()
    x = bundled.get("images", bundled.data)
    return from_arrays(x, bundled.target_names[bundled.target])
