"""The training samples of `sampling: coverage`, which are chosen once and stored with the pools.

Another processor could round a tie the other way, and the methods would then get different rows.
"""

from dataclasses import replace

import numpy as np
from torch import Tensor

from drtstudy.data.dataset import Dataset
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.data.splits import sample_size
from drtstudy.errors import InputError
from drtstudy.learning.coverage import MOST_ROWS, covering_rows
from drtstudy.ledger.folder import COVERING_ROWS, Ledger
from drtstudy.models.fitting import fit_preprocessing
from drtstudy.seeds import seed_for
from drtstudy.settings.forms import Range, listed_values
from drtstudy.settings.shared import PreprocessSettings
from drtstudy.study.cells import Cell

FITTED_ROWS = 5000
TEXT_COMPONENTS = 128


def with_covering(
    split_data: SplitDataset, cells: list[Cell], stored: Ledger | None
) -> SplitDataset:
    """For these cells of one data set."""
    name = cells[0].dataset
    data = split_data.data
    forms = [cell.space["train_per_class"] for cell in cells]
    if any(isinstance(form, Range) for form in forms):
        raise InputError("sampling: coverage needs a value or a grid for train_per_class.")
    sizes = {size for form in forms for size in listed_values(form) if isinstance(size, int)}
    covering = {}
    for number, split in enumerate(split_data.splits):
        pools = stored.pools(name, number) if stored and stored.has_pools(name, number) else {}
        for count in {sample_size(data.labels[split.train], size) for size in sizes}:
            rows = pools.get(f"{COVERING_ROWS}{count}")
            if rows is None:
                rows = _covering(data, split.train, count, seed_for(split_data.seed, "coverage"))
            covering[number, count] = rows.astype(int)
    return replace(split_data, covering=covering)


def coverage_space(data: Dataset, rows: np.ndarray) -> Tensor:
    """These rows as a study's default preprocessing sees them. No label enters."""
    settings = PreprocessSettings() if data.numeric else PreprocessSettings(pca=TEXT_COMPONENTS)
    fitted = data.x[rows[:: 1 + len(rows) // FITTED_ROWS]]
    stages = fit_preprocessing(fitted, data.one_unit, settings, data.intake.categorical)
    return stages.transform(data.x[rows])


def _covering(data: Dataset, pool: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The pool is shuffled, since its order may follow the classes and would settle ties."""
    rows = np.random.default_rng(seed).permutation(pool)[: max(MOST_ROWS, count)]
    if count == len(rows):
        return np.sort(rows)
    return np.sort(rows[covering_rows(coverage_space(data, rows), count)])
