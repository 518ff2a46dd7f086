"""Eight alphabets of Omniglot (Lake, Salakhutdinov and Tenenbaum), 20 drawings to a character.

The five of its first small set train, one more validates, and two test.
"""

import zipfile
from dataclasses import replace

import numpy as np

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.data.schema import InputSchema
from drtstudy.datasets.downloads import cached_file

URL = "https://raw.githubusercontent.com/brendenlake/omniglot/057f034/python/"
SHA256 = {
    "small1": "f38eb80f801274ac2b4dff5b24289016bfaba4a7d5bb50deebf27104ad6cb8a4",
    "small2": "3ccaa407515a8778e5d0861875af38b17e418f301ad5bb3b5a6b65d901a41c7f",
}
VALIDATION = ("Sanskrit",)
TEST = ("Japanese_(katakana)", "Tagalog")


def load_omniglot() -> Dataset:
    """Each row holds the bytes of a PNG file."""
    train, others = map(_read, SHA256)
    validation, test = ([d for d in others if d[0].startswith(own)] for own in (VALIDATION, TEST))
    table = np.array(train + validation + test, dtype=object)
    data = from_arrays(table[:, 1:], table[:, 0], len(test))
    intake = InputSchema(images=True)
    return replace(data, validation_rows=len(validation), intake=intake, new_classes=True)


def _read(part: str) -> list[tuple[str, bytes]]:
    name = f"images_background_{part}.zip"
    with zipfile.ZipFile(cached_file(f"omniglot/{name}", URL + name, SHA256[part])) as archive:
        drawings = sorted(n for n in archive.namelist() if n.endswith(".png") and "/._" not in n)
        return [("/".join(n.split("/")[-3:-1]), archive.read(n)) for n in drawings]
