"""Finds the copies and near-copies among a data set's rows, which must not test each other."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drtstudy.data.dataset import Dataset, numbered
from drtstudy.data.widths import MAX_CATEGORIES

MOST_NEAR_COPIES = 32  # of one row
GAP = 0.5  # near-copies are at most this far from a row, against the next row after them
GAP_BY_CHANCE = 0.01  # in few dimensions the gap must be wider, to stay this rare among other rows
NARROWEST_GAP = 0.7  # rows that differ in one category and in two lie at 1 and √2
RARE, COMMON = 0.05, 0.5  # shares of the rows that have such a gap
USUAL = 0.05  # a row with this share of the data is a common value, such as all zeros
FEW_VALUES = 64  # of a lone column
THUMBNAIL_SIDE = 16
SKETCH_WIDTH = 256  # wider rows are projected at random, which keeps their distances
BLOCK_ROWS = 2048
PARTITIONS = 3  # of more rows than that into blocks. A pair must share a block in one of them.
FITTING_ROWS = 5000


@dataclass(frozen=True)
class Copies:
    """They are stored with a study, since another processor could round a near-copy apart."""

    groups: np.ndarray  # of each row: the source's groups, joined where they hold copies
    repeats_training: np.ndarray  # marks the rows of the source's own test set that do
    families: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # see `_families`


def find_copies(data: Dataset, tested: np.ndarray, by_class: bool) -> Copies:
    """`tested` marks any rows that are known to be test rows. They do not affect the others.

    A split by class keeps each class in one pool, so there only the copies within a class count.
    """
    links = _all_links(data, tested)
    if by_class:
        links = links[np.equal(*data.labels[links].T)]
    crossing = np.not_equal(*tested[links].T)
    groups = _joined(data.groups, links[~crossing])
    original = _joined(np.arange(len(tested)), links[~crossing])
    copies = Copies(groups, tested & np.isin(original, original[links[crossing]]))
    if not data.unlabelled:
        return copies
    families = _families(data, tested)
    if data.drawn:  # among a few chosen rows, a row's usual neighbour can look like its near-copy
        own = families[: len(tested)]
        copies = replace(copies, repeats_training=tested & np.isin(own, own[~tested]))
    return replace(copies, families=families)


def _families(data: Dataset, tested: np.ndarray) -> np.ndarray:
    """The groups of the labelled rows and then the unlabelled, joined where they hold copies."""
    more = data.unlabelled
    assert more
    both = replace(
        data,
        x=np.concatenate([data.x, more.x]),
        # Any class may have far more rows than labels.
        labels=np.zeros(len(data.x) + len(more.x), int),
        groups=np.concatenate([data.groups, more.groups]),
        items=np.concatenate([data.items, more.items]) if data.intake.text else None,
    )
    return _joined(both.groups, _all_links(both, np.pad(tested, (0, len(more.x)))))


def _all_links(data: Dataset, tested: np.ndarray) -> np.ndarray:
    others = np.flatnonzero(~tested)
    links = _links(data, others, others)
    if not tested.any():
        return links
    of_all = _links(data, np.arange(len(tested)), others)
    return np.concatenate([links, of_all[tested[of_all].any(axis=1)]])


def row_digests(x: np.ndarray) -> np.ndarray:
    contents = (row[0].encode() if x.dtype == object else row.tobytes() for row in x)
    digests = (hashlib.sha1(content, usedforsecurity=False).digest() for content in contents)
    return np.fromiter(digests, dtype="S20", count=len(x))


def _links(data: Dataset, rows: np.ndarray, deciding: np.ndarray) -> np.ndarray:
    """Pairs of copies among `rows`. The `deciding` ones say what counts as a copy."""
    digests = row_digests(data.compared)
    usual = digests[deciding][repeats_by_nature(data, deciding)]
    if len(usual) == len(deciding):
        return np.empty((0, 2), int)
    rows = rows[~np.isin(digests[rows], usual)]
    digests = digests[rows]
    _, first, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    links = [np.stack([rows[first[copy_of]], rows], axis=1)]
    distinct = rows[np.sort(first)]
    common = _common_categories(data, deciding)
    sketch = _sketch(data, distinct, deciding, bool(common))
    labels = data.labels[distinct]
    groups = data.groups[distinct]
    most = np.bincount(labels)[labels] // 2  # since a tight class is no set of near-copies
    for block in _blocks(sketch):
        pairs = distinct[block][_near_pairs(sketch[block], groups[block], most[block])]
        if common:
            first, second = (row_digests(data.x[side][:, common]) for side in pairs.T)
            pairs = pairs[first == second]
        links.append(pairs)
    return np.concatenate(links)


def _common_categories(data: Dataset, rows: np.ndarray) -> list[int]:
    """The categorical columns, if many rows share their values by chance.

    Near-copies agree in them, but only the numbers can then show that rows are unusually close.
    """
    columns = list(data.intake.categorical)
    mixed = 0 < len(columns) < data.x.shape[1]
    return columns if mixed and _has_few_combinations(data.x[:, columns][rows]) else []


def repeats_by_nature(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Marks those of the rows that new data will hold again, so that they are no copies."""
    if not data.one_unit and _has_few_combinations(data.x[rows]):
        return np.ones(len(rows), dtype=bool)
    digests = row_digests(data.compared[rows])
    _, copy_of, counts = np.unique(digests, return_inverse=True, return_counts=True)
    return counts[copy_of] > max(MOST_NEAR_COPIES, USUAL * len(rows))


def _has_few_combinations(x: np.ndarray) -> bool:
    """Whether the columns have so few values that most new rows would equal one of these."""
    distinct = np.unique(row_digests(x), return_index=True)[1]
    if x.shape[1] == 1:
        return len(distinct) <= FEW_VALUES
    chance = np.ones(len(distinct))
    for column in x.T:
        _, value_of, counts = np.unique(column, return_inverse=True, return_counts=True)
        chance *= counts[value_of[distinct]] / len(x)
        if chance.sum() <= 0.5:
            return False
    return True


def _sketch(
    data: Dataset, rows: np.ndarray, deciding: np.ndarray, numbers_only: bool
) -> np.ndarray:
    """These rows as points, so that a small change of a row is a short step."""
    parts = np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
    if data.intake.text:
        points = (_hashed_terms(data.items[part]) for part in parts)
    elif len(data.shape) > 1:
        points = (_thumbnails(data.x[part].reshape(-1, *data.shape)) for part in parts)
    else:
        fitting = np.random.default_rng(0).permutation(deciding)[:FITTING_ROWS]
        scaler = _scaler(data, numbers_only).fit(data.x[fitting].astype(np.float64))
        scaled = (scaler.transform(data.x[part].astype(np.float64)) for part in parts)
        points = (np.nan_to_num(block).astype(np.float32) for block in scaled)
    sketches = []
    projection = None
    for block in points:
        width = block.shape[1]
        if projection is None and width > SKETCH_WIDTH:
            projection = np.random.default_rng(0).standard_normal((width, SKETCH_WIDTH), np.float32)
        sketches.append(block if projection is None else block @ projection)
    return np.concatenate(sketches)


def _scaler(data: Dataset, numbers_only: bool) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    categories = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_CATEGORIES)
    return make_column_transformer(
        ("drop" if numbers_only else categories, data.intake.categorical),
        remainder=StandardScaler(with_std=not data.one_unit),
        sparse_threshold=0,
    )


def _hashed_terms(texts: np.ndarray) -> Any:
    """Sparse rows of length 1 that need no fitting. Case and punctuation play no part."""
    from sklearn.feature_extraction.text import HashingVectorizer

    plain = [re.sub(r"[!-/:-@\[-`{-~]", " ", text) for text in texts]
    terms = HashingVectorizer(
        analyzer="char_wb", ngram_range=(4, 4), n_features=2**14, dtype=np.float32
    )
    return terms.transform(plain)


def _thumbnails(images: np.ndarray) -> np.ndarray:
    """Of one brightness and contrast. They hardly show noise, compression or a slight shift."""
    small = np.nan_to_num(images.astype(np.float32))
    for axis in (2, 3):
        side = small.shape[axis]
        starts = np.linspace(0, side, min(side, THUMBNAIL_SIDE), endpoint=False).astype(int)
        widths = np.diff(starts, append=side).astype(np.float32)
        small = np.add.reduceat(small, starts, axis)
        small /= widths[:, None] if axis == 2 else widths
    flat = small.reshape(len(small), -1)
    flat = flat - flat.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(flat, axis=1, keepdims=True)
    return flat / np.where(lengths, lengths, 1)


def _blocks(points: np.ndarray) -> Iterator[np.ndarray]:
    """Sets of nearby points, found by halving along random directions."""
    rng = np.random.default_rng(0)
    pending = [np.arange(len(points))] * (PARTITIONS if len(points) > BLOCK_ROWS else 1)
    while pending:
        members = pending.pop()
        if len(members) <= BLOCK_ROWS:
            yield members
            continue
        one, other = points[rng.choice(members, 2, replace=False)]
        order = np.argsort(points[members] @ (one - other), kind="stable")
        pending += np.array_split(members[order], 2)


def _near_pairs(points: np.ndarray, groups: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Each point with the neighbours that come before a gap, if they are fewer than its `most`.

    A few points have a gap by chance. So the fewer there are, the wider it must be.
    """
    from sklearn.neighbors import NearestNeighbors

    depth = min(2 * MOST_NEAR_COPIES, len(points) - 1)
    if depth < 2:
        return np.empty((0, 2), int)
    distances, neighbours = NearestNeighbors(algorithm="brute").fit(points).kneighbors(None, depth)
    ranks = np.arange(1, depth)
    candidates = neighbours[:, :-1]
    possible = (ranks < most[:, None]) & (ranks <= MOST_NEAR_COPIES)
    features = max(1, int(np.count_nonzero(np.ptp(points, axis=0))))
    gap = min(GAP, GAP_BY_CHANCE ** (1 / min(features, _dimension(distances))))

    def before_a_gap(ratio: float) -> np.ndarray:
        at_gap = (distances[:, :-1] < ratio * distances[:, 1:]) & possible
        near = ranks <= (ranks * at_gap).max(axis=1, keepdims=True)
        return near & (groups[candidates] != groups[:, None])

    near = before_a_gap(gap)
    fairly_near = before_a_gap(min(gap**0.5, NARROWEST_GAP))
    found = near.any(axis=1)
    if fairly_near.any(axis=1).mean() > COMMON:
        near[~found] = fairly_near[~found]
    elif found.mean() < RARE:
        near = before_a_gap(gap**2)
    point, place = np.nonzero(near)
    pairs = np.stack([point, candidates[point, place]], axis=1)
    cluster = _joined(np.arange(len(points)), pairs)
    chained = np.bincount(cluster)[cluster] > np.minimum(most, 2 * MOST_NEAR_COPIES)
    return pairs[~chained[point]]


def _dimension(distances: np.ndarray) -> float:
    """In d dimensions, the number of points within a distance grows as its d-th power.

    Gaps between clusters slow that growth, so the range of neighbours that grows fastest counts.
    """
    estimates = []
    for outer in {max(2, distances.shape[1] // part) for part in (1, 2, 4, 8)}:
        inner = outer // 2
        ratios = distances[:, inner - 1] / np.maximum(distances[:, outer - 1], 1e-30)
        estimates.append(np.log(inner / outer) / np.log(np.median(ratios).clip(1e-9, 1 - 1e-9)))
    return float(max(estimates))


def _joined(groups: np.ndarray, links: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    count = int(groups.max()) + 1
    graph = coo_array((np.ones(len(links)), tuple(groups[links].T)), (count, count))
    return numbered(csgraph.connected_components(graph, directed=False)[1][groups])[1]
