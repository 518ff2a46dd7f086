"""The distances from which a model sets the thresholds of `identify` and `verify`."""

import numpy as np
import torch

from drtstudy.data.dataset import members_of
from drtstudy.data.pairs import sample_pairs
from drtstudy.learning.distances import listed_distances
from drtstudy.learning.knn import Points
from drtstudy.learning.nearest_classes import nearest_classes
from drtstudy.models.calibration import NO_CLASS, HeldOutPairs, Strangers
from drtstudy.models.gallery import Gallery, paired_distances
from drtstudy.models.thresholds import Impostors

MOST_QUERIES = 2000
MOST_PAIRS = 20_000
PAIRS_WORTH = 2  # independent pairs for each class; at 4, too many got in on Omniglot


def strangers_to_gallery(strangers: Strangers) -> Impostors | None:
    """A row that came without a class is taken for a class of its own."""
    if not (strangers.given or strangers.nearest.any()):  # they are enrolled, until replaced
        return None
    unknown = strangers.labels == NO_CLASS
    classes = np.where(unknown, -1 - np.arange(len(unknown)), strangers.labels)
    count = len(np.unique(classes))
    name = f"{count:,} held-out classes"
    if strangers.given:
        name = f"{count:,} given strangers"
    return Impostors(strangers.nearest, _class_weights(classes), count, count, name)


def members_to_gallery(gallery: Gallery, rows: np.ndarray, distance: str) -> Impostors | None:
    """From each of these examples to the nearest example of another class."""
    if not len(rows) or len(np.unique(gallery.labels)) < 2:
        return None
    rows = rows[_in_turns(gallery.labels[rows])[:MOST_QUERIES]]
    points = gallery.points
    by_class = Points(points.z, points.labels, points.labels)  # a group is hidden from its own rows
    nearest = nearest_classes(by_class.take(torch.tensor(rows)), by_class, distance).row.numpy()
    distances = paired_distances(gallery.z[rows].astype(np.float64), gallery.z[nearest], distance)
    count = len(np.unique(gallery.labels[rows]))
    cases = count / 2  # two classes that are each other's nearest give one distance
    weights = _class_weights(gallery.labels[rows])
    return Impostors(
        distances, weights, cases, cases, f"{count:,} classes that its embedding was not trained on"
    )


def held_out_pairs(pairs: HeldOutPairs) -> Impostors:
    cases = len(pairs.different)
    count = pairs.sources
    if pairs.unseen:
        return _of_class_pairs(pairs.different, count, f"pairs of {count:,} held-out classes")
    # These are all the classes that there are, so every pair tells something new.
    name = f"{cases:,} pairs of {count:,} held-out rows"
    return Impostors(pairs.different, np.full(cases, 1 / cases), cases, min(count, cases), name)


def member_pairs(members: Gallery, distance: str) -> Impostors | None:
    """Pairs of these examples that are of two classes."""
    classes, labels = np.unique(members.labels, return_inverse=True)
    if len(classes) < 2:
        return None
    pairs = sample_pairs(labels, np.arange(len(labels)), 2 * MOST_PAIRS, seed=0)
    first, second = torch.tensor(pairs[np.not_equal(*labels[pairs].T)]).T
    distances = listed_distances(members.points.z, first, second, distance).numpy()
    return _of_class_pairs(distances, len(classes), f"pairs of {len(classes):,} enrolled classes")


def _of_class_pairs(distances: np.ndarray, classes: int, name: str) -> Impostors:
    """The pairs were drawn evenly over the classes. Those that share a class are alike."""
    cases = min(len(distances), classes * (classes - 1) / 2, PAIRS_WORTH * classes)
    weights = np.full(len(distances), 1 / len(distances))
    return Impostors(distances, weights, cases, min(classes, cases), name)


def _in_turns(labels: np.ndarray) -> np.ndarray:
    """A random order in which every class has one row before any has two."""
    rng, turn = np.random.default_rng(0), np.zeros(len(labels))
    for rows in members_of(np.unique(labels, return_inverse=True)[1], rng.permutation(len(labels))):
        turn[rows] = np.arange(len(rows))
    return np.argsort(turn + rng.random(len(labels)))


def _class_weights(classes: np.ndarray) -> np.ndarray:
    _, places, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    return 1 / (sizes[places] * len(sizes))
