"""The distances from which a model sets the thresholds of `identify` and `verify`."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from drtstudy.data.dataset import members_of
from drtstudy.data.pairs import sample_pairs
from drtstudy.learning.distances import listed_distances
from drtstudy.learning.knn import Points
from drtstudy.learning.nearest_classes import nearest_classes
from drtstudy.models.decisions import NO_CLASS, Calibration, Strangers
from drtstudy.models.thresholds import Impostors

if TYPE_CHECKING:
    from drtstudy.models.model import Model

MOST_QUERIES = 2000
MOST_PAIRS = 20_000
PAIRS_WORTH = 2  # independent pairs for each class; at 4, too many got in on Omniglot


def strangers_to_gallery(strangers: Strangers) -> Impostors:
    """A row that came without a class is taken for a class of its own."""
    unknown = strangers.labels == NO_CLASS
    classes = np.where(unknown, -1 - np.arange(len(unknown)), strangers.labels)
    count = len(np.unique(classes))
    name = f"{count:,} held-out classes"
    if strangers.given.any():
        name = f"{count:,} given strangers"
    return Impostors(strangers.nearest, _class_weights(classes), count, count, name)


def members_to_gallery(model: "Model") -> Impostors | None:
    """From each example that the network never saw to the nearest example of another class."""
    gallery, kind = model.decider.gallery, model.description.distance
    rows = _unseen_rows(model)
    if not len(rows) or len(model.classes) < 2:
        return None
    rows = rows[_in_turns(gallery.labels[rows])[:MOST_QUERIES]]
    points = gallery.points
    by_class = Points(points.z, points.labels, points.labels)  # a group is hidden from its own rows
    nearest = nearest_classes(by_class.take(torch.tensor(rows)), by_class, kind).row
    both, places = torch.cat([points.z[rows], points.z[nearest]]).double(), torch.arange(len(rows))
    distances = listed_distances(both, places, places + len(rows), kind).numpy()
    count = len(np.unique(gallery.labels[rows]))
    cases = count / 2  # two classes that are each other's nearest give one distance
    weights = _class_weights(gallery.labels[rows])
    return Impostors(
        distances, weights, cases, cases, f"{count:,} classes that it was not trained on"
    )


def held_out_pairs(calibration: Calibration) -> Impostors:
    distances, cases = calibration.different, len(calibration.different)
    weights = np.full(cases, 1 / cases)
    if calibration.sources is None:
        fewest_rows, name = np.sqrt(2 * cases), f"{cases:,} held-out pairs"
        return Impostors(distances, weights, cases, fewest_rows, name, allows_for_next=False)
    count = int(calibration.sources[0])
    if calibration.unseen.any():
        return _of_class_pairs(distances, count, f"pairs of {count:,} held-out classes")
    # These are all the classes that there are, so every pair tells something new.
    name = f"{cases:,} pairs of {count:,} held-out rows"
    return Impostors(distances, weights, cases, min(count, cases), name)


def member_pairs(model: "Model") -> Impostors | None:
    """Of two classes that the network never saw, and that the held-out pairs do not stand for."""
    if model.gallery is None:
        return None
    same_classes = model.calibration and not model.calibration.unseen.any()
    rows = _new_rows(model) if same_classes else _unseen_rows(model)
    labels = model.gallery.labels[rows]
    if (count := len(np.unique(labels))) < 2:
        return None
    places = np.unique(labels, return_inverse=True)[1]
    pairs = rows[sample_pairs(places, np.arange(len(rows)), 2 * MOST_PAIRS, seed=0)]
    first, second = torch.tensor(pairs[np.not_equal(*model.gallery.labels[pairs].T)]).T
    z = torch.tensor(model.gallery.z)
    distances = listed_distances(z, first, second, model.description.distance).numpy()
    return _of_class_pairs(distances, count, f"pairs of {count:,} enrolled classes")


def _of_class_pairs(distances: np.ndarray, classes: int, name: str) -> Impostors:
    """The pairs were drawn evenly over the classes. Those that share a class are alike."""
    cases = min(len(distances), classes * (classes - 1) / 2, PAIRS_WORTH * classes)
    weights = np.full(len(distances), 1 / len(distances))
    return Impostors(distances, weights, cases, min(classes, cases), name)


def _new_rows(model: "Model") -> np.ndarray:
    about = model.description
    new = np.isin(about.classes, about.new_classes)
    return np.flatnonzero(new[model.decider.gallery.labels])


def _unseen_rows(model: "Model") -> np.ndarray:
    """Where nothing but a scale was fitted, the training classes are as good as new."""
    if model.description.network["kind"] == "identity" and model.preprocessor.components is None:
        return np.arange(len(model.decider.gallery.z))
    return _new_rows(model)


def _in_turns(labels: np.ndarray) -> np.ndarray:
    """A random order in which every class has one row before any has two."""
    rng, turn = np.random.default_rng(0), np.zeros(len(labels))
    for rows in members_of(np.unique(labels, return_inverse=True)[1], rng.permutation(len(labels))):
        turn[rows] = np.arange(len(rows))
    return np.argsort(turn + rng.random(len(labels)))


def _class_weights(classes: np.ndarray) -> np.ndarray:
    _, places, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    return 1 / (sizes[places] * len(sizes))
