"""Signs that a data set will flatter every method. They are reported, and decide nothing."""

import hashlib

import numpy as np

from drtstudy.data.dataset import Dataset
from drtstudy.data.preprocess import fit_preprocessor
from drtstudy.messages import listed
from drtstudy.settings.shared import PreprocessSettings

SAMPLED_ROWS = 5000
NEAR_QUERIES = 2000
NEAR_RANK, NEAR_RATIO = 20, 0.15  # against its 20th neighbour, a near-duplicate is this close
NEAR_LEAST_FEATURES = 5  # in fewer, rows come that close by chance


def row_digests(x: np.ndarray) -> np.ndarray:
    contents = (row[0].encode() if x.dtype == object else row.tobytes() for row in x)
    digests = (hashlib.sha1(content, usedforsecurity=False).digest() for content in contents)
    return np.fromiter(digests, dtype="S20", count=len(x))


def duplicate_notes(data: Dataset) -> list[str]:
    _, first, copy_of = np.unique(
        row_digests(data.compared), return_index=True, return_inverse=True
    )
    if not (repeats := len(data.x) - len(first)):
        return []
    clashes = int((data.labels != data.labels[first][copy_of]).sum())
    other = f", {clashes:,} of them with another label" if clashes else ""
    return [f"Duplicates of an earlier row: {repeats:,}{other}."]


def idle_feature_notes(data: Dataset) -> list[str]:
    """For arrays. A table's reader leaves such columns out."""
    if data.one_unit or data.intake.table:
        return []
    low, high = np.fmin.reduce(data.x), np.fmax.reduce(data.x)
    return [
        f"Harmless features that are {what}: {listed(np.flatnonzero(mask) + 1, quote=False)}."
        for what, mask in (("constant", low == high), ("empty", low != low))
        if mask.any()
    ]


def id_notes(data: Dataset) -> list[str]:
    """The reader keeps such a column if its name is no id's, since it may be a large count."""
    found = []
    for place, column in enumerate(data.intake.table.columns if data.intake.table else []):
        if data.one_unit or column.categorical or len(values := data.x[:SAMPLED_ROWS, place]) < 30:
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
    least, by_chance = len(shares) - 1, len(rows) * (1 - np.square(shares).sum())
    found = []
    for place in range(data.x.shape[1]) if by_chance - least >= 5 else ():
        changes = np.count_nonzero(np.diff(labels[np.argsort(data.x[rows, place], kind="stable")]))
        if changes - least <= 0.03 * (by_chance - least) or _names(data.x[rows, place], labels):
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
    np.maximum.at(most := np.zeros(len(distinct)), pairs // len(sizes), counts)
    return len(labels) - most.sum() <= min(0.05 * len(labels), 0.25 * (len(labels) - sizes.max()))


def near_duplicate_notes(data: Dataset) -> list[str]:
    """Rows that are far closer to a row of another group than to their other neighbours."""
    from sklearn.neighbors import NearestNeighbors

    distinct = np.sort(np.unique(row_digests(data.x), return_index=True)[1])
    numbers = data.x.shape[1] - len(data.intake.categorical)
    if numbers < NEAR_LEAST_FEATURES or len(distinct) <= NEAR_RANK:
        return []
    asked = np.random.default_rng(0).permutation(len(distinct))[:NEAR_QUERIES]
    settings = PreprocessSettings(pca=64 if data.x.shape[1] > 256 else "none")
    fitted = fit_preprocessor(
        data.x[distinct[asked]], data.one_unit, settings, data.intake.categorical
    )
    z, groups = fitted.transform(data.x)[distinct], data.groups[distinct]
    search = NearestNeighbors(n_neighbors=NEAR_RANK + 1, algorithm="brute").fit(z)
    distances, neighbours = search.kneighbors(z[asked])
    near = (distances < NEAR_RATIO * distances[:, -1:]) & (
        groups[neighbours] != groups[asked, None]
    )
    if not (count := int(near.any(axis=1).sum())):
        return []
    return [
        f"Rows with a near-duplicate: {count:,} of {len(asked):,} examined. If they are shots of "
        "one burst or repeated measurements, tie them with data.group, or the scores will be too "
        "good."
    ]
