"""A gallery's answers for embedded rows: their classes, probabilities and nearest examples."""

from dataclasses import dataclass

import numpy as np
import torch

from drtstudy.learning import confidence
from drtstudy.learning.distances import listed_distances
from drtstudy.learning.nearest_classes import NearestClasses, nearest_classes
from drtstudy.learning.rules import LinearRule
from drtstudy.models.decisions import Confidence, Gallery


def columns_of(classes: np.ndarray) -> np.ndarray:
    """For the place of each of these classes, its position among them."""
    column = np.zeros(classes.max() + 1, dtype=np.int64)
    column[classes] = np.arange(len(classes))
    return column


@dataclass(frozen=True)
class Answers:
    classes: np.ndarray  # (rows, candidates), the decided one first and then by probability
    probabilities: np.ndarray
    nearest: np.ndarray  # (rows,): places in the gallery
    distance: np.ndarray

    def by_class(self, classes: np.ndarray) -> np.ndarray:
        """With a column for each of these, in their order."""
        table = np.zeros((len(self.classes), len(classes)))
        np.put_along_axis(table, columns_of(classes)[self.classes], self.probabilities, axis=1)
        return table


@dataclass(frozen=True)
class Decider:
    gallery: Gallery
    k: int
    distance: str
    rule: LinearRule | None

    def decide(self, z: np.ndarray) -> np.ndarray:
        if self.rule:
            return self.rule.predict(torch.tensor(z), self.gallery.points)
        return self.gallery.vote(z, self.k, self.distance)

    def usual_size(self) -> float:
        return confidence.usual_size(self.gallery.points, self.distance, self.rule)

    def nearest(self, z: np.ndarray) -> tuple[NearestClasses, np.ndarray]:
        """With the exact distance to each row's nearest example."""
        near = nearest_classes(self.gallery.queries(z), self.gallery.points, self.distance)
        both, rows = np.concatenate([z, self.gallery.z[near.row.numpy()]]), torch.arange(len(z))
        exact = listed_distances(torch.tensor(both).double(), rows, rows + len(z), self.distance)
        return near, exact.numpy()

    def evidence(self, z: np.ndarray, near: NearestClasses, size: float) -> confidence.Evidence:
        by_nearest = self.k == 1 and not self.rule
        found = self.gallery.labels[near.row.numpy()] if by_nearest else self.decide(z)
        decided = torch.tensor(found).long()
        if self.rule:
            return confidence.of_scores(torch.tensor(z), self.rule, decided, size)
        return confidence.of_distances(near, decided, size)

    def answers(self, z: np.ndarray, sure: Confidence) -> Answers:
        if not len(z):
            return Answers(np.zeros((0, 1), int), np.zeros((0, 1)), np.zeros(0, int), np.zeros(0))
        near, distance = self.nearest(z)
        evidence = self.evidence(z, near, float(sure.size[0]))
        found = evidence.probabilities(torch.tensor(sure.weights))
        found, order = found.sort(dim=1, descending=True, stable=True)
        classes = evidence.classes.gather(1, order).numpy()
        return Answers(classes, found.numpy(), near.row.numpy(), distance)
