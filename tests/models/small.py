"""Models from one fit each."""

import numpy as np
import torch

from drtstudy.learning.batches import Sample
from drtstudy.methods.base import Task
from drtstudy.models.fitting import fit_classifier
from tests.studies import run

ONE_FIT = {
    "search": {"trials": 0, "repeats": 1},
    "splits": 1,
    "validation": "holdout",
    "replicates": 1,
    "stress": {},
}


def studied(folder, data, methods, **more):
    """`data` holds the keys of that section, of which `source` may be a pair of arrays."""
    if isinstance(data["source"], tuple):
        np.savez(folder / "d.npz", **dict(zip("Xy", data["source"], strict=True)))
        data = data | {"source": str(folder / "d.npz")}
    return run(ONE_FIT | {"data": data, "methods": methods} | more, folder / "out")


def classes_of_rows(classes, rows, seed, apart=1.0, width=12):
    """Tight classes whose centres lie `apart`."""
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(classes), rows)
    centres = apart * rng.normal(size=(classes, width))
    return centres[y] + 0.15 * rng.normal(size=(len(y), width)), y


def fitted_classifier(config, x, y):
    sample = Sample(torch.tensor(x), torch.tensor(y), x.shape[1:])
    return fit_classifier(Task(sample, config, 0, torch.device("cpu")))
