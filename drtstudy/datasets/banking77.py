"""Banking77 (Casanueva et al.): 10,003 training and 3,080 test questions, in 77 intents."""

import csv
from dataclasses import replace

import numpy as np

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.data.schema import InputSchema
from drtstudy.datasets.downloads import cached_file

URL = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275/banking_data/"
SHA256 = {
    "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
}


def load_banking77() -> Dataset:
    train, test = map(_read, SHA256)
    table = np.array(train + test, dtype=object)
    data = from_arrays(table[:, :1], table[:, 1], len(test))
    return replace(data, intake=InputSchema(input_type="text"))


def _read(name: str) -> list[list[str]]:
    with cached_file(f"banking77/{name}", URL + name, SHA256[name]).open(encoding="utf-8") as file:
        return [[row["text"].strip(), row["category"]] for row in csv.DictReader(file)]
