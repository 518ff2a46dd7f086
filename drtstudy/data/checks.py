"""Signs that a data set will flatter every method. They are reported, and decide nothing."""

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.messages import listed

SAMPLED_ROWS = 5000


def idle_feature_notes(data: Dataset) -> list[str]:
    """For arrays. A table's reader leaves such columns out."""
    if data.one_unit or data.intake.table:
        return []
    low = np.fmin.reduce(data.x)
    high = np.fmax.reduce(data.x)
    return [
        f"Harmless features that are {what}: {listed(np.flatnonzero(mask) + 1, quote=False)}."
        for what, mask in (("constant", low == high), ("empty", low != low))
        if mask.any()
    ]


def id_notes(data: Dataset) -> list[str]:
    """The reader keeps such a column if its name is no id's, since it may be a large count."""
    if data.one_unit or not data.intake.table or len(data.x) < 30:
        return []
    found = []
    for column, values in zip(data.intake.table.columns, data.x[:SAMPLED_ROWS].T, strict=True):
        if column.categorical:
            continue
        whole = (values == values.round()).all() and values.min() >= 10_000
        if whole and len(np.unique(values)) == len(values):
            found.append(column.name)
    if not found:
        return []
    return [
        f"Columns of long whole numbers that never repeat: {listed(found)}. "
        "If they are ids, leave them out (data.ignore)."
    ]


def giveaway_notes(data: Dataset) -> list[str]:
    """Sorting by such a column sorts the classes apart, or each of its few values names one."""
    if data.one_unit:
        return []
    rows = np.random.default_rng(0).permutation(len(data.x))[:SAMPLED_ROWS]  # breaks ties too
    labels = data.labels[rows]
    shares = np.unique(labels, return_counts=True)[1] / len(rows)
    least = len(shares) - 1
    by_chance = len(rows) * (1 - np.square(shares).sum())
    if by_chance - least < 5:
        return []
    found = []
    for place in range(data.x.shape[1]):
        values = data.x[rows, place]
        changes = np.count_nonzero(np.diff(labels[np.argsort(values, kind="stable")]))
        if changes - least <= 0.03 * (by_chance - least) or _names(values, labels):
            found.append(data.intake.table.columns[place].name if data.intake.table else place + 1)
    if not found:
        return []
    return [
        f"Columns that alone give the label away: {listed(found)}. "
        "If new data will not have them, leave them out (data.ignore)."
    ]


def _names(values: np.ndarray, labels: np.ndarray) -> bool:
    distinct, places = np.unique(values, return_inverse=True)
    sizes = np.bincount(labels)
    if len(distinct) > min(2 * len(sizes), len(labels) / 5):
        return False
    pairs, counts = np.unique(places * len(sizes) + labels, return_counts=True)
    most = np.zeros(len(distinct))
    np.maximum.at(most, pairs // len(sizes), counts)
    return len(labels) - most.sum() <= min(0.05 * len(labels), 0.25 * (len(labels) - sizes.max()))
