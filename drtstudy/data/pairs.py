"""Pairs for verification, drawn from a pool."""

import numpy as np

from drtstudy.data.dataset import members_of

_CANDIDATES = 4  # drawn for each pair wanted, since repeats and pairs within a group drop out


def sample_pairs(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """(pairs, 2) positions: up to count / 2 distinct same-class pairs, and as many others.

    Classes are drawn uniformly, as in LFW, so that a large one does not dominate.
    """
    rng = np.random.default_rng(seed)
    classes = members_of(labels)
    sizes = np.array([len(members) for members in classes])
    listed = np.concatenate(classes)
    starts = sizes.cumsum() - sizes
    draws = _CANDIDATES * count
    kinds = []
    if (sizes > 1).any():
        kinds.append(np.tile(rng.choice(np.flatnonzero(sizes > 1), (draws, 1)), 2))
    drawn = rng.integers(len(classes), size=(draws, 2))
    kinds.append(drawn[drawn[:, 0] != drawn[:, 1]])
    found = []
    for both in kinds:
        pairs = np.sort(listed[starts[both] + rng.integers(sizes[both])], axis=1)
        pairs = pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]
        first_seen = np.unique(pairs[:, 0] * len(labels) + pairs[:, 1], return_index=True)[1]
        found.append(pairs[np.sort(first_seen)[: count // 2]])
    return np.concatenate(found)
