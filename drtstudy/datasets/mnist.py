"""MNIST (LeCun, Cortes and Burges): 60,000 training and 10,000 test digits."""

import gzip

import numpy as np

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.datasets.downloads import cached_file

URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
SHA256 = {
    "train-images-idx3": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}


def load_mnist() -> Dataset:
    x, y, test_x, test_y = (_read_idx(part) for part in SHA256)
    return from_arrays(np.concatenate([x, test_x]), np.concatenate([y, test_y]), len(test_y))


def _read_idx(part: str) -> np.ndarray:
    import idx2numpy  # a saved model loads without it

    name = f"{part}-ubyte.gz"
    with gzip.open(cached_file(f"mnist/{name}", URL + name, SHA256[part])) as file:
        return idx2numpy.convert_from_file(file)
